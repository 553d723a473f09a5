"""Matrices made from nothing, or from several others."""

from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from tf_csr_ops.python.functional import reductions, shapes
from tf_csr_ops.python.matrix import arguments, dtypes
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix, as_operands, assemble, check_sparse
from tf_csr_ops.python.runtime import ops


def eye(n: Any, columns: Any = None, dtype: Any = None) -> CSRMatrix:
    """A matrix of `n` rows with ones on its main diagonal. By default it is square and float32.

    The dtype may also be the second argument, as in `eye(3, tf.float64)`.
    """
    if dtypes.names_a_dtype(columns):
        if dtype is not None:
            raise TypeError(f"eye got two dtypes, {columns!r} and {dtype!r}")
        columns, dtype = None, columns
    dtype = tf.float32 if dtype is None else arguments.value_dtype(dtype)
    dims, shape = arguments.as_shape([n, n if columns is None else columns])
    pattern = reductions.diagonal_pattern(tf.cast(dims, tf.int32))
    ones = tf.ones_like(pattern.col_indices, dtype)
    return assemble(ops.from_csr(pattern.row_pointers, pattern.col_indices, ones, dims), shape)


def stack(ms: Iterable[Any]) -> CSRMatrix:
    """Stacks sparse matrices of one shape along a new first axis."""
    members = _as_members(ms, "stack")
    shape = shapes.merged([m.shape for m in members], "shape")
    dense_shape = _agreed([m.dense_shape for m in members], "members of a stack differ in shape")
    starts = tf.cumsum([m.nnz for m in members], exclusive=True)
    ends = [
        m.row_pointers[1:] + start for m, start in zip(members, tf.unstack(starts), strict=True)
    ]
    arrays = ops.Arrays(
        tf.concat([members[0].row_pointers[:1], *ends], 0),
        tf.concat([m.col_indices for m in members], 0),
        tf.concat([m.values for m in members], 0),
        tf.concat([[len(members)], dense_shape], 0),
    )
    return assemble(arrays, tf.TensorShape([len(members)]).concatenate(shape))


def block_diag(ms: Iterable[Any]) -> CSRMatrix:
    """Lays sparse matrices along the diagonal of one. Their batch axes, if any, must be equal."""
    members = _as_members(ms, "block_diag")
    shape = shapes.of_block_diagonal([m.shape for m in members])
    batch_dims = _agreed([m.dense_shape[:-2] for m in members], "blocks differ in batch shape")
    sizes = tf.cast([m.dense_shape[-2:] for m in members], tf.int64)
    no_shift = tf.zeros([len(members), tf.size(batch_dims)], tf.int64)
    corners = tf.concat([no_shift, tf.cumsum(sizes, exclusive=True)], 1)
    indices = [m.indices + corner for m, corner in zip(members, tf.unstack(corners), strict=True)]
    dims = tf.concat([tf.cast(batch_dims, tf.int64), tf.reduce_sum(sizes, 0)], 0)
    values = tf.concat([m.values for m in members], 0)
    return assemble(ops.from_coo(tf.concat(indices, 0), values, dims), shape)


def _as_members(ms: Iterable[Any], function: str) -> list[CSRMatrix]:
    members = list(ms)
    if not members:
        raise ValueError(f"{function} needs at least one matrix")
    for index, member in enumerate(members):
        check_sparse(member, f"member {index}")
    return as_operands(*members)


def _agreed(dims: list[tf.Tensor], problem: str) -> tf.Tensor:
    """The first of `dims`, once they have all turned out equal."""
    if tf.executing_eagerly():  # The static shapes have been compared, and are complete.
        return dims[0]
    stacked = tf.stack(dims)
    check = tf.Assert(tf.reduce_all(stacked == dims[0]), [problem, stacked], summarize=100)
    with tf.control_dependencies([check]):
        return tf.identity(dims[0])
