"""The public functions that multiply every element by every other: `outer` and `kron`."""

from typing import Any

import scipy.sparse as sp
import tensorflow as tf

from tf_csr_ops.python.functional import products, sparse_products
from tf_csr_ops.python.functional.sparse import Operand
from tf_csr_ops.python.matrix import arguments, conversions, scipy_arrays
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix, wrap, wrap_if_sparse
from tf_csr_ops.python.matrix.operands import as_operands, as_sparse, check_sparse, is_sparse


def outer(x: Any, y: Any, *, mask: Any = None) -> Any:
    """Forms the matrix of all `x[i] * y[j]`. Neither vector is conjugated.

    Args:
        x: a dense vector, a batch of dense vectors along the last axis, or a sparse vector: a
            `tf.SparseTensor` or a SciPy array of rank 1.
        y: another, of any of these kinds.
        mask: a sparse matrix. As in `matmul`, the result is computed only at its entries.

    Returns:
        A `CSRMatrix` if there is a mask or both vectors are sparse, and otherwise a dense tensor.

    Raises:
        ValueError: if an argument is a scalar or a sparse matrix, or the shapes do not fit.
        TypeError: if the dtypes differ, or the mask is dense.

    Example:
        >>> print(csr.outer([1, 2], [1, 10]).numpy())
        [[ 1. 10.]
         [ 2. 20.]]
        >>> print(csr.outer([1, 2], [1, 10], mask=csr.eye(2)).values.numpy())
        [ 1. 20.]
    """
    dtype = arguments.common_dtype([x, y])
    column, row = _as_matrix("x", x, dtype, new_axis=-1), _as_matrix("y", y, dtype, new_axis=-2)
    mask = None if mask is None else as_sparse(mask, "mask")
    return wrap_if_sparse(products.outer(column, row, mask))


def kron(a: Any, b: Any) -> CSRMatrix:
    """Forms the Kronecker product of two sparse matrices, member by member.

    Args:
        a: sparse, [..., m, n].
        b: sparse, [..., p, q]. Its batch axes broadcast with those of `a`.

    Returns:
        A `CSRMatrix` of shape [..., m * p, n * q], whose block (i, j) is `a[i, j] * b`.

    Raises:
        TypeError: if an operand is dense, or the dtypes differ.
        ValueError: if the batch axes do not broadcast, or a dimension would be 2**31 or more.

    Example:
        >>> print(csr.kron(csr.CSRMatrix.from_dense([[1, 2]]), csr.eye(2)).to_dense().numpy())
        [[1. 0. 2. 0.]
         [0. 1. 0. 2.]]
    """
    check_sparse(a, "a")
    check_sparse(b, "b")
    return wrap(sparse_products.kron(*as_operands(a, b)))


def _as_matrix(name: str, x: Any, dtype: tf.DType, new_axis: int) -> Operand:
    """Converts a vector to a column if `new_axis` is -1, and to a row if it is -2."""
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
    zeros = tf.zeros_like(indices)
    if new_axis == -1:
        return conversions.from_coo(tf.concat([indices, zeros], 1), values, [size, 1], dtype)
    return conversions.from_coo(tf.concat([zeros, indices], 1), values, [1, size], dtype)
