"""The methods that change the values, or drop or add entries."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from tf_csr_ops.python.functional import combine, elementwise, structure
from tf_csr_ops.python.functional.sparse import conjugate
from tf_csr_ops.python.matrix import arguments, dtypes
from tf_csr_ops.python.matrix.fields import MatrixFields, unwrap
from tf_csr_ops.python.matrix.selection import as_selection

if TYPE_CHECKING:
    from typing_extensions import Self


class EntryMethods(MatrixFields):
    def with_values(self, v: Any) -> "Self":
        """Puts other values on the same pattern, which is not sorted or validated again.

        Args:
            v: [nnz], in the order of `indices`: by row, then by column. That need not be the order
                in which the constructor was given the entries.

        Returns:
            A matrix with the dtype of `v`. Python numbers and integers take this matrix's dtype.

        Raises:
            ValueError: if there is not one value for each entry. Where that shows only when a graph
                runs, the error is a `tf.errors.InvalidArgumentError`.
            TypeError: if the dtype is not supported.

        Example:
            >>> print(csr.eye(2).with_values([5, 7]).to_dense().numpy())
            [[5. 0.]
             [0. 7.]]
        """
        values = arguments.as_values(v, hint=self.values.dtype)
        return self._wrap(elementwise.with_checked_values(unwrap(self), values))

    def astype(self, dtype: Any) -> "Self":
        """Casts the values as `tf.cast` does, so a real dtype drops any imaginary part.

        Args:
            dtype: TensorFlow's or NumPy's dtype, or its name. Python's `complex` means complex128.
                Python's `float` means float32, with a warning if that loses precision.

        Returns:
            A matrix with the same pattern.

        Raises:
            TypeError: if a matrix cannot have this dtype.

        Example:
            >>> csr.eye(2).astype(tf.float64)
            <CSRMatrix shape=(2, 2) dtype=float64 nnz=2>
        """
        cast = unwrap(self).astype(arguments.value_dtype(dtype))
        dtypes.warn_if_float_rounds(self.values, dtype)
        return self._wrap(cast)

    def conj(self) -> "Self":
        """Takes the complex conjugate of each value.

        Returns:
            A matrix with the same pattern.

        Example:
            >>> print(csr.CSRMatrix.from_dense([[1 + 2j]]).conj().values.numpy())
            [1.-2.j]
        """
        return self._wrap(conjugate(unwrap(self)))

    def map_values(self, f: Callable[[tf.Tensor], Any]) -> "Self":
        """Applies a function to the stored values. Positions that are not stored stay zero.

        Args:
            f: takes `values`, and gives as many new ones.

        Returns:
            A matrix with the same pattern, as from `with_values`.

        Raises:
            ValueError: if `f` does not give one value for each entry.
            TypeError: if it gives a dtype that is not supported.

        Example:
            >>> print(csr.eye(2).map_values(lambda v: v + 1).to_dense().numpy())
            [[2. 0.]
             [0. 2.]]
        """
        return self.with_values(f(self.values))

    def filter(self, keep: Any) -> "Self":
        """Keeps some of the entries.

        Args:
            keep: bools, [nnz], in the order of `values`.

        Returns:
            A matrix of the same shape, with the entries whose bool is true.

        Raises:
            TypeError: if `keep` is not made of bools.
            ValueError: if there is not one for each entry. Where that shows only when a graph runs,
                the error is a `tf.errors.InvalidArgumentError`.

        Example:
            >>> m = csr.CSRMatrix.from_dense([[1, 5], [7, 2]])
            >>> print(m.filter(m.values > 3).to_dense().numpy())
            [[0. 5.]
             [7. 0.]]
        """
        return self._wrap(structure.filter_entries(unwrap(self), arguments.as_bools(keep, "keep")))

    def top_k(self, k: Any) -> "Self":
        """Keeps the largest stored entries of each row, by signed value.

        Ties go to the lower column, and NaN counts as largest, as for `matmul`'s `top_k`.

        Args:
            k: how many to keep at most, as a number or a scalar tensor.

        Returns:
            A matrix of the same shape. Its rows are in the order of their columns, as always.

        Raises:
            ValueError: if `k` is negative.
            TypeError: if `k` is not an integer, or the dtype is complex.

        Example:
            >>> print(csr.CSRMatrix.from_dense([[1, 5, 3], [-7, 0, 0]]).top_k(2).to_dense().numpy())
            [[ 0.  5.  3.]
             [-7.  0.  0.]]
        """
        if k is None:
            raise TypeError("k must be an integer, not None")
        return self._wrap(structure.select(unwrap(self), as_selection(k, None, self.values.dtype)))

    def prune(self) -> "Self":
        """Drops the entries whose value is zero.

        Returns:
            A matrix of the same shape, without stored zeros.

        Example:
            >>> m = csr.eye(3).with_values([1, 0, 2])
            >>> int(m.nnz), int(m.prune().nnz)
            (3, 2)
        """
        return self._wrap(structure.prune(unwrap(self)))

    def pad(self, shape: Any, nnz: Any = None) -> "Self":
        """Adds empty rows and columns, and if asked stored zeros, to reach a fixed size.

        XLA compiles a function again for each shape and each number of entries. Matrices that are
        padded to the same sizes share one compilation.

        Args:
            shape: the new dimensions, as integers or as a tensor. Batch axes may grow too.
            nnz: the number of entries to reach, in all members together. The zeros are shared out
                evenly among the added rows, and take the last columns of each. So they also lie in
                added columns, as long as those have room.

        Returns:
            A matrix in which each entry has its old position. At rank 2, its values start with the
            old ones.

        Raises:
            ValueError: if a dimension or `nnz` is less than it is now, or the added rows have no
                room for the zeros. Where that shows only when a graph runs, the error is a
                `tf.errors.InvalidArgumentError`.
            TypeError: if a size is not an integer.

        Example:
            >>> padded = csr.eye(2).pad([3, 4], nnz=4)
            >>> padded.indices.numpy().tolist(), padded.values.numpy().tolist()
            ([[0, 0], [1, 1], [2, 2], [2, 3]], [1.0, 1.0, 0.0, 0.0])
        """
        count = None if nnz is None else arguments.as_number(nnz, "nnz")
        return self._wrap(combine.pad(unwrap(self), *arguments.as_shape(shape), count))
