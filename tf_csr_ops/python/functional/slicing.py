"""Indexing along the first axis. Any index or slice of that axis selects consecutive tall rows."""

from typing import TypeAlias

import tensorflow as tf

from tf_csr_ops.python.functional.sparse import Sparse
from tf_csr_ops.python.runtime.arrays import Arrays

# A Python int where the number is known while tracing, and an int64 scalar where it is not.
Number: TypeAlias = int | tf.Tensor


def take_slice(m: Sparse, start: Number | None, stop: Number | None) -> Sparse:
    """`m[start:stop]`. As in Python, the bounds may be negative, and are clipped to the axis."""
    arrays = m.arrays()
    size = _first_dimension(arrays, m.shape)
    start = 0 if start is None else _clip(_from_front(start, size), 0, size)
    stop = size if stop is None else _clip(_from_front(stop, size), start, size)
    return _take(arrays, m.shape, start, stop - start, keep_axis=True)


def take_one(m: Sparse, index: Number) -> Sparse:
    """`m[index]`. At rank 2 the result keeps its first axis, since there are no sparse vectors."""
    arrays = m.arrays()
    position = _checked_position(index, _first_dimension(arrays, m.shape))
    return _take(arrays, m.shape, position, 1, keep_axis=m.shape.rank == 2)


def _take(
    m: Arrays, shape: tf.TensorShape, start: Number, count: Number, keep_axis: bool
) -> Sparse:
    rows_per_index = tf.reduce_prod(m.dense_shape[1:-1])
    first_row, rows = (tf.cast(n, tf.int32) * rows_per_index for n in (start, count))
    pointers = m.row_pointers[first_row : first_row + rows + 1]
    entries = slice(pointers[0], pointers[-1])
    dense_shape, shape = m.dense_shape[1:], shape[1:]
    if keep_axis:
        dense_shape = tf.concat([[tf.cast(count, tf.int32)], dense_shape], 0)
        shape = tf.TensorShape([count if isinstance(count, int) else None]).concatenate(shape)
    return Sparse(
        pointers - pointers[0], m.col_indices[entries], m.values[entries], dense_shape, shape
    )


def _first_dimension(m: Arrays, shape: tf.TensorShape) -> Number:
    return tf.cast(m.dense_shape[0], tf.int64) if shape[0] is None else shape[0]


def _from_front(index: Number, size: Number) -> Number:
    """A negative index counts from the end."""
    if isinstance(index, int):
        return index + size if index < 0 else index
    return tf.where(index < 0, index + size, index)


def _clip(position: Number, low: Number, high: Number) -> Number:
    if all(isinstance(n, int) for n in (position, low, high)):
        return min(max(position, low), high)
    return tf.clip_by_value(*(tf.cast(n, tf.int64) for n in (position, low, high)))


def _checked_position(index: Number, size: Number) -> Number:
    position = _from_front(index, size)
    if isinstance(position, int) and isinstance(size, int):
        if not 0 <= position < size:
            raise IndexError(f"index {index} is outside a first axis of size {size}")
        return position
    inside = (position >= 0) & (position < size)
    with tf.control_dependencies(
        [tf.Assert(inside, ["index", index, "is outside a first axis of size", size])]
    ):
        # XLA drops assertions. There, a position past the end selects no row pointer, which fails.
        return tf.where(inside, tf.cast(position, tf.int64), tf.cast(size, tf.int64) + 1)
