"""Operations that rearrange or drop the entries of one matrix."""

import tensorflow as tf

from tf_csr_ops.python.functional import formats, numbers, shapes
from tf_csr_ops.python.functional.numbers import Number
from tf_csr_ops.python.functional.sparse import Sparse
from tf_csr_ops.python.runtime import ops
from tf_csr_ops.python.runtime.arrays import transposed_shape


def transpose(m: Sparse) -> Sparse:
    return Sparse(*ops.transpose(m.arrays()), transposed_shape(m.shape))


def permute_axes(m: Sparse, order: list[int]) -> Sparse:
    """Axis i of the result is axis `order[i]` of `m`."""
    *batch, rows, cols = range(len(order))
    if order == [*batch, rows, cols]:
        return m
    if order == [*batch, cols, rows]:
        return transpose(m)
    dims = tf.gather(tf.cast(m.arrays().dense_shape, tf.int64), order)
    shape = tf.TensorShape([m.shape[axis] for axis in order])
    return formats.from_coo(tf.gather(indices(m), order, axis=1), m.values, dims, shape)


def filter_entries(m: Sparse, keep: tf.Tensor) -> Sparse:
    if not keep.shape.is_compatible_with(m.col_indices.shape):
        raise ValueError(
            f"keep has shape {keep.shape}, but needs a bool for each entry: {m.col_indices.shape}"
        )
    return Sparse(*ops.filter_entries(m.arrays(), keep), m.shape)


def band(m: Sparse, lowest: Number, highest: Number) -> Sparse:
    """Keeps the diagonals with these offsets, and those between them."""
    return Sparse(*ops.band(m.arrays(), numbers.as_vector([lowest, highest])), m.shape)


def prune(m: Sparse) -> Sparse:
    return Sparse(*ops.prune(m.arrays()), m.shape)


def select(m: Sparse, selection: ops.Selection) -> Sparse:
    return Sparse(*ops.select(m.arrays(), selection), m.shape)


def exclude(m: Sparse, excluded: Sparse) -> Sparse:
    shapes.check_exclusion(m.shape, excluded.shape)
    return Sparse(*ops.exclude(m.arrays(), excluded.pattern()), m.shape)


def indices(m: Sparse) -> tf.Tensor:
    """The position of each entry, as int64 [nnz, rank]."""
    return ops.indices(m.pattern())
