"""Arithmetic entry by entry."""

from collections.abc import Callable

import tensorflow as tf

from tf_csr_ops.python.functional import shapes
from tf_csr_ops.python.functional.sparse import Sparse
from tf_csr_ops.python.runtime import ops


def add(a: Sparse, b: Sparse) -> Sparse:
    shape = shapes.of_pair(a.shape, b.shape, "add")
    return Sparse(*ops.add(a.arrays(), b.arrays()), shape)


def multiply(a: Sparse, b: Sparse) -> Sparse:
    shape = shapes.of_pair(a.shape, b.shape, "multiply")
    if (
        a.row_pointers is b.row_pointers
        and a.col_indices is b.col_indices
        and a.dense_shape is b.dense_shape
    ):
        return a.with_values(a.values * b.values)  # Unlike the op, XLA can compile this.
    return Sparse(*ops.multiply(a.arrays(), b.arrays()), shape)


def negative(m: Sparse) -> Sparse:
    return m.with_values(-m.values)


def scaled(
    m: Sparse, apply: Callable[[tf.Tensor, tf.Tensor], tf.Tensor], scale: tf.Tensor
) -> Sparse:
    """Replaces each value by `apply(value, s)`, where s is the element of `scale` at its entry."""
    if scale.shape.rank != 0:
        shapes.check_scale(m.shape, scale.shape)
        scale = ops.spread(scale, m.pattern())
    return m.with_values(apply(m.values, scale))


def with_checked_values(m: Sparse, values: tf.Tensor) -> Sparse:
    """Like `Sparse.with_values`, but checks their number: now if possible, or else at run time."""
    if not values.shape.is_compatible_with(m.col_indices.shape):
        raise ValueError(
            f"values of shape {values.shape} do not fit entries of shape {m.col_indices.shape}"
        )
    if None in (values.shape.num_elements(), m.col_indices.shape[0]):
        values = ops.check_values(values, m.col_indices)
    return m.with_values(values)
