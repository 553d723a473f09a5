"""The implementation. Public names are in `tf_csr_ops` and its `data`, `distribute` and `layers`.

The subpackages are layers, and each imports only those that come before it:

    runtime      loads the compiled libraries, and calls their ops
    gradients    the gradient rule of each op
    functional   the algorithms, on tuples of tensors
    matrix       CSRMatrix and the public functions, which check and convert their arguments
    io           files
    data         batches of graphs for tf.data
    distribute   products under a tf.distribute strategy
    layers       Keras layers
"""
