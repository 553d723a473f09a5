"""The fields of a CSRMatrix, and the way from them down to the functional layer."""

from typing import TYPE_CHECKING, Any

import tensorflow as tf

from tf_csr_ops.python.functional.sparse import Operand, Sparse
from tf_csr_ops.python.runtime.arrays import new_tuple

if TYPE_CHECKING:
    from typing_extensions import Self


class MatrixFields:
    """The base class that gives CSRMatrix its fields.

    The methods of CSRMatrix convert their arguments, and an argument may be another CSRMatrix. With
    this class, the modules that convert can recognise one without importing CSRMatrix itself.

    SavedModels and saved datasets store the names and order of the fields, so neither may change.
    """

    row_pointers: tf.Tensor
    col_indices: tf.Tensor
    values: tf.Tensor
    dense_shape: tf.Tensor
    shape: tf.TensorShape

    def _wrap(self, m: Sparse) -> "Self":
        """Makes a CSRMatrix of a result. That class defines it, as `csr_matrix.wrap`."""
        raise NotImplementedError

    def _wrap_beside(self, m: Sparse, other: Any) -> "Self":
        """`_wrap` for a result of two operands. If the other is of a subclass, that one decides."""
        decider: Self = other if type(self) in type(other).__mro__ else self
        return decider._wrap(m)

    def _wrap_if_sparse(self, x: Operand, other: Any = None) -> Any:
        return self._wrap_beside(x, other) if isinstance(x, Sparse) else x


def tensors_of(m: MatrixFields) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor]:
    return m.row_pointers, m.col_indices, m.values, m.dense_shape


def unwrap(m: MatrixFields) -> Sparse:
    """The matrix as the functional layer takes it. `csr_matrix.wrap` is the inverse."""
    return new_tuple(Sparse, (m.row_pointers, m.col_indices, m.values, m.dense_shape, m.shape))
