"""Dropout of a matrix's stored entries."""

from typing import Any

import keras
import tensorflow as tf

from tf_csr_ops.python.layers import integer_values
from tf_csr_ops.python.layers.built_in import BuiltInLayer, Shape, is_sparse_input, serializable
from tf_csr_ops.python.matrix.attention import as_number
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix, as_matrix_or_tensor, wrap
from tf_csr_ops.python.matrix.fields import unwrap


@serializable
class SparseDropout(BuiltInLayer):
    """Sets a random share of a matrix's stored entries to zero, while training.

    The others are divided by `1 - rate`, so each keeps its expected value. A dropped entry stays
    stored, so the matrix keeps its size and XLA can compile the layer. It therefore still counts
    wherever only the pattern matters, as in `GraphAttention` or in a mask. `prune` removes it.

    Call it on a sparse matrix. A dense tensor gets ordinary dropout.

    Args:
        rate: the probability that an entry is dropped.
        seed: an integer, to make the dropout repeatable.
        **options: those of `keras.layers.Layer`, and `supports_jit`, as for `Layer`.

    Returns:
        When called, a `CSRMatrix` with the same pattern, or a dense tensor for a dense one. It
        keeps its dtype under mixed precision, so a graph's weights are not rounded.

    Raises:
        TypeError: if `rate` is not a number, or the layer is called on a list or a dict.
        ValueError: if `rate` is not between 0 and 1.

    Example:
        >>> dropped = csr.layers.SparseDropout(0.5, seed=1)(csr.eye(100), training=True)
        >>> print(dropped, sorted(set(dropped.values.numpy().tolist())))
        <CSRMatrix shape=(100, 100) dtype=float32 nnz=100> [0.0, 2.0]
    """

    _supports_jit_by_default = True
    _keeps_integers_exact = True

    def __init__(self, rate: float, *, seed: int | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.rate = as_number(rate, "rate")
        if not 0 <= self.rate <= 1:
            raise ValueError(f"rate must be between 0 and 1, not {rate}")
        self.seed = seed
        self.seed_generator = keras.random.SeedGenerator(seed) if self.rate else None
        self.supports_masking = True

    def call(self, inputs: Any, training: bool = False) -> Any:
        self._check_single(inputs)
        if isinstance(inputs, tf.SparseTensor) and inputs.dtype.is_integer:
            inputs = integer_values.as_exact_matrix(inputs, self)
        x = as_matrix_or_tensor(inputs)
        if not training or not self.rate:
            return x
        if isinstance(x, CSRMatrix):
            return wrap(unwrap(x).with_values(self._dropped(x.values)))
        return self._dropped(x)

    def _check_single(self, inputs: Any) -> None:
        if keras.tree.is_nested(inputs):
            raise TypeError(
                f"SparseDropout is called on one matrix, not on a {type(inputs).__name__}: call it "
                "on each"
            )

    def _dropped(self, values: tf.Tensor) -> tf.Tensor:
        # Drawn in 16 bits, the numbers would be too coarse for a small rate.
        draws = keras.random.uniform(tf.shape(values), dtype="float32", seed=self.seed_generator)
        scale = 1 / (1 - self.rate) if self.rate < 1 else 0.0
        dropped = tf.where(draws >= self.rate, values * scale, tf.zeros_like(values))
        dropped.set_shape(values.shape)
        return dropped

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def compute_output_spec(self, inputs: Any, training: bool = False) -> keras.KerasTensor:
        self._check_single(inputs)
        dtype, sparse = tf.as_dtype(inputs.dtype), is_sparse_input(inputs)
        if sparse and dtype.is_integer:
            dtype = integer_values.dtype_for_integers(self)
        name = "float32" if dtype.is_integer or dtype.is_bool else dtype.name
        return keras.KerasTensor(inputs.shape, name, sparse=sparse)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "rate": self.rate, "seed": self.seed}
