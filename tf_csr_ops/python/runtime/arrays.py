"""The tensors by which a sparse matrix goes into an op, and comes out of one.

The fields have the order and the names of the ops' inputs and outputs, so `*a` passes a matrix.
"""

from typing import NamedTuple

import tensorflow as tf

# `new_tuple(Arrays, fields)` makes a NamedTuple without running its constructor, which is Python
# code. It is for the few places that every eager call passes, where that time is noticeable.
new_tuple = tuple.__new__

UNKNOWN_SHAPE = tf.TensorShape(None)


class Pattern(NamedTuple):
    """The positions at which a matrix, or a batch of matrices, stores entries."""

    row_pointers: tf.Tensor
    col_indices: tf.Tensor
    dense_shape: tf.Tensor

    def with_values(self, values: tf.Tensor) -> "Arrays":
        return Arrays(self.row_pointers, self.col_indices, values, self.dense_shape)


class Arrays(NamedTuple):
    """A pattern, with a value for each of its entries."""

    row_pointers: tf.Tensor
    col_indices: tf.Tensor
    values: tf.Tensor
    dense_shape: tf.Tensor

    @property
    def pattern(self) -> Pattern:
        return Pattern(self.row_pointers, self.col_indices, self.dense_shape)

    def conj(self) -> "Arrays":
        return self._replace(values=conj(self.values)) if self.values.dtype.is_complex else self


def transposed_shape(shape: tf.TensorShape) -> tf.TensorShape:
    return shape if shape.rank is None else shape[:-2].concatenate([shape[-1], shape[-2]])


def conj(x: tf.Tensor) -> tf.Tensor:
    """The complex conjugate. A real tensor is returned as it is, without a call into TensorFlow."""
    return tf.math.conj(x) if x.dtype.is_complex else x


def widened(x: tf.Tensor) -> tf.Tensor:
    """Casts 16-bit values to float32, and returns any others as they are."""
    return tf.cast(x, tf.float32) if x.dtype.size == 2 else x
