"""The identity matrix, and matrices that are put together from several others."""

from collections.abc import Sequence

import tensorflow as tf

from tf_csr_ops.python.functional import formats, shapes
from tf_csr_ops.python.functional.sparse import Sparse
from tf_csr_ops.python.runtime import ops
from tf_csr_ops.python.runtime.arrays import Pattern


def diagonal_pattern(dense_shape: tf.Tensor) -> Pattern:
    """The main diagonal of one matrix of this shape."""
    rows, size = tf.cast(dense_shape[0], tf.int64), tf.cast(tf.reduce_min(dense_shape), tf.int64)
    row_pointers = tf.minimum(tf.range(rows + 1), size)
    return Pattern(row_pointers, tf.cast(tf.range(size), tf.uint32), dense_shape)


def eye(dims: tf.Tensor, shape: tf.TensorShape, dtype: tf.DType) -> Sparse:
    pattern = diagonal_pattern(tf.cast(dims, tf.int32))
    ones = tf.ones_like(pattern.col_indices, dtype)
    return formats.from_csr(pattern.row_pointers, pattern.col_indices, ones, dims, shape)


def stack(members: Sequence[Sparse]) -> Sparse:
    """A batch is stored as one tall matrix, so stacking concatenates the members' rows."""
    shape = shapes.merged([m.shape for m in members], "shape")
    dense_shape = _agreed(
        members, [m.dense_shape for m in members], "members of a stack differ in shape"
    )
    starts = tf.cumsum([tf.size(m.col_indices, tf.int64) for m in members], exclusive=True)
    row_ends = [
        m.row_pointers[1:] + start for m, start in zip(members, tf.unstack(starts), strict=True)
    ]
    return Sparse(
        tf.concat([members[0].row_pointers[:1], *row_ends], 0),
        tf.concat([m.col_indices for m in members], 0),
        tf.concat([m.values for m in members], 0),
        tf.concat([[len(members)], dense_shape], 0),
        tf.TensorShape([len(members)]).concatenate(shape),
    )


def block_diag(blocks: Sequence[Sparse]) -> Sparse:
    """Shifts the entries of each block by the position of its top left corner."""
    shape = shapes.of_block_diagonal([m.shape for m in blocks])
    patterns = [m.pattern() for m in blocks]
    batch_dims = _agreed(
        blocks, [p.dense_shape[:-2] for p in patterns], "blocks differ in batch shape"
    )
    sizes = tf.cast([p.dense_shape[-2:] for p in patterns], tf.int64)
    no_shift = tf.zeros([len(blocks), tf.size(batch_dims)], tf.int64)
    corners = tf.unstack(tf.concat([no_shift, tf.cumsum(sizes, exclusive=True)], 1))
    indices = [ops.indices(p) + corner for p, corner in zip(patterns, corners, strict=True)]
    dims = tf.concat([tf.cast(batch_dims, tf.int64), tf.reduce_sum(sizes, 0)], 0)
    values = tf.concat([m.values for m in blocks], 0)
    return formats.from_coo(tf.concat(indices, 0), values, dims, shape)


def _agreed(matrices: Sequence[Sparse], dims: list[tf.Tensor], problem: str) -> tf.Tensor:
    """Returns the first of the matrices' `dims`, but fails at run time unless all are equal."""
    if tf.executing_eagerly():  # The static shapes are complete then, and have been compared.
        return dims[0]
    stacked = tf.stack(dims)
    agree = tf.reduce_all(tf.equal(stacked, dims[0]))
    with tf.control_dependencies([tf.Assert(agree, [problem, stacked], summarize=100)]):
        if all(m.shape.is_fully_defined() for m in matrices):
            return tf.identity(dims[0])
        # XLA drops assertions. There, the op that gets the shape refuses its dimensions of -1.
        return tf.where(agree, dims[0], -1)
