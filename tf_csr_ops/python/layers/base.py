"""The public base class of layers that take sparse matrices."""

import functools
from typing import Any

import keras
import scipy.sparse as sp

from tf_csr_ops.python.layers import compiled_steps, integer_values, keras_private
from tf_csr_ops.python.layers.sparse_arguments import SparseArguments, kept_sparse
from tf_csr_ops.python.matrix.csr_matrix import as_matrix_or_tensor


class Layer(keras.layers.Layer):  # type: ignore[misc]
    """A Keras layer whose `call` gets each sparse argument as a `CSRMatrix`.

    Subclass it as you would `keras.layers.Layer`. A `tf.SparseTensor` or a SciPy matrix is
    converted wherever it is among the arguments, also while the model is built or exported. A
    Functional or Sequential model that passes it an `Input(sparse=True)` also converts a dense
    tensor that is given for that Input. Integer values are never rounded: they become float32, or
    the layer's dtype if that is wider, and those too large for it are refused. `call` may return a
    `CSRMatrix`, which the next layer of a Functional model then gets.

    Args:
        supports_jit: whether Keras may compile the model with XLA. By default it may for steps
            whose inputs are dense and keep their shape, unless they call an op that XLA cannot
            compile. Say True if sparse inputs keep their sizes too.
        **options: those of `keras.layers.Layer`. Under mixed precision a matrix is cast to the
            compute dtype, as dense inputs and the weights are, unless `autocast=False`.

    Raises:
        RuntimeError: if Keras's backend is not TensorFlow.
        ValueError: if `supports_jit` is not True, False or None.

    Example:
        >>> import keras
        >>> class Degrees(csr.layers.Layer):
        ...     def call(self, adjacency):
        ...         return adjacency.sum(axis=-1)
        >>> model = keras.Sequential([keras.Input((2,), sparse=True), Degrees()])
        >>> print(model(tf.sparse.from_dense([[1.0, 2.0], [0.0, 4.0]])).numpy())
        [3. 4.]
    """

    _supports_jit_by_default = True
    _converts_arguments = True
    _keeps_integers_exact = True

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        layer = super().__new__(cls, *args, **kwargs)
        # A subclass that makes this choice itself would get it twice if its config had it too.
        layer._saves_supports_jit = "supports_jit" in kwargs
        return layer

    def __init__(self, *, supports_jit: bool | None = None, **options: Any) -> None:
        if (backend := keras.backend.backend()) != "tensorflow":
            raise RuntimeError(
                f"{type(self).__name__} runs TensorFlow ops, but Keras's backend is {backend!r}: "
                "set KERAS_BACKEND=tensorflow before Keras is imported"
            )
        super().__init__(**options)
        if supports_jit not in (True, False, None):
            raise ValueError(f"supports_jit must be True, False or None, not {supports_jit!r}")
        self._chosen_supports_jit = supports_jit
        self.supports_jit = self._supports_jit_by_default if supports_jit is None else supports_jit
        if self._converts_arguments:
            self._wrap_call()

    def _wrap_call(self) -> None:
        """Keras goes straight to `call` when it builds a layer, so `__call__` cannot convert."""
        self._sparse_arguments = arguments = SparseArguments(self)

        def call(*args: Any, **kwargs: Any) -> Any:
            return arguments.call(*args, **kwargs)

        self.call: Any = functools.update_wrapper(call, self.call, updated=())

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        compiled_steps.keep_from_xla_if_needed(self)
        given = keras.tree.flatten((args, kwargs))
        if any(map(sp.issparse, given)):  # Keras would refuse these.
            exact = self._keeps_integers_exact
            convert = integer_values.from_scipy if exact else as_matrix_or_tensor
            args, kwargs = keras.tree.map_structure(
                lambda x: convert(x) if sp.issparse(x) else x, (args, kwargs)
            )
        symbolic = [x for x in given if isinstance(x, keras.KerasTensor)]
        for x in symbolic:
            data = keras_private.correct_implied_input(x)
            if data is not None and self._keeps_integers_exact:
                integer_values.check_implied_input(x, data)
        if symbolic and self._converts_arguments:
            args, kwargs = keras.tree.map_structure(kept_sparse, (args, kwargs))
            with self._sparse_arguments.symbolic_call(args, kwargs):
                return super().__call__(*args, **kwargs)
        return super().__call__(*args, **kwargs)

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        """Marks each CSRMatrix among the results as sparse. Keras would take it for dense."""
        specs = super().compute_output_spec(*args, **kwargs)
        if not self._converts_arguments:
            return specs
        if not keras_private.is_default(self.compute_output_shape):
            # Keras has not traced `call` then, and shapes do not show what is sparse.
            try:
                keras.Operation.compute_output_spec(self, *args, **kwargs)
            except Exception:
                return specs  # A layer may define its shapes because it cannot be traced this way.
        flat = keras.tree.flatten(specs)
        for index, sparse in enumerate(self._sparse_arguments.result_is_sparse[: len(flat)]):
            if sparse:
                flat[index] = keras.KerasTensor(flat[index].shape, flat[index].dtype, sparse=True)
        return keras.tree.pack_sequence_as(specs, flat)

    def load_own_variables(self, store: Any) -> None:
        """Fails if Keras could not build the model. It would skip some weights, and only warn."""
        for model in keras_private.half_built_models_being_loaded():
            unbuilt = [
                layer.name
                for layer in keras_private.all_layers(model)
                if not layer.built and not keras_private.is_default(layer.build)
            ]
            if unbuilt:
                raise ValueError(
                    f"Keras could not build {type(model).__name__} on dense tensors, so the saved "
                    f"weights of {', '.join(unbuilt)} would be lost. Give that class a method "
                    "`build_from_config(self, config)` that calls the model on small inputs, such "
                    "as `self((tf.zeros([1, width]), csr.eye(1)))`, and load the same file again."
                )
        super().load_own_variables(store)

    @keras_private.as_default  # Keras then still saves a subclass's arguments by itself.
    def get_config(self) -> dict[str, Any]:
        config: dict[str, Any] = super().get_config()
        if self._saves_supports_jit:
            config["supports_jit"] = self._chosen_supports_jit
        return config
