"""The arithmetic operators of a matrix."""

import operator
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from tf_csr_ops.python.functional import elementwise, products
from tf_csr_ops.python.functional.sparse import Sparse
from tf_csr_ops.python.matrix import operands, refusals
from tf_csr_ops.python.matrix.fields import MatrixFields, unwrap

if TYPE_CHECKING:
    from typing_extensions import Self

# On the CPU, tf.pow takes some fifty times as long as these.
_QUICK_POWERS = {2: lambda x: x * x, 0.5: tf.sqrt, -0.5: tf.math.rsqrt, -1: tf.math.reciprocal}


class ArithmeticMethods(MatrixFields):
    def __matmul__(self, other: Any) -> Any:
        """`m @ other` and `other @ m`: the matrix product, as `matmul` gives it.

        Args:
            other: a sparse or dense matrix, or a dense vector.

        Returns:
            A CSRMatrix if `other` is sparse, and otherwise a dense tensor.

        Raises:
            ValueError: if the shapes do not fit.
            TypeError: if the dtypes differ.

        Example:
            >>> m = csr.CSRMatrix.from_dense([[1, 2], [0, 3]])
            >>> print((m @ m).values.numpy(), (m @ [1, 10]).numpy())
            [1. 8. 9.] [21. 30.]
        """
        a, b = operands.as_operands(self, other)
        return self._wrap_if_sparse(products.matmul(a, b), other)

    def __rmatmul__(self, other: Any) -> Any:
        a, b = operands.as_operands(other, self)
        return self._wrap_if_sparse(products.matmul(a, b), other)

    def __add__(self, other: Any) -> "Self":
        """`m + other` and `other + m`: the sum of two sparse matrices.

        Args:
            other: a sparse matrix with as many rows and columns. Batch axes broadcast.

        Returns:
            A matrix on the union of the two patterns. Entries that cancel stay, as zeros.

        Raises:
            TypeError: if `other` is dense or a number, or the dtypes differ.
            ValueError: if the shapes do not fit.

        Example:
            >>> m = csr.CSRMatrix.from_dense([[1, 2], [0, 0]])
            >>> print((m + csr.eye(2)).to_dense().numpy())
            [[2. 2.]
             [0. 1.]]
        """
        return self._wrap_beside(elementwise.add(*operands.as_summands(self, other)), other)

    def __radd__(self, other: Any) -> "Self":
        starts_a_sum = isinstance(other, int) and other == 0  # The built-in `sum` starts from 0.
        return self if starts_a_sum else self + other

    def __sub__(self, other: Any) -> "Self":
        """`m - other` and `other - m`: the difference of two sparse matrices.

        Args:
            other: a sparse matrix with as many rows and columns. Batch axes broadcast.

        Returns:
            A matrix on the union of the two patterns. Entries that cancel stay, as zeros.

        Raises:
            TypeError: if `other` is dense or a number, or the dtypes differ.
            ValueError: if the shapes do not fit.

        Example:
            >>> m = csr.CSRMatrix.from_dense([[1, 2], [0, 0]])
            >>> print((m - csr.eye(2)).values.numpy())
            [ 0.  2. -1.]
        """
        m, n = operands.as_summands(self, other)
        return self._wrap_beside(elementwise.add(m, elementwise.negative(n)), other)

    def __rsub__(self, other: Any) -> "Self":
        m, other = operands.as_summands(self, other)
        return self._wrap(elementwise.add(elementwise.negative(m), other))

    def __neg__(self) -> "Self":
        """`-m`: negates the values.

        Returns:
            A matrix with the same pattern.

        Example:
            >>> print((-csr.eye(2)).values.numpy())
            [-1. -1.]
        """
        return self._wrap(elementwise.negative(unwrap(self)))

    def __abs__(self) -> "Self":
        """`abs(m)`: the magnitude of each value.

        Returns:
            A real matrix with the same pattern.

        Example:
            >>> print(abs(-csr.eye(2)).values.numpy())
            [1. 1.]
        """
        return self._wrap(unwrap(self).with_values(tf.abs(self.values)))

    def __mul__(self, scale: Any) -> "Self":
        """`m * scale` and `scale * m`: multiplies element by element.

        Args:
            scale: a scalar, a dense tensor that broadcasts to the matrix's shape, or a sparse
                matrix with as many rows and columns. Batch axes of the latter broadcast.

        Returns:
            A matrix with the same pattern, or if `scale` is sparse, on the positions that both
            store. What is not stored counts as a zero that even NaN leaves zero.

        Raises:
            TypeError: if `scale` is a bool tensor, or the dtypes differ.
            ValueError: if the shapes do not fit.

        Example:
            >>> m = csr.CSRMatrix.from_dense([[1, 2], [0, 3]])
            >>> print((m * [1, 10]).to_dense().numpy())
            [[ 1. 20.]
             [ 0. 30.]]
            >>> print((m * m.T).values.numpy())
            [1. 9.]
        """
        m, factor = operands.as_matrix_and_scale(self, scale)
        if isinstance(factor, Sparse):
            return self._wrap_beside(elementwise.multiply(m, factor), scale)
        return self._wrap(elementwise.scaled(m, operator.mul, factor))

    __rmul__ = __mul__

    def __truediv__(self, scale: Any) -> "Self":
        """`m / scale`: divides the stored values.

        Args:
            scale: a scalar, or a dense tensor that broadcasts to the matrix's shape.

        Returns:
            A matrix with the same pattern. Where no entry is stored, nothing is divided.

        Raises:
            TypeError: if `scale` is sparse or a bool tensor, or the dtypes differ.
            ValueError: if `scale` does not broadcast to the matrix's shape.

        Example:
            >>> m = csr.CSRMatrix.from_dense([[1, 3], [0, 2]])
            >>> print((m / m.sum(-1, keepdims=True)).values.numpy())
            [0.25 0.75 1.  ]
        """
        if operands.is_sparse(scale):
            refusals.refuse_division()
        m, scale = operands.as_matrix_and_scale(self, scale)
        return self._wrap(elementwise.scaled(m, operator.truediv, scale))

    def __pow__(self, exponent: Any) -> "Self":
        """`m ** exponent`: raises each stored value to a power. It is not a power of the matrix.

        Args:
            exponent: a number or a scalar tensor.

        Returns:
            A matrix with the same pattern. What is not stored stays zero, also for a negative
            exponent, as in SciPy.

        Raises:
            ValueError: if the exponent is not a scalar, or is known to be zero, for which SciPy
                too refuses the dense result.
            TypeError: if it is sparse, or the dtypes differ.

        Example:
            >>> print((csr.CSRMatrix.from_dense([[2, 0], [0, 3]]) ** 2).values.numpy())
            [4. 9.]
        """
        m, power = operands.as_matrix_and_scale(self, exponent)
        if isinstance(power, Sparse):
            raise TypeError("an exponent must be a scalar, not a sparse matrix")
        if not power.shape.is_compatible_with([]):
            raise ValueError(f"an exponent must be a scalar, not of shape {power.shape}")
        if tf.get_static_value(power) == 0:
            raise ValueError(
                "m ** 0 would be dense. For ones on the pattern, use m.map_values(tf.ones_like)."
            )
        # A tensor may want its gradient, which only tf.pow gives.
        shortcut = _QUICK_POWERS.get(exponent) if isinstance(exponent, int | float) else None
        values = shortcut(m.values) if shortcut else tf.pow(m.values, tf.ensure_shape(power, []))
        return self._wrap(m.with_values(values))
