"""The dense tensors that a matrix gives: its sums, itself, and its diagonal."""

from collections.abc import Sequence

import tensorflow as tf

from tf_csr_ops.python.functional import shapes
from tf_csr_ops.python.runtime import ops


def total(
    m: ops.Arrays, shape: tf.TensorShape, axis: int | Sequence[int] | None, keepdims: bool
) -> tf.Tensor:
    if axis is None and not keepdims:
        return ops.reduce(m, tf.constant([], tf.int32))
    summed = shapes.chosen_axes(shape, axis)
    kept = tf.constant([i not in summed for i in range(shape.rank)], tf.int32)
    sums = ops.reduce(m, (m.dense_shape - 1) * kept + 1)
    sums.set_shape([1 if i in summed else dim for i, dim in enumerate(shape)])
    return sums if keepdims or not summed else tf.squeeze(sums, summed)


def to_dense(m: ops.Arrays, shape: tf.TensorShape) -> tf.Tensor:
    dense = ops.reduce(m, m.dense_shape)
    dense.set_shape(shape)
    return dense


def diagonal(m: ops.Arrays, shape: tf.TensorShape) -> tf.Tensor:
    one_member = diagonal_pattern(m.dense_shape[-2:])
    pattern = ops.repeat_mask(one_member, m.dense_shape, m.dense_shape)
    dims = tf.concat([m.dense_shape[:-2], tf.shape(one_member.col_indices, tf.int32)], 0)
    values = tf.reshape(ops.sample(m, pattern), dims)
    values.set_shape(shapes.of_diagonal(shape))
    return values


def diagonal_pattern(dense_shape: tf.Tensor) -> ops.Pattern:
    rows, size = tf.cast(dense_shape[0], tf.int64), tf.cast(tf.reduce_min(dense_shape), tf.int64)
    row_pointers = tf.minimum(tf.range(rows + 1), size)
    return ops.Pattern(row_pointers, tf.cast(tf.range(size), tf.uint32), dense_shape)
