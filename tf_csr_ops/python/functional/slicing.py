"""Indexing along the first axis, which takes a run of tall rows."""

from typing import Any

import tensorflow as tf

from tf_csr_ops.python.functional import shapes
from tf_csr_ops.python.matrix import arguments, refusals
from tf_csr_ops.python.runtime.ops import Arrays


def take(m: Arrays, shape: tf.TensorShape, key: Any) -> tuple[Arrays, tf.TensorShape]:
    """`m[key]`, and its static shape."""
    rank = shapes.known_rank(shape, "indexing")
    _refuse_bools(key)
    if isinstance(key, slice):
        if key.step is not None and tf.get_static_value(key.step) != 1:
            raise ValueError(f"a CSRMatrix can only be sliced with a step of 1, not {key.step}")
        size = _size(m, shape)
        start = 0 if key.start is None else _clip(_position(key.start, size), 0, size)
        stop = size if key.stop is None else _clip(_position(key.stop, size), start, size)
        count = stop - start
    else:
        start, count = _checked_position(key, _size(m, shape)), 1

    rows_per_index = tf.reduce_prod(m.dense_shape[1:-1])
    first_row, rows = (tf.cast(n, tf.int32) * rows_per_index for n in (start, count))
    pointers = m.row_pointers[first_row : first_row + rows + 1]
    entries = slice(pointers[0], pointers[-1])
    dense_shape, shape = m.dense_shape[1:], shape[1:]
    if isinstance(key, slice) or rank == 2:
        dense_shape = tf.concat([[tf.cast(count, tf.int32)], dense_shape], 0)
        shape = tf.TensorShape([count if isinstance(count, int) else None]).concatenate(shape)
    arrays = Arrays(pointers - pointers[0], m.col_indices[entries], m.values[entries], dense_shape)
    return arrays, shape


def _refuse_bools(key: Any) -> None:
    """Python takes True for 1, where NumPy and TensorFlow take it for a mask."""
    parts = (key.start, key.stop, key.step) if isinstance(key, slice) else (key,)
    if any(map(arguments.is_bool, parts)):
        raise TypeError(
            "a CSRMatrix takes integers as its index or slice bounds, not bools, so write m[1] "
            f"for m[True]. It cannot be indexed by a condition. {refusals.HOW_TO_COMPARE}"
        )


# Below, a number is a Python int where it is known, and an int64 tensor where it is not.


def _size(m: Arrays, shape: tf.TensorShape) -> Any:
    return tf.cast(m.dense_shape[0], tf.int64) if shape[0] is None else shape[0]


def _position(index: Any, size: Any) -> Any:
    if not isinstance(index, int):
        is_array = hasattr(index, "shape") and hasattr(index, "dtype")
        if not is_array or tf.TensorShape(index.shape).rank:
            raise TypeError(f"a CSRMatrix takes one integer or slice as its index, not {index!r}")
        index = arguments.as_indices(index, "indices")
        if (known := tf.get_static_value(index)) is None:
            return tf.where(index < 0, index + size, index)
        index = int(known)
    return index + size if index < 0 else index


def _clip(position: Any, low: Any, high: Any) -> Any:
    if all(isinstance(n, int) for n in (position, low, high)):
        return min(max(position, low), high)
    return tf.clip_by_value(*(tf.cast(n, tf.int64) for n in (position, low, high)))


def _checked_position(index: Any, size: Any) -> Any:
    position = _position(index, size)
    if isinstance(position, int) and isinstance(size, int):
        if not 0 <= position < size:
            raise IndexError(f"index {index} is outside a first axis of size {size}")
        return position
    inside = (position >= 0) & (position < size)
    with tf.control_dependencies(
        [tf.Assert(inside, ["index", index, "is outside a first axis of size", size])]
    ):
        return tf.identity(tf.cast(position, tf.int64))
