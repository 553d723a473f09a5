"""The form in which the functional layer takes and gives a sparse matrix."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import tensorflow as tf

from tf_csr_ops.python.runtime import tf_private, tracing
from tf_csr_ops.python.runtime.arrays import Arrays, Pattern, conj, new_tuple


class Sparse(NamedTuple):
    """The four tensors of a canonical matrix or batch, and its static shape.

    The result of an op becomes one by `Sparse(*arrays, shape)`.
    """

    row_pointers: tf.Tensor
    col_indices: tf.Tensor
    values: tf.Tensor
    dense_shape: tf.Tensor
    shape: tf.TensorShape

    @property
    def dtype(self) -> tf.DType:
        return self.values.dtype

    def arrays(self) -> Arrays:
        """The tensors to give to an op. In a graph, `dense_shape` is checked against `shape`."""
        row_pointers, col_indices, values, dense_shape, shape = self
        if not isinstance(dense_shape, tf_private.EagerTensor):
            dense_shape = tracing.check_operand_shape(dense_shape, shape)
        return new_tuple(Arrays, (row_pointers, col_indices, values, dense_shape))

    def pattern(self) -> Pattern:
        """The pattern to give to an op, checked as in `arrays`."""
        return self.arrays().pattern

    def with_values(self, values: tf.Tensor) -> "Sparse":
        """The same pattern with other values. The caller ensures that there is one per entry."""
        return Sparse(self.row_pointers, self.col_indices, values, self.dense_shape, self.shape)

    def astype(self, dtype: tf.DType) -> "Sparse":
        return self.with_values(tf.cast(self.values, dtype))


# An operand of a product. Both kinds have a `shape` and a `dtype`.
Operand: TypeAlias = Sparse | tf.Tensor


def conjugate(x: Operand) -> Operand:
    return mapped(x, conj)


def mapped(x: Operand, function: Callable[[tf.Tensor], tf.Tensor]) -> Operand:
    """Applies `function` to a dense tensor, or to the values of a sparse matrix."""
    return x.with_values(function(x.values)) if isinstance(x, Sparse) else function(x)


def dense_shape_of(x: Operand) -> tf.Tensor:
    """The shape at run time, as an int32 vector."""
    return x.arrays().dense_shape if isinstance(x, Sparse) else tf.shape(x, tf.int32)
