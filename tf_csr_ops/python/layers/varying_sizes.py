"""Keeps Keras from compiling a step again for each batch of sparse inputs.

Keras decides on XLA in `compile`. A model that is not built by then has seen no input yet, so a
layer that depends on its inputs for the answer has to change that decision later.
"""

import keras
import tensorflow as tf

from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix


def step_takes_graphs_of_varying_size() -> bool:
    """Whether the function that is being traced has a sparse argument of unknown shape.

    Keras traces its step with unknown dimensions as soon as it has met two different shapes.
    """
    if tf.executing_eagerly():
        return False
    signature = getattr(tf.compat.v1.get_default_graph(), "structured_input_signature", None)
    return any(
        isinstance(spec, tf.SparseTensorSpec | CSRMatrix.Spec) and not spec.shape.is_fully_defined()
        for spec in tf.nest.flatten(signature)
    )


def turn_xla_off(layer: keras.layers.Layer) -> None:
    """From within a layer's `call`, has its model run all later steps without XLA."""
    layer.supports_jit = False
    model = layer._get_call_context().entry_layer  # Keras has no public way to the model.
    if not isinstance(model, keras.Model) or not model.jit_compile:
        return
    model.jit_compile = False
    # `fit` and its kin look these functions up again at every step.
    model.make_train_function(force=True)
    model.make_test_function(force=True)
    model.make_predict_function(force=True)
