"""Converts values, indices, flags and shapes, as callers give them, to what the ops take."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from tf_csr_ops.python.functional import numbers, shapes
from tf_csr_ops.python.functional.numbers import Number
from tf_csr_ops.python.matrix import dtypes, scipy_arrays
from tf_csr_ops.python.runtime import tf_private

VALUE_DTYPES = (tf.float32, tf.float64, tf.complex64, tf.complex128, tf.float16, tf.bfloat16)
VARIANT_DTYPES = VALUE_DTYPES[:4]  # TensorFlow's own CSRSparseMatrix has no 16-bit floats.


def value_dtype(dtype: Any, allowed: tuple[tf.DType, ...] = VALUE_DTYPES) -> tf.DType:
    """Converts a `dtype` argument, which must be one that the values of a matrix can have."""
    dtype = dtypes.as_dtype(dtype)
    if dtype not in allowed:
        names = ", ".join(each.name for each in allowed)
        raise TypeError(f"the dtype must be one of {names}, not {dtype.name}")
    return dtype


def check_real(dtype: tf.DType, purpose: str) -> None:
    """Refuses complex values, which have no order."""
    if dtype.is_complex:
        raise TypeError(f"{purpose} needs a real dtype, not {dtype.name}")


def common_dtype(operands: Sequence[Any], names: Sequence[str] = ()) -> tf.DType:
    """Chooses the dtype to which all operands are converted.

    Tensors and matrices are never cast, so their dtypes must agree, and decide. If there are none,
    the result is the widest floating-point dtype among the NumPy and SciPy operands, or float32.
    `names` are those of the operands, for the error message.
    """
    fixed: dict[tf.DType, int] = {}  # Each tensor dtype, and the first operand that has it.
    loose = []  # The dtypes of NumPy and SciPy operands.
    plain = []  # The operands that are made of Python's numbers.
    for index, x in enumerate(map(scipy_arrays.first_leaf, operands)):
        if isinstance(x, np.ndarray | np.generic) or sp.issparse(x):
            loose += [] if x.dtype.kind in "biu" else [x.dtype]
        elif hasattr(x, "dtype"):
            dtype = tf.as_dtype(x.dtype)
            # A SparseTensor of bools or integers, such as a graph's edges, is cast like an array.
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
    # While tracing, TensorFlow would silently truncate a NumPy array to fit the dtype hint.
    is_numpy = isinstance(x, np.ndarray | np.generic)
    return tf.convert_to_tensor(x, dtype_hint=None if is_numpy else hint)


def as_values(x: Any, dtype: Any = None, hint: tf.DType | None = None) -> tf.Tensor:
    """Converts to a tensor of values, and casts it to `dtype` if that is given.

    Otherwise, floating-point tensors and arrays keep their dtype. Bools, integers and Python's
    floats take `hint`, or float32.
    """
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


def as_bools(x: Any, name: str) -> tf.Tensor:
    """Converts a list, an array or a tensor of bools. Numbers could be meant as indices."""
    if isinstance(x, list | tuple) and not x:
        return tf.zeros([0], tf.bool)
    if not is_bool(x):
        raise TypeError(f"{name} must be bools, not {getattr(x, 'dtype', type(x).__name__)!r}")
    return tf.convert_to_tensor(x)


def as_flag(x: Any, name: str) -> bool:
    """Converts to a bool. A mask or a dtype that was passed in a flag's position is refused."""
    if x is False or x is True:
        return x
    is_zero_or_one = isinstance(x, int | np.integer) and x in (0, 1)
    if x is None or is_zero_or_one or (is_bool(x) and getattr(x, "shape", None) == ()):
        return bool(x)
    raise TypeError(f"{name} must be True or False, not {x!r}: pass other options by name")


def transposes(name: str, transpose: bool, adjoint: bool) -> bool:
    """Whether either flag transposes the operand with this name."""
    if transpose is False and adjoint is False:  # The usual case, kept quick for small products.
        return False
    transpose = as_flag(transpose, f"transpose_{name}")
    adjoint = as_flag(adjoint, f"adjoint_{name}")
    if transpose and adjoint:
        raise ValueError(f"only one of transpose_{name} and adjoint_{name} may be true")
    return transpose or adjoint


def as_indices(x: Any, name: str, narrow: tf.DType = tf.int64) -> tf.Tensor:
    """Converts integers to int64, or to `narrow` if their dtype has at most 32 bits.

    Wider ones are never narrowed, since an index that is out of range could wrap into range.
    """
    indices = _to_tensor(x, None if is_bool(x) else tf.int64)  # The hint would make True a 1.
    if not indices.dtype.is_integer and indices.shape.num_elements() != 0:
        raise TypeError(f"{name} must be integers, not {indices.dtype.name}")
    return tf.cast(indices, narrow if indices.dtype.size <= 4 else tf.int64)


def as_number(x: Any, name: str) -> Number:
    """Converts one integer, which may be a scalar tensor."""
    if is_bool(x):
        raise TypeError(f"{name} must be an integer, not a bool")
    if isinstance(x, int | np.integer):
        return int(x)
    if not (hasattr(x, "shape") and hasattr(x, "dtype")) or tf.TensorShape(x.shape).rank:
        raise TypeError(f"{name} must be one integer, not {x!r}")
    tensor = as_signed_indices(x, name)
    if (known := tf.get_static_value(tensor)) is not None:
        return int(known)
    rank = tf.cast(tf.rank(tensor), tf.int64) if tensor.shape.rank is None else 0
    problem = f"{name} of unknown rank must be a scalar; give a list its shape. The ranks differ:"
    with numbers.after_check_equal(rank, 0, problem):
        return numbers.clip(tf.reshape(tensor, []), -numbers.FAR_OUTSIDE, numbers.FAR_OUTSIDE)


def as_known(x: Any, name: str) -> int:
    """`as_number` for one that must be known while tracing."""
    number = as_number(x, name)
    if not isinstance(number, int):
        raise TypeError(f"{name} must be known while tracing, but is {x!r}")
    return number


def as_seed(seed: Any) -> tf.Tensor:
    """Converts one or two integers to an int64 vector of two. For None it draws them."""
    if seed is None:
        return tf.random.uniform([2], 0, tf.int64.max, tf.int64)
    seed = _as_seed_numbers(seed)
    if not (seed.shape.is_compatible_with([]) or seed.shape.is_compatible_with([2])):
        raise ValueError(f"seed must be one or two integers, not of shape {seed.shape}")
    return tf.broadcast_to(seed, [2])


def _as_seed_numbers(seed: Any) -> tf.Tensor:
    if isinstance(seed, list | tuple):
        return tf.stack([_as_seed_numbers(each) for each in seed])
    return as_indices(seed if tf.is_tensor(seed) else np.asarray(seed), "the seed's numbers")


def as_signed_indices(x: Any, name: str) -> tf.Tensor:
    """`as_indices` where a negative one counts from the end, as no large uint64 may come to do."""
    given = _to_tensor(x, None if is_bool(x) else tf.int64)
    if given.dtype != tf.uint64:
        return as_indices(given, name)
    if (known := tf.get_static_value(given)) is not None:
        return tf.constant(np.minimum(known, numbers.FAR_OUTSIDE).astype(np.int64))
    wrapped = tf.cast(given, tf.int64)
    return tf.where(wrapped < 0, tf.constant(numbers.FAR_OUTSIDE, tf.int64), wrapped)


def on_host(x: Any, hint: tf.DType) -> tf.Tensor:
    """Converts an argument that the kernels read on the host, without copying it to a GPU."""
    if isinstance(x, tf.Tensor):
        return x
    with tf.device("CPU"):
        return _to_tensor(x, hint)


def as_shape(shape: Any) -> tuple[tf.Tensor, tf.TensorShape]:
    """Converts a shape to an int64 vector, and gives what is known of it while tracing."""
    dims = list(shape) if isinstance(shape, tf.TensorShape) else shape
    if isinstance(dims, list | tuple):
        if all(type(dim) is int and 0 <= dim <= shapes.MAX_DIMENSION for dim in dims):
            # The usual case. It needs no op, and nothing is copied to a GPU and back.
            return numbers.as_vector(dims), shapes.of_matrix(tf.TensorShape(dims))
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
