"""Errors for the uses of a matrix that would otherwise give a misleading answer."""

import numbers
import sys
from typing import Any, NoReturn

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from tf_csr_ops.python.matrix import scipy_arrays
from tf_csr_ops.python.matrix.fields import MatrixFields

HOW_TO_COMPARE = (
    "Compare m.values or m.to_dense() instead. For example, m.filter(abs(m.values) > 1) keeps the "
    "large entries."
)


def refuse_comparison() -> NoReturn:
    raise TypeError(f"a CSRMatrix cannot be compared element by element. {HOW_TO_COMPARE}")


def refuse_condition() -> NoReturn:
    raise TypeError(
        "a CSRMatrix takes integers as its index or slice bounds, not bools, so write m[1] for "
        "m[True]. A vector of bools selects rows or columns, but a matrix cannot be indexed by a "
        f"condition. {HOW_TO_COMPARE}"
    )


def refuse_division() -> NoReturn:
    raise TypeError(
        "cannot divide by a CSRMatrix, since the entries that it does not store are zero. "
        "Divide by m.to_dense(), or multiply by m ** -1 to divide by its stored entries alone."
    )


def refuse_dense(x: Any, name: str) -> NoReturn:
    raise TypeError(
        f"{name} must be sparse, not {type(x).__name__}: CSRMatrix.from_dense converts it"
    )


def check_equality_operand(other: Any) -> None:
    """Refuses numbers and arrays, where the caller expects a comparison element by element.

    Otherwise `m == 1` would be False, and `m * (m == 1)` would silently be zeros.
    """
    leaf = scipy_arrays.first_leaf(other)
    if isinstance(leaf, MatrixFields):
        return
    is_array = hasattr(type(leaf), "__array__") or tf.is_tensor(leaf) or sp.issparse(leaf)
    if is_array or isinstance(leaf, numbers.Number):
        refuse_comparison()


def check_scale(scale: Any) -> None:
    if isinstance(scale, tf.Tensor) and scale.dtype == tf.bool:
        raise TypeError(
            "cannot scale a CSRMatrix by a bool tensor: cast that to the matrix's dtype. If it "
            f"comes from `m == n`, it is one answer for the whole matrices. {HOW_TO_COMPARE}"
        )


def call_numpy_function(function: Any, args: Any, kwargs: Any) -> Any:
    """Implements `m.__array_function__`, by running NumPy's own implementation.

    The exceptions are `array_equal` and `array_equiv`. They would catch the error from converting a
    matrix to an array, and answer False even for equal matrices.
    """
    if function in (np.array_equal, np.array_equiv):
        first, second = (*args, *(kwargs[name] for name in ("a1", "a2") if name in kwargs))[:2]
        return bool(first == second)
    if not hasattr(function, "__wrapped__"):  # A constructor that was given `like=m`.
        return NotImplemented
    return function.__wrapped__(*args, **kwargs)


def as_object_array(m: Any, dtype: Any) -> np.ndarray:
    """Implements `m.__array__`, which raises an error for all but two callers.

    Without that method, NumPy would wrap any matrix in an array as one opaque object. Two callers
    need just that. One asks for the dtype `object`, to hold matrices in an array. The other is
    SciPy's `@`, which leaves `scipy_matrix @ m` to us only if it gets such an array.
    """
    # Frame 1 is CSRMatrix.__array__, which must call this function directly.
    caller = sys._getframe(2).f_code.co_name
    if caller != "_matmul_dispatch" and (dtype is None or np.dtype(dtype).kind != "O"):
        raise TypeError(
            f"{m} does not become a NumPy array unasked: call to_dense().numpy(), or to_scipy() "
            "to keep it sparse. Keras takes a matrix through a tf.data.Dataset, such as "
            "from_tensors."
        )
    array = np.empty((), object)
    array[()] = m
    return array
