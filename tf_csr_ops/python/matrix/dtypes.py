"""What a `dtype` argument may be, and what it means."""

import inspect
import numbers
import warnings
from typing import Any

import numpy as np
import tensorflow as tf


def names_a_dtype(x: Any) -> bool:
    """Tells a dtype from a size, for an argument that may be either."""
    return isinstance(x, tf.DType | np.dtype | str | type)


def as_dtype(dtype: Any) -> tf.DType:
    """Like `tf.as_dtype`, but takes `complex`, and does not read a number as a dtype's code."""
    is_scalar = isinstance(dtype, numbers.Number) or getattr(dtype, "shape", None) == ()
    if is_scalar and not names_a_dtype(dtype):
        raise TypeError(f"expected a dtype such as tf.float32, not the number {dtype!r}")
    return tf.complex128 if _is_builtin(dtype, complex) else tf.as_dtype(dtype)


def warn_if_float_rounds(values: Any, dtype: Any) -> None:
    """Python's `float` is float32 in TensorFlow, but those who come from NumPy expect float64."""
    if _is_builtin(dtype, float) and _is_rounded_by_float32(values):
        warnings.warn(
            "the dtype `float` means float32 here, as in TensorFlow, so these values lose "
            "precision. Write tf.float64 to keep it, or tf.float32 to round without this warning.",
            stacklevel=_stacklevel_of_caller(),
        )


def _is_builtin(dtype: Any, builtin: type) -> bool:
    """Whether `dtype` is this Python type, or its name."""
    return dtype is builtin or (isinstance(dtype, str) and dtype == builtin.__name__)


def _is_rounded_by_float32(values: Any) -> bool:
    """Floating-point arrays are judged by their dtype, and other numbers by their values."""
    if hasattr(values, "dtype") and not (given := tf.as_dtype(values.dtype)).is_integer:
        return bool(given.real_dtype == tf.float64)
    wide = tf.convert_to_tensor(values, dtype_hint=tf.float64)
    known = tf.get_static_value(wide)
    if known is None:
        return bool(wide.dtype == tf.float64)
    with np.errstate(over="ignore"):
        return not np.array_equal(known.astype(np.float32), known, equal_nan=True)


def _stacklevel_of_caller() -> int:
    """Points a warning at the user's line, however many of our functions lie between."""
    libraries = "tf_csr_ops.", "tensorflow."
    level, frame = 0, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith(libraries):
        level, frame = level + 1, frame.f_back
    return level
