"""The implementation. Public names are listed in `tf_csr_ops`, its `layers` and its `distribute`.

The subpackages are layers, and each imports only those that come before it:

    runtime      loads the compiled libraries, and calls their ops
    gradients    the gradient rule of each op
    functional   the algorithms, on tuples of tensors
    matrix       CSRMatrix and the public functions, which check and convert their arguments
    io           files
    distribute   products under a tf.distribute strategy
    layers       Keras layers
"""
