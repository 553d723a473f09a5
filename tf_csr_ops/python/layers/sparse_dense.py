"""A Dense layer whose kernel is sparse."""

import random
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_csr_ops.python.functional import sparse_products
from tf_csr_ops.python.functional.sparse import Sparse
from tf_csr_ops.python.layers import break_even, kernel_functions, optimizer_state
from tf_csr_ops.python.layers.affine import AffineLayer, affine_options, times_kernel
from tf_csr_ops.python.layers.built_in import Shape, serializable
from tf_csr_ops.python.layers.kernel_pattern import KernelPattern, matrix_from_config
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix, wrap
from tf_csr_ops.python.matrix.fields import unwrap
from tf_csr_ops.python.runtime import tf_private


@serializable
class SparseDense(AffineLayer):
    """A Dense layer whose kernel has a sparse pattern: a random one, a given one, or a pruned one.

    Call it on dense or sparse inputs, [..., width]. Only the kernel's stored entries are weights.

    Where that is faster, a call makes the kernel dense for the moment and multiplies densely. An
    infinity or a NaN in an input then meets the pruned zeros too, so its whole row of the result is
    NaN or infinite, and a GPU may round to TF32, both as in `Dense`. A kernel that would take more
    than 1 GiB always stays sparse.

    Args:
        units: the width of the result.
        density: the share of the kernel's elements that a random pattern stores; 0.1 by default.
        pattern: the entries to store instead, [width, units]: those of a sparse matrix, whatever
            their values, or the nonzero elements of a dense mask.
        seed: for a random pattern. Without one it follows `keras.utils.set_random_seed`.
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
            inputs' width is unknown; or if `pattern` is empty, does not have the kernel's shape, or
            is given together with `density`.

    Example:
        >>> layer = csr.layers.SparseDense(4, density=0.25)
        >>> print(layer(tf.ones([3, 10])).shape, layer.kernel_values.shape)
        (3, 4) (10,)
    """

    _supports_jit_by_default = True
    # The benchmark and the tests set this to reach both paths.
    _forced_dense_path: bool | None = None

    def __init__(
        self,
        units: int,
        density: float | None = None,
        *,
        pattern: Any = None,
        seed: int | None = None,
        **options: Any,
    ) -> None:
        self._was_dense = options.pop("was_dense", False)  # Set by from_dense, and saved.
        super().__init__(units, **options)
        self._has_given_pattern = pattern is not None
        self._first_pattern: KernelPattern | None = None  # Held only until the layer is built.
        if pattern is not None:
            if density is not None:
                raise ValueError(f"give a pattern or a density, not both: density is {density!r}")
            self._first_pattern = given = KernelPattern.of_argument(pattern, self.units)
            density = len(given.positions) / (given.width * self.units)
        density = 0.1 if density is None else density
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
        kernel = keras.ops.convert_to_numpy(layer.kernel)
        kept = KernelPattern.of_largest(kernel, pruned._nnz_for(len(kernel)))
        pruned._first_pattern = kept
        pruned.build((None, len(kernel)))
        pruned.kernel_values.assign(kernel.T.ravel()[kept.positions])
        if layer.use_bias:
            pruned.bias.assign(layer.bias)
        pruned._check_constraint_keeps_pattern()
        return pruned

    def build(self, input_shape: Shape) -> None:
        self._width = width = self._width_of(input_shape, "the inputs")
        pattern = self._first_pattern
        if pattern is not None and pattern.width != width:
            raise ValueError(
                f"the pattern of {self.name} has shape {(pattern.width, self.units)}, so its "
                f"inputs must have width {pattern.width}, not shape {input_shape}"
            )
        nnz = self._nnz_for(width) if pattern is None else len(pattern.positions)
        fans = max(nnz / self.units, 1), max(nnz / width, 1)
        self.kernel_values = self._add_kernel((nnz,), self._initializer_with_fans((nnz, nnz), fans))
        self.bias = self._add_bias((self.units,))

        if pattern is None:
            seed = random.getrandbits(64) if self.seed is None else self.seed
            pattern = KernelPattern.random(width, self.units, nnz, seed)
        self._first_pattern = None
        row_pointers, col_indices = pattern.csr_arrays()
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

    def set_pattern(self, pattern: Any, optimizer: Any) -> None:
        """Moves the weights to another pattern with as many entries, as RigL and SET do.

        An entry that is in both patterns keeps its value and its state in the optimizer. A new one
        starts at zero, with the state that the optimizer gives a new weight. The variables stay
        the same, so a step that is already traced or compiled uses the new pattern. Call this
        between steps, as from a callback, and with the same pattern on all workers.

        Args:
            pattern: a sparse matrix or a dense mask, [width, units], as for the constructor.
            optimizer: the Keras optimizer that trains the layer, such as `model.optimizer`, or
                None if there is none.

        Raises:
            ValueError: if the layer is not built, the pattern has another shape or number of
                entries, or the optimizer does not train this layer. Nothing has changed then.
            TypeError: if `optimizer` is not a Keras optimizer.
            RuntimeError: inside a `tf.function` or `strategy.run`.

        Example:
            >>> layer = csr.layers.SparseDense(2, pattern=csr.eye(2), kernel_initializer="ones")
            >>> layer.build((None, 2))
            >>> layer.set_pattern([[1, 1], [0, 0]], optimizer=None)
            >>> print(layer.kernel.indices.numpy().tolist(), layer.kernel.values.numpy())
            [[0, 0], [0, 1]] [1. 0.]
        """
        in_replica = tf.distribute.has_strategy() and not tf.distribute.in_cross_replica_context()
        if in_replica or not tf.executing_eagerly():
            raise RuntimeError(
                "set_pattern cannot run inside a tf.function or strategy.run: call it between steps"
            )
        if not self.built:
            raise ValueError(f"{self.name} is not built yet: give its constructor the pattern")
        old, new = self._current_pattern(), KernelPattern.of_argument(pattern, self.units)
        if (new.width, len(new.positions)) != (old.width, len(old.positions)):
            raise ValueError(
                f"the variables of {self.name} keep their size, so the pattern must have shape "
                f"{(old.width, self.units)} and {len(old.positions)} entries, not shape "
                f"{(new.width, self.units)} and {len(new.positions)} entries"
            )
        moved = [optimizer_state.PerEntry(self.kernel_values, initial=0)]
        if optimizer is not None:
            moved += optimizer_state.state_for(optimizer, self.kernel_values)
        _, old_places, new_places = np.intersect1d(
            old.positions, new.positions, assume_unique=True, return_indices=True
        )
        for each in moved:
            each.move(old_places, new_places)
        row_pointers, col_indices = new.csr_arrays()
        self._row_pointers.assign(row_pointers)
        self._col_indices.assign(col_indices)

    def call(self, inputs: Any) -> tf.Tensor:
        inputs = self._as_operand(inputs)
        if not inputs.shape[-1:].is_compatible_with([self._width]):
            raise ValueError(
                f"the inputs of {self.name} must have width {self._width}, not shape {inputs.shape}"
            )
        kernel = self._transposed_kernel(self._as_operand(self.kernel_values))
        if self._takes_dense_path(inputs, kernel):
            product = times_kernel(inputs, kernel.to_dense(), transpose_kernel=True)
        elif isinstance(inputs, CSRMatrix) and tf_private.compiled_traces():
            product = sparse_products.dense_by_transposed(unwrap(inputs), unwrap(kernel))
        else:
            product = times_kernel(inputs, kernel, transpose_kernel=True)
        return self._finish(product, self.bias)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], self.units)

    def get_config(self) -> dict[str, Any]:
        origin = {"was_dense": True} if self._was_dense else {}
        if self._has_given_pattern:
            entries: dict[str, Any] = {"pattern": self._current_pattern().to_config()}
        else:
            entries = {"density": self.density}
        return {**super().get_config(), **entries, "seed": self.seed, **origin}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        if isinstance(config.get("pattern"), dict):
            config = config | {"pattern": matrix_from_config(config["pattern"], config["units"])}
        return super().from_config(config)

    def save_own_variables(self, store: Any) -> None:
        """Writes indices in 32 bits where they fit. Loading widens them again."""
        own: dict[str, Any] = {}
        super().save_own_variables(own)
        for key, variable in own.items():
            if variable is self._row_pointers or variable is self._col_indices:
                indices = variable.numpy()
                fits = indices.max() <= np.iinfo(np.int32).max
                variable = indices.astype(np.int32) if fits else indices
            store[key] = variable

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

    def _takes_dense_path(self, inputs: CSRMatrix | tf.Tensor, kernel: CSRMatrix) -> bool:
        if self._forced_dense_path is not None:
            return self._forced_dense_path
        device = tf_private.variable_behind(self.kernel_values).device
        return break_even.dense_is_faster(inputs, kernel, on_gpu="GPU:" in device)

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

    def _nnz_for(self, width: int) -> int:
        return max(round(self.density * width * self.units), 1)

    def _current_pattern(self) -> KernelPattern:
        if self._first_pattern is not None:
            return self._first_pattern
        with tf.init_scope():
            arrays = self._row_pointers.numpy(), self._col_indices.numpy()
        return KernelPattern.of_csr(self._width, *arrays)

    def _add_indices(self, name: str, indices: np.ndarray) -> Any:
        # These are int64, since the workers of a strategy cannot exchange uint32, TensorFlow keeps
        # int32 on a GPU's host, and a checkpoint restores only to the dtype that it was saved from.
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
