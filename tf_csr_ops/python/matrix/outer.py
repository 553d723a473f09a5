"""The products of every element with every other: `outer` and `kron`."""

from typing import Any

import scipy.sparse as sp
import tensorflow as tf

from tf_csr_ops.python.functional import shapes
from tf_csr_ops.python.matrix import arguments, scipy_arrays
from tf_csr_ops.python.matrix.csr_matrix import (
    CSRMatrix,
    arrays_of,
    as_operands,
    assemble,
    check_sparse,
    is_sparse,
)
from tf_csr_ops.python.matrix.matmul import matmul
from tf_csr_ops.python.runtime import ops


def outer(x: Any, y: Any, *, mask: Any = None) -> Any:
    """The matrix of `x[i] * y[j]`, with no conjugate.

    Args:
        x, y: each a dense vector, a batch of them along the last axis, or a sparse vector: a
            tf.SparseTensor or a SciPy array of rank 1.
        mask: as for `matmul`.

    Returns:
        A CSRMatrix if there is a mask or both vectors are sparse, and otherwise a dense tensor.
    """
    dtype = arguments.common_dtype([x, y])
    column, row = _as_matrix("x", x, dtype, new_axis=-1), _as_matrix("y", y, dtype, new_axis=-2)
    if mask is None and not (is_sparse(column) or is_sparse(row)):
        shapes.of_product(column.shape, row.shape, False, False)
        return column * row  # tf.matmul could round to TF32.
    return matmul(column, row, mask=mask)


def _as_matrix(name: str, x: Any, dtype: tf.DType, new_axis: int) -> Any:
    if not is_sparse(x):
        dense = arguments.as_values(x, dtype)
        if dense.shape.rank == 0:
            raise ValueError(f"{name} must be a vector, not a scalar")
        return tf.expand_dims(dense, new_axis)
    if sp.issparse(x) and x.ndim == 1:
        indices, values, (size,) = scipy_arrays.to_coo(x)
    elif isinstance(x, tf.SparseTensor) and x.shape.is_compatible_with([None]):
        indices, values = x.indices, x.values
        size = x.dense_shape[0] if x.shape.num_elements() is None else x.shape[0]
    else:
        raise ValueError(f"a sparse {name} must have rank 1: kron multiplies sparse matrices")
    order = 1 if new_axis == -1 else -1
    indices = tf.concat([indices, tf.zeros_like(indices)][::order], 1)
    return CSRMatrix.from_coo(indices, values, [size, 1][::order], dtype)


def kron(a: Any, b: Any) -> CSRMatrix:
    """The Kronecker product of two sparse matrices, member by member. Batch axes broadcast."""
    check_sparse(a, "a")
    check_sparse(b, "b")
    a, b = as_operands(a, b)
    shape = shapes.of_kron(a.shape, b.shape)
    return assemble(ops.kron(arrays_of(a), arrays_of(b)), shape)
