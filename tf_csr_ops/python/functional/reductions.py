"""The sums and the diagonal of a matrix, which are dense."""

from collections.abc import Sequence

import tensorflow as tf

from tf_csr_ops.python.functional import shapes
from tf_csr_ops.python.functional.combine import diagonal_pattern
from tf_csr_ops.python.functional.sparse import Sparse
from tf_csr_ops.python.runtime import ops


def total(m: Sparse, axis: int | Sequence[int] | None, keepdims: bool) -> tf.Tensor:
    """The sum over the given axes, or over all if `axis` is None."""
    arrays = m.arrays()
    if axis is None and not keepdims:
        return ops.reduce(arrays, tf.constant([], tf.int32))
    summed = shapes.chosen_axes(m.shape, axis)
    kept = tf.constant([i not in summed for i in range(m.shape.rank)], tf.int32)
    sums = ops.reduce(arrays, (arrays.dense_shape - 1) * kept + 1)  # A summed axis gets size 1.
    sums.set_shape([1 if i in summed else dim for i, dim in enumerate(m.shape)])
    return sums if keepdims or not summed else tf.squeeze(sums, summed)


def diagonal(m: Sparse) -> tf.Tensor:
    """Samples each member of `m` on the pattern of an identity matrix."""
    arrays = m.arrays()
    dense_shape = arrays.dense_shape
    one_member = diagonal_pattern(dense_shape[-2:])
    pattern = ops.repeat_mask(one_member, dense_shape, dense_shape, m.shape)
    dims = tf.concat([dense_shape[:-2], tf.shape(one_member.col_indices, tf.int32)], 0)
    values = tf.reshape(ops.sample(arrays, pattern), dims)
    values.set_shape(shapes.of_diagonal(m.shape))
    return values
