"""Checks and converts the arguments `top_k` and `threshold`."""

from typing import Any

import numpy as np
import tensorflow as tf

from tf_csr_ops.python.functional import shapes
from tf_csr_ops.python.matrix import arguments
from tf_csr_ops.python.runtime import ops


def as_selection(top_k: Any, threshold: Any, dtype: tf.DType) -> ops.Selection:
    """Each limit may be None, a number or a scalar tensor. `dtype` is that of the matrix."""
    if dtype.is_complex:
        raise TypeError(f"top_k and threshold need a real dtype, not {dtype.name}")
    is_unlimited = top_k is None or (isinstance(top_k, int) and top_k > shapes.MAX_DIMENSION)
    count = _scalar("top_k", shapes.MAX_DIMENSION if is_unlimited else top_k, tf.int64)
    floor = _scalar("threshold", 0 if threshold is None else threshold, tf.float64)
    if (known := tf.get_static_value(count)) is not None and known < 0:
        raise ValueError(f"top_k must not be negative, but is {known}")
    if (known := tf.get_static_value(floor)) is not None and np.isnan(known):
        raise ValueError("threshold must not be NaN")
    return ops.Selection(count, floor, threshold is not None)


def _scalar(name: str, x: Any, dtype: tf.DType) -> tf.Tensor:
    # Go by way of NumPy, since TensorFlow's dtype hint would turn True or 2.0 into an integer.
    tensor = arguments.on_host(x if tf.is_tensor(x) else np.asarray(x), dtype)
    if not (tensor.dtype.is_integer or (dtype.is_floating and tensor.dtype.is_floating)):
        raise TypeError(
            f"{name} must be {'a real number' if dtype.is_floating else 'an integer'}, not {x!r}"
        )
    if not tensor.shape.is_compatible_with([]):
        raise ValueError(f"{name} must be a scalar, not of shape {tensor.shape}")
    return tf.cast(tensor, dtype)
