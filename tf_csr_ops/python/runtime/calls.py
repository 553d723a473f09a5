"""Runs an op that gives a matrix, so that a tape or a graph can differentiate it cheaply."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_csr_ops.python.runtime import tf_private, tracing
from tf_csr_ops.python.runtime.arrays import UNKNOWN_SHAPE, Arrays, new_tuple
from tf_csr_ops.python.runtime.tracing import unclustered


def matrix_op(
    name: str,
    run: Callable[..., Any],
    *inputs: tf.Tensor,
    static_shape: tf.TensorShape = UNKNOWN_SHAPE,
    **attrs: Any,
) -> Arrays:
    """Runs an op whose four outputs are a matrix.

    The gradient of an op that XLA compiles may need the result's `static_shape`, as `tracing` says.

    An eager tape makes a tensor of zeros for each output that gets no gradient, and for the column
    indices that can cost more than the op itself. So we record the op on the tape ourselves, as if
    its only output were the values. The gradient rule also needs the result's pattern, which is
    recorded as three further inputs.
    """
    if not (tf_private.could_possibly_record() and tf.executing_eagerly()):
        outputs = run(*inputs, **attrs)
        if not isinstance(outputs[-1], tf_private.EagerTensor):
            *arrays, dense_shape = unclustered(outputs)
            outputs = (*arrays, tracing.check_shape(dense_shape, static_shape))
        return new_tuple(Arrays, outputs)
    with tf_private.stop_recording():
        result = Arrays(*run(*inputs, **attrs))
    tf_private.record_op(name, [*inputs, *result.pattern], attrs, result.values)
    return result
