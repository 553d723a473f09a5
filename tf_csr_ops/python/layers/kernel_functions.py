"""Constraints and regularizers that are written for a dense kernel, applied to a sparse one.

Keras calls them on the variable, which is only the vector of stored values. A norm over axis 0 of
that vector would join all units, where a Dense layer has one norm for each.
"""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from tf_csr_ops.python.functional import shapes
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix
from tf_csr_ops.python.runtime.arrays import transposed_shape

# Puts stored values into the transposed kernel, which has a row for each unit.
ToMatrix = Callable[[Any], CSRMatrix]

_NORM_CONSTRAINTS = (
    keras.constraints.MaxNorm,
    keras.constraints.MinMaxNorm,
    keras.constraints.UnitNorm,
)
_ELEMENTWISE = (
    keras.constraints.NonNeg,
    keras.regularizers.L1,
    keras.regularizers.L2,
    keras.regularizers.L1L2,
)


def constraint_on_values(constraint: Any, to_matrix: ToMatrix, was_dense: bool) -> Any:
    """Adapts a constraint to the vector of stored values.

    One that we do not know sees a dense kernel if the layer was pruned from a Dense layer
    (`was_dense`), and otherwise the vector itself.
    """
    if _is_one_of(constraint, _NORM_CONSTRAINTS):
        return _NormConstraint(constraint, to_matrix)
    if was_dense and _needs_dense_kernel(constraint):
        return _DenseConstraint(constraint, to_matrix)
    return constraint


def regularizer_on_values(regularizer: Any, to_matrix: ToMatrix, was_dense: bool) -> Any:
    """Adapts a regularizer to the vector of stored values, as `constraint_on_values` does."""
    if was_dense and _needs_dense_kernel(regularizer):
        return _DenseRegularizer(regularizer, to_matrix)
    return regularizer


def fills_pruned_entries(constraint: Any, transposed_kernel: CSRMatrix) -> bool:
    """Whether the constraint wants a weight where the kernel stores none."""
    if not _needs_dense_kernel(constraint):
        return False
    stored = transposed_kernel.with_values(tf.ones_like(transposed_kernel.values)).to_dense()
    constrained = tf.transpose(constraint(_dense_kernel(transposed_kernel)))
    return bool(tf.reduce_any((abs(constrained) > 0) & (stored == 0)))


def _needs_dense_kernel(function: Any) -> bool:
    """Whether we know no way to compute a constraint or regularizer from the stored values."""
    return function is not None and not _is_one_of(function, _NORM_CONSTRAINTS + _ELEMENTWISE)


def _is_one_of(function: Any, classes: tuple[type, ...]) -> bool:
    """Like `isinstance`, but a subclass does not count if it overrides `__call__`."""
    return any(type(function).__call__ is cls.__call__ for cls in classes)


def _dense_kernel(transposed_kernel: CSRMatrix) -> tf.Tensor:
    return tf.transpose(transposed_kernel.to_dense())


class _NormConstraint(keras.constraints.Constraint):  # type: ignore[misc]
    """Applies a constraint that scales each row or column by a function of its norm."""

    def __init__(self, constraint: Any, to_matrix: ToMatrix) -> None:
        self._constraint, self._to_matrix = constraint, to_matrix

    def __call__(self, values: Any) -> tf.Tensor:
        m = self._to_matrix(values)
        axes = shapes.chosen_axes(transposed_shape(m.shape), self._constraint.axis)
        squares = m.with_values(m.values * m.values)
        norms = tf.sqrt(squares.sum([1 - axis for axis in axes], keepdims=True))
        # A vector of one element is its own norm, so the constraint maps it to the wanted norm.
        wanted = tf.transpose(self._constraint(tf.transpose(norms)))
        return (m * (wanted / tf.where(tf.equal(norms, 0), tf.ones_like(norms), norms))).values


class _DenseConstraint(keras.constraints.Constraint):  # type: ignore[misc]
    """Applies any constraint to the dense kernel, and takes the stored entries back from it."""

    def __init__(self, constraint: Any, to_matrix: ToMatrix) -> None:
        self._constraint, self._to_matrix = constraint, to_matrix

    def __call__(self, values: Any) -> tf.Tensor:
        m = self._to_matrix(values)
        return tf.gather_nd(self._constraint(_dense_kernel(m)), m.indices[:, ::-1])


class _DenseRegularizer(keras.regularizers.Regularizer):  # type: ignore[misc]
    """Applies any regularizer to the dense kernel."""

    def __init__(self, regularizer: Any, to_matrix: ToMatrix) -> None:
        self._regularizer, self._to_matrix = regularizer, to_matrix

    def __call__(self, values: Any) -> Any:
        return self._regularizer(_dense_kernel(self._to_matrix(values)))
