"""What the layers of this package share."""

import numbers
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tf_csr_ops.python.layers import keras_private
from tf_csr_ops.python.layers.base import Layer
from tf_csr_ops.python.matrix.csr_matrix import as_matrix_or_tensor
from tf_csr_ops.python.matrix.operands import is_sparse

Shape = Sequence[int | None]

serializable = keras.saving.register_keras_serializable("tf_csr_ops")


class BuiltInLayer(Layer):
    """The base of our own layers. They take dense matrices too, so each converts its own inputs.

    Keras uses XLA for a model only if `supports_jit` is true of all its layers. XLA compiles again
    for each new size, and graphs and segments often change theirs at every step. So by default a
    layer says no.
    """

    _supports_jit_by_default = False
    _converts_arguments = False
    _keeps_integers_exact = False  # They are factors in a product, as for keras.layers.Dense.

    def __init__(self, **options: Any) -> None:
        # With autocast, Keras would round a graph's edge weights to 16 bits before we sum them.
        super().__init__(**options | {"autocast": False})

    def _as_operand(self, x: Any, dtype: Any = None) -> Any:
        """A CSRMatrix if `x` is sparse, or else a tensor, in the compute dtype by default."""
        x = as_matrix_or_tensor(x)
        if x.dtype.is_complex and not tf.as_dtype(self.compute_dtype).is_complex:
            raise TypeError(f"{self.name} computes in {self.compute_dtype}, but got {x.dtype.name}")
        return tf.cast(x, dtype or self.compute_dtype)

    @property
    def _sum_dtype(self) -> tf.DType:
        """The compute dtype, but at least float32."""
        dtype = tf.as_dtype(self.compute_dtype)
        return tf.float32 if dtype.size == 2 else dtype

    def _unpack(self, inputs: Any, *names: str) -> Sequence[Any]:
        """Checks that there is one input, or one input shape, for each name, and lists them."""
        # A single shape is a tuple too, but one of numbers.
        is_list = isinstance(inputs, list | tuple) and not any(
            isinstance(x, int | None) for x in inputs
        )
        if not is_list or len(inputs) != len(names):
            raise ValueError(f"{type(self).__name__} is called on [{', '.join(names)}]")
        return list(inputs)

    def _width_of(self, shape: Shape, name: str) -> int:
        if len(shape) < 2 or shape[-1] is None:
            raise ValueError(
                f"{name} must have rank 2 or more and a known width, not shape {shape}"
            )
        return shape[-1]


def positive(name: str, count: Any) -> int:
    if not isinstance(count, numbers.Integral) or int(count) < 1:
        raise ValueError(f"{name} must be a positive integer, not {count!r}")
    return int(count)


def is_sparse_input(x: Any) -> bool:
    """Like `is_sparse`, but also takes the symbolic inputs of a Functional model."""
    return keras_private.stands_for_sparse(x) if isinstance(x, keras.KerasTensor) else is_sparse(x)
