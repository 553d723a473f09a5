"""Converts the operands of a public function to what the functional layer takes.

A sparse operand is a CSRMatrix, a tf.SparseTensor, a SciPy sparse array or a list of SciPy arrays,
and becomes a `Sparse`. Anything else is dense, and becomes a tensor.
"""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_csr_ops.python.functional.sparse import Operand, Sparse
from tf_csr_ops.python.matrix import arguments, conversions, refusals, scipy_arrays
from tf_csr_ops.python.matrix.fields import MatrixFields, unwrap
from tf_csr_ops.python.runtime import tf_private

_SPARSE_TYPES = (MatrixFields, tf.SparseTensor)


def is_sparse(x: Any) -> bool:
    return isinstance(x, _SPARSE_TYPES) or scipy_arrays.is_scipy(x)


def check_sparse(x: Any, name: str) -> None:
    if not is_sparse(x):
        refusals.refuse_dense(x, name)


def as_operand(x: Any, dtype: tf.DType | None = None) -> Operand:
    """Converts one operand. A CSRMatrix keeps its dtype; anything else is cast to `dtype`."""
    if isinstance(x, MatrixFields):
        return unwrap(x)
    if isinstance(x, tf.SparseTensor):
        return conversions.from_sparse_tensor(x, dtype)
    if scipy_arrays.is_scipy(x):
        return conversions.from_scipy(x, dtype)
    return arguments.as_values(x, dtype)


def as_operands(*xs: Any, names: Sequence[str] = ()) -> list[Operand]:
    """Converts operands to one dtype, which `arguments.common_dtype` chooses."""
    if ready := _without_conversion(xs):
        return ready
    dtype = arguments.common_dtype(xs, names)
    return [as_operand(x, dtype) for x in xs]


def as_sparse(x: Any, name: str) -> Sparse:
    """Converts an argument that must be sparse, such as a mask. It keeps its own dtype."""
    check_sparse(x, name)
    m: Sparse = as_operand(x)
    return m


def as_summands(m: MatrixFields, other: Any) -> list[Sparse]:
    """Converts the operands of `m + other` or `m - other`."""
    if not is_sparse(other):
        raise TypeError(
            f"cannot add {type(other).__name__} to a CSRMatrix: the sum would be dense. "
            "Use to_dense() for that, or with_values() to change the stored entries."
        )
    return as_operands(m, other)


def as_matrix_and_scale(m: MatrixFields, scale: Any) -> list[Operand]:
    """Converts the operands of `m * scale`, `m / scale` or `m ** scale`."""
    refusals.check_scale(scale)
    return as_operands(m, scale)


def _without_conversion(xs: Sequence[Any]) -> list[Operand] | None:
    """The operands, if they are matrices and eager tensors of one dtype already, or else None.

    This is the usual case, and the general way would take as long as a small product.
    """
    ready: list[Operand] = []
    common = None
    for x in xs:
        if isinstance(x, MatrixFields):
            x, dtype = unwrap(x), x.values.dtype
        elif isinstance(x, tf_private.EagerTensor):
            dtype = x.dtype
        else:
            return None
        if ready and dtype is not common:
            return None
        ready.append(x)
        common = dtype
    return ready if common in arguments.VALUE_DTYPES else None
