"""The public functions that join matrices: `concat`, `stack` and `block_diag`."""

from collections.abc import Iterable
from typing import Any

from tf_csr_ops.python.functional import combine
from tf_csr_ops.python.functional.sparse import Sparse
from tf_csr_ops.python.matrix import arguments
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix, wrap
from tf_csr_ops.python.matrix.operands import as_operands, check_sparse


def concat(ms: Iterable[Any], axis: int) -> CSRMatrix:
    """Joins sparse matrices along one of their axes, as `tf.concat` joins tensors.

    Args:
        ms: sparse matrices of one dtype, whose shapes may differ only along `axis`.
        axis: -2 puts them one below the other, and -1 side by side. It may also be a batch axis.

    Returns:
        A `CSRMatrix` with the entries of all of them.

    Raises:
        ValueError: if there are none, their shapes do not fit, or they have no such axis.
        TypeError: if one is dense, their dtypes differ, or `axis` is not a known integer.

    Example:
        >>> print(csr.concat([csr.eye(2), 5 * csr.eye(2, 1)], axis=1).to_dense().numpy())
        [[1. 0. 5.]
         [0. 1. 0.]]
    """
    return wrap(combine.join(_as_members(ms, "concat"), [arguments.as_known(axis, "axis")]))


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
    return wrap(combine.join(_as_members(ms, "stack"), axes=[]))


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
    return wrap(combine.join(_as_members(ms, "block_diag"), axes=[-2, -1]))


def _as_members(ms: Iterable[Any], function: str) -> list[Sparse]:
    members = list(ms)
    if not members:
        raise ValueError(f"{function} needs at least one matrix")
    for index, member in enumerate(members):
        check_sparse(member, f"member {index}")
    return as_operands(*members)
