"""Takes XLA away from a step of Keras's that it would refuse, or compile again for each batch.

Keras asks the layers about XLA in `compile`, before it has seen any data, and perhaps before all
layers exist. It traces its step later: once for the shapes of the first batch, and again with
unknown dimensions when it meets others. Each trace is the last moment to decide, and the first at
which the inputs are known.
"""

import functools
import inspect
import traceback
from typing import Any

import keras
import tensorflow as tf

from tf_csr_ops.python.layers import keras_private
from tf_csr_ops.python.runtime import tf_private

# The function that Keras compiles for `fit`, `evaluate` and `predict`. Its `self` is the model.
_STEP = "one_step_on_data"
# Our ops whose size depends on the data, and those on TensorFlow's variant.
_REFUSED_BY_XLA = {
    *("TfCsrAdd", "TfCsrFromDense", "TfCsrMatMul", "TfCsrPrune", "TfCsrSelect"),
    *("TfCsrSelectedMatMul", "TfCsrSelectedMatMulExcept", "TfCsrSelectedDenseMatMul"),
    *("TfCsrExclude", "TfCsrMakePlan", "TfCsrMultiply", "TfCsrSampleNeighbors"),
    *("TfCsrBand", "TfCsrFilter", "TfCsrIndex"),
    *("TfCsrFromVariant", "TfCsrToVariant", "TfCsrSampleToVariant"),
}


def keep_from_xla_if_needed(layer: keras.layers.Layer) -> None:
    """Does nothing unless Keras is tracing a compiled step that calls this layer."""
    for trace in tf_private.compiled_traces():
        if trace.name != _STEP:
            continue  # The user has asked for this one.
        if not layer.supports_jit:
            trace.run_without_xla()
        elif _user_has_chosen_xla():
            continue
        elif _has_fixed_sizes(trace.graph.structured_input_signature):
            trace.at_end(functools.partial(_keep_from_xla_if_it_would_refuse, trace))
        else:
            trace.run_without_xla()


def _keep_from_xla_if_it_would_refuse(trace: tf_private.CompiledTrace) -> None:
    """In version 0.1.0, any of our layers let the user's own code in the model call these ops."""
    if trace.op_types() & _REFUSED_BY_XLA:
        trace.run_without_xla()


def _has_fixed_sizes(signature: Any) -> bool:
    """A sparse input never has: its spec leaves the number of entries open."""
    return all(
        isinstance(spec, tf.TensorSpec) and spec.shape.is_fully_defined()
        for spec in tf.nest.flatten(signature)
        if isinstance(spec, tf.TypeSpec)
    )


def _user_has_chosen_xla() -> bool:
    """Whether any layer of the model whose step is being traced was given `supports_jit=True`."""
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    model = next(frame.f_locals["self"] for frame in frames if frame.f_code.co_name == _STEP)
    layers = keras_private.all_layers(model)
    return any(getattr(layer, "_chosen_supports_jit", None) for layer in layers)
