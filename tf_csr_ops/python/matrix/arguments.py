"""Values, indices and shapes as callers give them, to the tensors that the ops take."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from tf_csr_ops.python.functional import shapes
from tf_csr_ops.python.matrix import dtypes, scipy_arrays
from tf_csr_ops.python.runtime import tf_private

VALUE_DTYPES = (tf.float32, tf.float64, tf.complex64, tf.complex128, tf.float16, tf.bfloat16)
VARIANT_DTYPES = VALUE_DTYPES[:4]


def value_dtype(dtype: Any, allowed: tuple[tf.DType, ...] = VALUE_DTYPES) -> tf.DType:
    dtype = dtypes.as_dtype(dtype)
    if dtype not in allowed:
        names = ", ".join(each.name for each in allowed)
        raise TypeError(f"the dtype must be one of {names}, not {dtype.name}")
    return dtype


def common_dtype(operands: Sequence[Any], names: Sequence[str] = ()) -> tf.DType:
    """That of TensorFlow's operands, which must agree. With none, the widest of the others."""
    fixed: dict[tf.DType, int] = {}  # With the first operand that has each.
    loose, plain = [], []  # NumPy's dtypes, and operands of Python's numbers.
    for index, x in enumerate(map(scipy_arrays.first_leaf, operands)):
        if isinstance(x, np.ndarray | np.generic) or sp.issparse(x):
            loose += [] if x.dtype.kind in "biu" else [x.dtype]
        elif hasattr(x, "dtype"):
            dtype = tf.as_dtype(x.dtype)
            # Like the constructors, for a graph whose edges are bool or integers.
            if not (isinstance(x, tf.SparseTensor) and (dtype.is_integer or dtype.is_bool)):
                fixed.setdefault(dtype, index)
        else:
            plain.append(operands[index])
    if len(fixed) > 1:
        found = (dtype.name + (f" ({names[i]})" if names else "") for dtype, i in fixed.items())
        raise TypeError(f"operands must have one dtype, not {' and '.join(sorted(found))}")
    if fixed:
        return next(iter(fixed))
    if any(isinstance(number, complex) for number in tf.nest.flatten(plain)):
        loose.append(np.dtype(complex))
    return tf.as_dtype(np.result_type(*loose)) if loose else tf.float32


def _to_tensor(x: Any, hint: tf.DType | None) -> tf.Tensor:
    # Under a hint, a graph would silently truncate a NumPy array to fit it.
    is_numpy = isinstance(x, np.ndarray | np.generic)
    return tf.convert_to_tensor(x, dtype_hint=None if is_numpy else hint)


def as_values(x: Any, dtype: Any = None, hint: tf.DType | None = None) -> tf.Tensor:
    """Casts to `dtype` if it is given. Else Python numbers follow `hint`, or become float32."""
    asked_for, dtype = dtype, None if dtype is None else value_dtype(dtype)
    values = _to_tensor(x, dtype or hint)
    given = values.dtype
    if given.is_integer or given.is_bool:
        dtype = dtype or hint or tf.float32
    else:
        value_dtype(given)
    if dtype is None:
        return values
    if given.is_complex and not dtype.is_complex:
        raise TypeError(f"{given.name} values would lose their imaginary part as {dtype.name}")
    dtypes.warn_if_float_rounds(x, asked_for)
    return values if dtype == given else tf.cast(values, dtype)


def is_bool(x: Any) -> bool:
    """Whether `x` is a bool, or a list, array or tensor of them."""
    x = scipy_arrays.first_leaf(x)
    return isinstance(x, bool) or getattr(x, "dtype", None) == "bool"


def as_flag(x: Any, name: str) -> bool:
    """Refuses what is only true by accident, such as a mask or a dtype in the place of a flag."""
    if x is False or x is True:
        return x
    is_zero_or_one = isinstance(x, int | np.integer) and x in (0, 1)
    if x is None or is_zero_or_one or (is_bool(x) and getattr(x, "shape", None) == ()):
        return bool(x)
    raise TypeError(f"{name} must be True or False, not {x!r}: pass other options by name")


def as_indices(x: Any, name: str, narrow: tf.DType = tf.int64) -> tf.Tensor:
    """As int64, or as `narrow` if they have at most 32 bits. No wrong index becomes a right one."""
    indices = _to_tensor(x, None if is_bool(x) else tf.int64)  # The hint would make True a 1.
    if not indices.dtype.is_integer and indices.shape.num_elements() != 0:
        raise TypeError(f"{name} must be integers, not {indices.dtype.name}")
    return tf.cast(indices, narrow if indices.dtype.size <= 4 else tf.int64)


def on_host(x: Any, hint: tf.DType) -> tf.Tensor:
    """For an argument that kernels read on the host, where it need not go by way of the GPU."""
    if isinstance(x, tf.Tensor):
        return x
    with tf.device("CPU"):
        return _to_tensor(x, hint)


def as_shape(shape: Any) -> tuple[tf.Tensor, tf.TensorShape]:
    """A shape as an int64 tensor, and what is known of it now."""
    dims = list(shape) if isinstance(shape, tf.TensorShape) else shape
    if isinstance(dims, list | tuple):
        if any(dim is None for dim in dims):
            raise ValueError(f"shape {shape} has an unknown dimension: pass tf.shape(...) instead")
        if any(map(is_bool, dims)):
            raise TypeError("dimensions must be integers, not bool")
        if any(map(tf.is_tensor, dims)):
            dims = tf.stack([as_indices(dim, "dimensions") for dim in dims])
    tensor = as_indices(dims, "dimensions")
    if tensor.shape.rank not in (1, None):
        raise ValueError(f"a shape must be a vector of dimensions, not {shape}")
    known = tf.get_static_value(tensor)
    if known is not None and (known < 0).any():
        raise ValueError(f"shape {tuple(known.tolist())} has a negative dimension")
    return tensor, shapes.of_matrix(tf_private.constant_value_as_shape(tensor))
