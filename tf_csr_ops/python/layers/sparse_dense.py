"""A Dense layer whose kernel is sparse."""

import random
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_csr_ops.python.functional import sparse_products
from tf_csr_ops.python.functional.sparse import Sparse
from tf_csr_ops.python.layers import kernel_functions
from tf_csr_ops.python.layers.affine import AffineLayer, affine_options, times_kernel
from tf_csr_ops.python.layers.built_in import Shape, serializable
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix, wrap
from tf_csr_ops.python.matrix.fields import unwrap
from tf_csr_ops.python.runtime import tf_private


@serializable
class SparseDense(AffineLayer):
    """A Dense layer whose kernel has a fixed sparse pattern, which is random unless it is pruned.

    Call it on dense or sparse inputs, [..., width]. Only the kernel's stored entries are weights.

    Args:
        units: the width of the result.
        density: the share of the kernel's elements that are stored.
        seed: for the pattern. Without one it follows `keras.utils.set_random_seed`.
        **options: those of `keras.layers.Dense`. Keras's norm constraints act along the axes of the
            kernel, as they do there. The kernel's initializer and regularizer, and any other
            constraint, get the vector of stored values. The layer lets Keras use XLA for steps
            whose inputs are dense and keep their shape. `supports_jit=True` or `False` decides that
            for all steps.

    Attributes:
        kernel_values: the variable that holds the stored values, in the order of `kernel.T`.

    Returns:
        When called, `activation(inputs @ kernel + bias)`, as a dense tensor.

    Raises:
        ValueError: if `units` is not positive, `density` is not above 0 and at most 1, or the
            inputs' width is unknown.

    Example:
        >>> layer = csr.layers.SparseDense(4, density=0.25)
        >>> print(layer(tf.ones([3, 10])).shape, layer.kernel_values.shape)
        (3, 4) (10,)
    """

    _supports_jit_by_default = True

    def __init__(
        self, units: int, density: float = 0.1, *, seed: int | None = None, **options: Any
    ) -> None:
        self._was_dense = options.pop("was_dense", False)  # Set by from_dense, and saved.
        super().__init__(units, **options)
        if not 0 < density <= 1:
            raise ValueError(f"density must be above 0 and at most 1, not {density!r}")
        self.density, self.seed = float(density), seed
        self.supports_masking = True

    @classmethod
    def from_dense(cls, layer: Any, density: float) -> "SparseDense":
        """Prunes a trained Dense layer to its weights of the largest magnitude.

        Its constraint and regularizer keep their meaning: they see a kernel of the dense shape,
        with zeros for the pruned weights.

        Args:
            layer: a built `keras.layers.Dense`, which is left as it is.
            density: the share of its kernel's weights to keep.

        Returns:
            A built layer with those weights, and with the same bias, name and options.

        Raises:
            TypeError: if `layer` is not a `keras.layers.Dense`.
            ValueError: if it is not built or is quantized, or if its constraint would make a pruned
                weight nonzero.

        Example:
            >>> import keras
            >>> dense = keras.layers.Dense(2)
            >>> dense.build((None, 2))
            >>> dense.set_weights([tf.constant([[1.0, -4.0], [3.0, 2.0]]), tf.zeros(2)])
            >>> print(csr.layers.SparseDense.from_dense(dense, 0.5).kernel.to_dense().numpy())
            [[ 0. -4.]
             [ 3.  0.]]
        """
        if not isinstance(layer, keras.layers.Dense):
            raise TypeError(f"expected a keras.layers.Dense, not {type(layer).__name__}")
        if not layer.built or layer.quantization_mode:
            raise ValueError(f"{layer.name} must be built, and not quantized, to be pruned")
        pruned = cls(
            density=density,
            name=layer.name,
            trainable=layer.trainable,
            dtype=layer.dtype_policy,
            activity_regularizer=layer.activity_regularizer,
            was_dense=True,
            **affine_options(layer, kinds=("regularizer", "constraint")),
        )
        by_unit = keras.ops.convert_to_numpy(layer.kernel).T
        pruned.build((None, by_unit.shape[1]))
        nnz = pruned.kernel_values.shape[0]
        kept = np.sort(np.argpartition(-abs(by_unit).ravel(), nnz - 1)[:nnz])
        pruned.kernel_values.assign(by_unit.ravel()[kept])
        for variable, indices in zip(
            (pruned._row_pointers, pruned._col_indices), pruned._pattern(kept), strict=True
        ):
            variable.assign(indices)
        if layer.use_bias:
            pruned.bias.assign(layer.bias)
        pruned._check_constraint_keeps_pattern()
        return pruned

    def build(self, input_shape: Shape) -> None:
        self._width = width = self._width_of(input_shape, "the inputs")
        nnz = max(round(self.density * width * self.units), 1)
        fans = max(nnz / self.units, 1), max(nnz / width, 1)
        self.kernel_values = self._add_kernel((nnz,), self._initializer_with_fans((nnz, nnz), fans))
        self.bias = self._add_bias((self.units,))

        rng = np.random.default_rng(random.getrandbits(64) if self.seed is None else self.seed)
        row_pointers, col_indices = self._pattern(
            np.sort(rng.choice(width * self.units, nnz, replace=False))
        )
        self._row_pointers = self._add_indices("row_pointers", row_pointers)
        self._col_indices = self._add_indices("col_indices", col_indices)

        self.kernel_values.constraint = kernel_functions.constraint_on_values(
            self.kernel_constraint, self._transposed_kernel, self._was_dense
        )
        self.kernel_values.regularizer = kernel_functions.regularizer_on_values(
            self.kernel_regularizer, self._transposed_kernel, self._was_dense
        )

    @property
    def kernel(self) -> CSRMatrix:
        """The kernel of a built layer, as a `CSRMatrix` of shape [width, units].

        Example:
            >>> layer = csr.layers.SparseDense(4, density=0.25)
            >>> layer.build((None, 10))
            >>> layer.kernel
            <CSRMatrix shape=(10, 4) dtype=float32 nnz=10>
        """
        return self._transposed_kernel(self._as_operand(self.kernel_values, self.variable_dtype)).T

    def call(self, inputs: Any) -> tf.Tensor:
        inputs = self._as_operand(inputs)
        kernel = self._transposed_kernel(self._as_operand(self.kernel_values))
        if isinstance(inputs, CSRMatrix) and tf_private.compiled_traces():
            product = sparse_products.dense_by_transposed(unwrap(inputs), unwrap(kernel))
        else:
            product = times_kernel(inputs, kernel, transpose_kernel=True)
        return self._finish(product, self.bias)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], self.units)

    def get_config(self) -> dict[str, Any]:
        origin = {"was_dense": True} if self._was_dense else {}
        return {**super().get_config(), "density": self.density, "seed": self.seed, **origin}

    def load_own_variables(self, store: Any) -> None:
        """Validates the stored pattern before loading it, since a product on the GPU would not."""
        shapes = [store[name].shape for name in sorted(store.keys())]
        if shapes == [tuple(weight.shape) for weight in self.weights]:
            *_, row_pointers, col_indices = (store[str(i)][()] for i in range(len(shapes)))
            try:
                CSRMatrix.from_csr(
                    row_pointers, col_indices, np.ones(len(col_indices)), [self.units, self._width]
                )
            except tf.errors.InvalidArgumentError as error:
                raise ValueError(
                    f"the stored pattern does not fit {self.name}: {error.message}"
                ) from None
        super().load_own_variables(store)

    def _check_constraint_keeps_pattern(self) -> None:
        constraint = self.kernel_constraint
        if kernel_functions.fills_pruned_entries(
            constraint, self._transposed_kernel(self.kernel_values)
        ):
            raise ValueError(
                f"the kernel_constraint of {self.name}, {constraint!r}, makes pruned weights "
                "nonzero, which a sparse kernel cannot hold. Prune with a constraint that keeps "
                "zeros, or set the layer's kernel_constraint to None first."
            )

    def _pattern(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The row pointers and columns for ascending flat positions in the transposed kernel."""
        row_starts = np.arange(self.units + 1) * self._width
        return np.searchsorted(positions, row_starts), positions % self._width

    def _add_indices(self, name: str, indices: np.ndarray) -> Any:
        # int64, since the workers of a strategy cannot exchange uint32.
        return self.add_weight(
            name=name,
            shape=indices.shape,
            dtype="int64",
            initializer=lambda shape, dtype: tf.constant(indices, dtype),
            trainable=False,
        )

    def _transposed_kernel(self, values: Any) -> CSRMatrix:
        """The kernel as it is stored: with a row for each unit, the forward pass only gathers."""
        shape = self.units, self._width
        row_pointers, col_indices = map(
            tf.convert_to_tensor, (self._row_pointers, self._col_indices)
        )
        values = tf.convert_to_tensor(values)
        cols = tf.cast(col_indices, tf.uint32)
        return wrap(Sparse(row_pointers, cols, values, tf.constant(shape), tf.TensorShape(shape)))
