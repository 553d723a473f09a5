"""What is found along the axes of a matrix: sums, counts, extremes, softmax and the diagonal."""

from collections.abc import Sequence

import tensorflow as tf

from tf_csr_ops.python.functional import numbers, shapes
from tf_csr_ops.python.functional.numbers import Number
from tf_csr_ops.python.functional.sparse import Sparse
from tf_csr_ops.python.runtime import ops, tf_private
from tf_csr_ops.python.runtime.arrays import Arrays, widened

Axis = int | Sequence[int] | None

# Softmax may always keep a maximum and a total for this many groups, even if most are empty. With a
# higher limit it could take more memory, and with a lower one it would hash more often.
_SMALL_RESULT = 2**20


class _Axes:
    """The axes of a matrix that a reduction runs over. If `axis` is None, those are all."""

    def __init__(self, m: Sparse, axis: Axis, keepdims: bool) -> None:
        self.arrays = m.arrays()
        self._static_shape: list[int | None] = []
        self._dropped: list[int] = []
        # The shape of the op's result, in which each of the axes has size 1.
        self.shape = tf.constant([], tf.int32)
        self._is_kept: tf.Tensor | int = 0
        if axis is None and not keepdims:  # This needs no rank.
            return
        chosen = shapes.chosen_axes(m.shape, axis)
        is_kept = [int(i not in chosen) for i in range(m.shape.rank)]
        self._is_kept = tf.constant(is_kept, tf.int32)
        self._static_shape = [
            dim if kept else 1 for dim, kept in zip(m.shape, is_kept, strict=True)
        ]
        self._dropped = [] if keepdims else chosen
        if None in self._static_shape:
            self.shape = (self.arrays.dense_shape - 1) * self._is_kept + 1
        else:
            self.shape = tf.constant(self._static_shape, tf.int32)

    def sums(self, values: tf.Tensor) -> tf.Tensor:
        return ops.reduce(self.arrays.pattern.with_values(values), self.shape)

    def counts(self) -> tf.Tensor:
        """The number of entries for each element of the result, as float64."""
        return self.sums(tf.ones_like(self.arrays.values, tf.float64))

    def positions(self) -> tf.Tensor:
        """The number of positions for each element of the result, stored or not, as float64."""
        sizes = (self.arrays.dense_shape - 1) * (1 - self._is_kept) + 1
        return tf.reduce_prod(tf.cast(sizes, tf.float64))

    def may_outgrow_matrix(self) -> bool:
        """Whether the result could be far larger than the matrix, as for a very wide one."""
        if not self._static_shape or self._static_shape[-1] == 1:
            return False  # It has no more elements than the matrix has row pointers.
        size = tf.TensorShape(self._static_shape).num_elements()
        return size is None or size > max(self.arrays.values.shape[0] or 0, _SMALL_RESULT)

    def element_of_each_entry(self) -> tf.Tensor:
        """The row-major index of the result's element on which each entry falls, as int64."""
        indices, sizes = ops.indices(self.arrays.pattern), tf.cast(self.shape, tf.int64)
        elements = tf.zeros_like(indices[:, 0])
        for axis, size in enumerate(self._static_shape):
            if size != 1:
                elements = elements * sizes[axis] + indices[:, axis]
        return elements

    def finish(self, result: tf.Tensor) -> tf.Tensor:
        result.set_shape(self._static_shape)
        return tf.squeeze(result, self._dropped) if self._dropped else result


def total(m: Sparse, axis: Axis, keepdims: bool) -> tf.Tensor:
    axes = _Axes(m, axis, keepdims)
    return axes.finish(axes.sums(m.values))


def count(m: Sparse, axis: Axis, keepdims: bool) -> tf.Tensor:
    axes = _Axes(m, axis, keepdims)
    return axes.finish(tf.cast(axes.counts(), tf.int64))


def count_per_line(m: Sparse, of_columns: bool) -> tf.Tensor:
    """The number of entries in each row or column, [..., lines]. It needs no rank."""
    row_pointers, _, values, dims = arrays = m.arrays()
    if not of_columns:
        return tf.reshape(row_pointers[1:] - row_pointers[:-1], dims[:-1])
    ones = arrays.pattern.with_values(tf.ones_like(values, tf.float64))
    return tf.squeeze(ops.reduce(ones, tf.concat([dims[:-2], [1], dims[-1:]], 0)), -2)


def mean(m: Sparse, axis: Axis, keepdims: bool, explicit: bool) -> tf.Tensor:
    axes = _Axes(m, axis, keepdims)
    sums = axes.sums(widened(m.values))
    divisors = tf.maximum(axes.counts() if explicit else axes.positions(), 1)
    return axes.finish(tf.cast(sums / tf.cast(divisors, sums.dtype), m.dtype))


def extreme(m: Sparse, axis: Axis, keepdims: bool, explicit: bool, sign: int) -> tf.Tensor:
    """The maximum if `sign` is 1, and the minimum if it is -1."""
    axes = _Axes(m, axis, keepdims)
    values = widened(m.values)
    ordered = axes.arrays.pattern.with_values(values if sign > 0 else -values)
    best = ops.take(values, ops.largest_entries(ordered, axes.shape))
    if not explicit:
        zero_wins = (axes.counts() < axes.positions()) & (best < 0 if sign > 0 else best > 0)
        best = tf.where(zero_wins, tf.zeros([], best.dtype), best)
    return axes.finish(tf.cast(best, m.dtype))


def softmax(m: Sparse, axis: Axis) -> Sparse:
    if m.shape.rank is None and axis == -1:  # The usual case needs no rank.
        arrays = m.arrays()
        return m.with_values(ops.softmax(arrays, tf.concat([arrays.dense_shape[:-1], [1]], 0)))
    axes = _Axes(m, axis, keepdims=False)
    if axes.may_outgrow_matrix():
        return m.with_values(_softmax_of_groups(m.values, axes.element_of_each_entry()))
    return m.with_values(ops.softmax(axes.arrays, axes.shape))


def _softmax_of_groups(values: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
    """The softmax of the values that have equal keys, in memory that ignores the keys' range.

    Each value gets a row of a new matrix, and each key that occurs gets a column.
    """
    count = tf.size(values, tf.int32)
    row_pointers = tf.range(tf.size(values, tf.int64) + 1)
    columns = tf.cast(tf.unique(keys, tf.int64).idx, tf.uint32)
    grouped = Arrays(row_pointers, columns, values, tf.stack([count, count]))
    return ops.softmax(grouped, tf.stack([1, count]))


def diagonal(m: Sparse, offset: Number) -> tf.Tensor:
    elements = ops.diagonal(m.arrays(), numbers.as_vector([offset]))
    if not isinstance(elements, tf_private.EagerTensor):
        elements.set_shape(shapes.of_diagonal(m.shape, numbers.known(offset)))
    return elements
