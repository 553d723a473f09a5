"""The public functions `eye`, `stack` and `block_diag`."""

from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from tf_csr_ops.python.functional import combine
from tf_csr_ops.python.functional.sparse import Sparse
from tf_csr_ops.python.matrix import arguments, dtypes
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix, wrap
from tf_csr_ops.python.matrix.operands import as_operands, check_sparse


def eye(n: Any, columns: Any = None, dtype: Any = None) -> CSRMatrix:
    """Makes a matrix with ones on its main diagonal.

    Args:
        n: the number of rows, as an integer or a scalar tensor.
        columns: the number of columns, by default `n`. The dtype may stand here instead, as in
            `eye(3, tf.float64)`.
        dtype: the dtype of the values, by default float32.

    Returns:
        A `CSRMatrix` of shape [n, columns].

    Raises:
        ValueError: if a size is negative, or 2**31 or more.
        TypeError: if a size is not an integer, or the dtype is not supported or is given twice.

    Example:
        >>> print(csr.eye(2, 3).to_dense().numpy())
        [[1. 0. 0.]
         [0. 1. 0.]]
    """
    if dtypes.names_a_dtype(columns):
        if dtype is not None:
            raise TypeError(f"eye got two dtypes, {columns!r} and {dtype!r}")
        columns, dtype = None, columns
    dtype = tf.float32 if dtype is None else arguments.value_dtype(dtype)
    dims, shape = arguments.as_shape([n, n if columns is None else columns])
    return wrap(combine.eye(dims, shape, dtype))


def stack(ms: Iterable[Any]) -> CSRMatrix:
    """Stacks sparse matrices into a batch, along a new first axis.

    Args:
        ms: sparse matrices of one shape and one dtype. Their patterns may differ.

    Returns:
        A `CSRMatrix` whose member i is `ms[i]`.

    Raises:
        ValueError: if there are none, or their shapes differ.
        TypeError: if one is dense, or their dtypes differ.

    Example:
        >>> csr.stack([csr.eye(2), csr.CSRMatrix.from_dense([[0, 5], [0, 0]])])
        <CSRMatrix shape=(2, 2, 2) dtype=float32 nnz=3>
    """
    return wrap(combine.stack(_as_members(ms, "stack")))


def block_diag(ms: Iterable[Any]) -> CSRMatrix:
    """Lays sparse matrices along the diagonal of one larger matrix.

    Args:
        ms: sparse matrices of one dtype. Their batch axes, if they have any, must be equal.

    Returns:
        A `CSRMatrix` with as many rows and columns as all of them together.

    Raises:
        ValueError: if there are none, or their batch axes differ.
        TypeError: if one is dense, or their dtypes differ.

    Example:
        >>> row = csr.CSRMatrix.from_dense([[2, 3]])
        >>> print(csr.block_diag([csr.eye(1), row]).to_dense().numpy())
        [[1. 0. 0.]
         [0. 2. 3.]]
    """
    return wrap(combine.block_diag(_as_members(ms, "block_diag")))


def _as_members(ms: Iterable[Any], function: str) -> list[Sparse]:
    members = list(ms)
    if not members:
        raise ValueError(f"{function} needs at least one matrix")
    for index, member in enumerate(members):
        check_sparse(member, f"member {index}")
    return as_operands(*members)
