"""The functions that go along the axes. As for a tensor, the zeros that are not stored count."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix
from tf_csr_ops.python.matrix.dispatch.registry import stands_in_for


def as_known_axes(axis: Any) -> Any:
    """TensorFlow's functions also take their axes as a tensor."""
    if not tf.is_tensor(axis):
        return axis
    if (known := tf.get_static_value(axis)) is None:
        raise TypeError(f"for a CSRMatrix, the axes must be known while tracing, but are {axis!r}")
    return known.tolist()


def _reduce_by(api: Callable[..., Any], method: Callable[..., tf.Tensor]) -> None:
    @stands_in_for(api, "input_tensor")
    def reduced(input_tensor: CSRMatrix, axis: Any = None, keepdims: bool = False) -> tf.Tensor:
        return method(input_tensor, as_known_axes(axis), keepdims)


_reduce_by(tf.reduce_sum, CSRMatrix.sum)
_reduce_by(tf.reduce_mean, CSRMatrix.mean)
_reduce_by(tf.reduce_max, CSRMatrix.max)
_reduce_by(tf.reduce_min, CSRMatrix.min)


@stands_in_for(tf.linalg.trace, "x")
def _trace(x: CSRMatrix) -> tf.Tensor:
    return tf.reduce_sum(x.diagonal(), -1)
