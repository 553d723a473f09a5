"""The methods that go along the axes of a matrix."""

from typing import TYPE_CHECKING, Any

import tensorflow as tf

from tf_csr_ops.python.functional import reductions
from tf_csr_ops.python.matrix import arguments
from tf_csr_ops.python.matrix.fields import MatrixFields, unwrap

if TYPE_CHECKING:
    from typing_extensions import Self


class ReductionMethods(MatrixFields):
    def sum(self, axis: reductions.Axis = None, keepdims: bool = False) -> tf.Tensor:
        """Sums over some or all of the axes.

        Args:
            axis: the axis or axes to sum over, or None for all of them.
            keepdims: whether the summed axes stay, with size 1.

        Returns:
            A dense tensor.

        Raises:
            ValueError: if an axis is repeated or out of range, or the rank is unknown.
            TypeError: if an axis is not an integer, or `keepdims` is not a bool.

        Example:
            >>> m = csr.CSRMatrix.from_dense([[1, 0, 2], [0, 0, 3]])
            >>> print(m.sum().numpy(), m.sum(axis=-1).numpy())
            6.0 [3. 3.]
        """
        return reductions.total(unwrap(self), axis, arguments.as_flag(keepdims, "keepdims"))

    def count(self, axis: reductions.Axis = None, keepdims: bool = False) -> tf.Tensor:
        """Counts the stored entries, zeros among them, over some or all of the axes.

        Args:
            axis: the axis or axes to go over, or None for all of them.
            keepdims: whether those axes stay, with size 1.

        Returns:
            A dense int64 tensor.

        Raises:
            ValueError: if an axis is repeated or out of range, or the rank is unknown.
            TypeError: if an axis is not an integer, or a flag is not a bool.

        Example:
            >>> m = csr.CSRMatrix.from_dense([[-1, 0, -2], [0, 0, 3]])
            >>> print(m.count(axis=-1).numpy())
            [2 1]
        """
        return reductions.count(unwrap(self), axis, arguments.as_flag(keepdims, "keepdims"))

    def mean(
        self, axis: reductions.Axis = None, keepdims: bool = False, *, explicit: bool = False
    ) -> tf.Tensor:
        """Averages over some or all of the axes.

        Args:
            axis: the axis or axes to go over, or None for all of them.
            keepdims: whether those axes stay, with size 1.
            explicit: whether only the stored entries count. By default the zeros that are not
                stored count too, as in SciPy.

        Returns:
            A dense tensor, with 0 where there is nothing to average.

        Raises:
            ValueError: if an axis is repeated or out of range, or the rank is unknown.
            TypeError: if an axis is not an integer, or a flag is not a bool.

        Example:
            >>> m = csr.CSRMatrix.from_dense([[-1, 0, -2], [0, 0, 3]])
            >>> print(m.mean(-1).numpy(), m.mean(-1, explicit=True).numpy())
            [-1.  1.] [-1.5  3. ]
        """
        flags = arguments.as_flag(keepdims, "keepdims"), arguments.as_flag(explicit, "explicit")
        return reductions.mean(unwrap(self), axis, *flags)

    def max(
        self, axis: reductions.Axis = None, keepdims: bool = False, *, explicit: bool = False
    ) -> tf.Tensor:
        """Finds the largest value over some or all of the axes.

        NaN wins. The gradient goes to the first entry that has the largest value.

        Args:
            axis: the axis or axes to go over, or None for all of them.
            keepdims: whether those axes stay, with size 1.
            explicit: whether only the stored entries count. By default the zeros that are not
                stored count too, as in SciPy.

        Returns:
            A dense tensor, with 0 where there is no entry.

        Raises:
            ValueError: if an axis is repeated or out of range, or the rank is unknown.
            TypeError: if an axis is not an integer, the dtype is complex, or a flag is not a bool.

        Example:
            >>> m = csr.CSRMatrix.from_dense([[-1, 0, -2], [0, 0, 3]])
            >>> print(m.max(-1).numpy(), m.max(-1, explicit=True).numpy())
            [0. 3.] [-1.  3.]
        """
        arguments.check_real(self.values.dtype, "max")
        flags = arguments.as_flag(keepdims, "keepdims"), arguments.as_flag(explicit, "explicit")
        return reductions.extreme(unwrap(self), axis, *flags, sign=1)

    def min(
        self, axis: reductions.Axis = None, keepdims: bool = False, *, explicit: bool = False
    ) -> tf.Tensor:
        """Finds the smallest value over some or all of the axes.

        NaN wins. The gradient goes to the first entry that has the smallest value.

        Args:
            axis: the axis or axes to go over, or None for all of them.
            keepdims: whether those axes stay, with size 1.
            explicit: whether only the stored entries count. By default the zeros that are not
                stored count too, as in SciPy.

        Returns:
            A dense tensor, with 0 where there is no entry.

        Raises:
            ValueError: if an axis is repeated or out of range, or the rank is unknown.
            TypeError: if an axis is not an integer, the dtype is complex, or a flag is not a bool.

        Example:
            >>> m = csr.CSRMatrix.from_dense([[-1, 0, -2], [0, 0, 3]])
            >>> print(m.min(-1).numpy(), m.min(-1, explicit=True).numpy())
            [-2.  0.] [-2.  3.]
        """
        arguments.check_real(self.values.dtype, "min")
        flags = arguments.as_flag(keepdims, "keepdims"), arguments.as_flag(explicit, "explicit")
        return reductions.extreme(unwrap(self), axis, *flags, sign=-1)

    def softmax(self, axis: reductions.Axis = -1) -> "Self":
        """The softmax of the stored entries. Positions that are not stored take no part.

        Large values do not overflow, and 16-bit ones are summed in float32.

        Args:
            axis: the axis or axes along which the result sums to one, or None for all of them.

        Returns:
            A matrix with the same pattern. A row whose entries are all -inf gets zeros, as does
            such a group along other axes.

        Raises:
            ValueError: if an axis is repeated or out of range.
            TypeError: if an axis is not an integer, or the dtype is complex.

        Example:
            >>> print(csr.CSRMatrix.from_dense([[5, 0, 5], [0, 0, -3]]).softmax().values.numpy())
            [0.5 0.5 1. ]
        """
        arguments.check_real(self.values.dtype, "softmax")
        return self._wrap(reductions.softmax(unwrap(self), axis))

    def diagonal(self, k: Any = 0) -> tf.Tensor:
        """Takes one diagonal of each member.

        Args:
            k: its offset, as a number or a scalar tensor. It is positive above the main diagonal.

        Returns:
            A dense tensor, [..., length]. It is empty if the diagonal lies outside the matrix.

        Raises:
            TypeError: if `k` is not an integer.

        Example:
            >>> m = csr.CSRMatrix.from_dense([[1, 2, 0], [3, 0, 4]])
            >>> print(m.diagonal().numpy(), m.diagonal(1).numpy())
            [1. 0.] [2. 4.]
        """
        return reductions.diagonal(unwrap(self), arguments.as_number(k, "k"))
