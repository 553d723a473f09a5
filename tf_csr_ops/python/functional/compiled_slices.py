"""`m[i]` and `m[i:j]` from TensorFlow's own ops, for a function that XLA compiles.

XLA refuses our op for indexing, since the size of its result depends on the pattern. But it takes
these, and makes a constant of the pattern. That serves a loop over the members of a fixed batch.
The index must be known while tracing: if it varies in a compiled loop, XLA gets these ops wrong.
"""

from typing import Any

import tensorflow as tf

from tf_csr_ops.python.functional import numbers
from tf_csr_ops.python.functional.numbers import Number
from tf_csr_ops.python.functional.sparse import Sparse


def take(m: Sparse, key: Any, shape: tf.TensorShape) -> Sparse:
    """`key` is an int or a slice without a step, for the first axis. `shape` is the result's."""
    arrays, size = m.arrays(), numbers.dimension(m, 0)
    if isinstance(key, slice):
        start = 0 if key.start is None else numbers.clip(_from_front(key.start, size), 0, size)
        stop = size if key.stop is None else numbers.clip(_from_front(key.stop, size), start, size)
        count = stop - start
    else:
        # XLA drops assertions. A start past the end selects no row pointer, and that does fail.
        start, count = _from_front(key, size), 1
        start = tf.where(
            (start >= 0) & (start < size), *tf.unstack(numbers.as_vector([start, size + 1]))
        )

    rows_per_index = tf.reduce_prod(arrays.dense_shape[1:-1])
    first_row, rows = (tf.cast(n, tf.int32) * rows_per_index for n in (start, count))
    pointers = m.row_pointers[first_row : first_row + rows + 1]
    entries = slice(pointers[0], pointers[-1])
    dense_shape = arrays.dense_shape[1:]
    if shape.rank == m.shape.rank:
        dense_shape = tf.concat([[tf.cast(count, tf.int32)], dense_shape], 0)
    return Sparse(
        pointers - pointers[0], m.col_indices[entries], m.values[entries], dense_shape, shape
    )


def _from_front(index: int, size: Number) -> Number:
    """A negative index counts from the end."""
    return index + size if index < 0 else index
