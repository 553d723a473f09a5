"""Gives a user's `call` a CSRMatrix for each sparse argument, whatever Keras has passed instead.

A tf.SparseTensor is simply converted. But Keras also passes dense tensors in place of sparse ones.
A Functional model converts those itself, with `AsSparse`. In any other place only the layer's
earlier calls show what they stand for.
"""

import contextlib
import inspect
from collections.abc import Collection, Iterator
from typing import Any

import keras
import tensorflow as tf

from tf_csr_ops.python.layers import integer_values, keras_private
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix
from tf_csr_ops.python.matrix.operands import is_sparse

# Where a tensor is among the arguments: a parameter's name, then the indices or keys within it.
Place = tuple[str | int, ...]


@keras.saving.register_keras_serializable("tf_csr_ops")
class AsSparse(keras.Operation):  # type: ignore[misc]
    """The step of a Functional model that makes a dense tensor sparse for a user's layer.

    It is part of the model and not of the layer, which may get dense tensors elsewhere.
    """

    __module__ = "tf_csr_ops.layers"  # Saved models then do not name this file.

    def call(self, x: Any) -> Any:
        return x if is_sparse(x) else _nonzero_elements(x)

    def compute_output_spec(self, x: keras.KerasTensor) -> keras.KerasTensor:
        keras_private.correct_implied_input(x)  # In a clone, this step meets the Input first.
        return keras.KerasTensor(x.shape, x.dtype, sparse=True)


def kept_sparse(x: Any) -> Any:
    """Puts `AsSparse` after a sparse KerasTensor, unless a loaded or cloned model has it there."""
    if not isinstance(x, keras.KerasTensor) or isinstance(keras_private.source_of(x), AsSparse):
        return x
    return AsSparse()(x) if keras_private.stands_for_sparse(x) else x


def _nonzero_elements(x: tf.Tensor) -> Any:
    if not (x.dtype.is_integer or x.dtype.is_bool):
        return CSRMatrix.from_dense(x)
    sparse = tf.sparse.from_dense(x)  # The layer chooses a floating-point dtype for these.
    sparse.set_shape(x.shape)
    return sparse


class SparseArguments:
    """Calls a layer's `call`, and keeps track of which of its arguments and results are sparse."""

    def __init__(self, layer: keras.layers.Layer) -> None:
        self._layer, self._call = layer, layer.call
        self._positional_names = [
            parameter.name
            for parameter in inspect.signature(layer.call).parameters.values()
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
        ]
        self._always_sparse: dict[Place, bool] = {}
        self._in_symbolic_call: Collection[Place] = ()
        # For each flattened result of the latest call.
        self.result_is_sparse: list[bool] = []

    @contextlib.contextmanager
    def symbolic_call(self, args: Any, kwargs: Any) -> Iterator[None]:
        """Notes the sparse KerasTensors of a call. Keras's own cast would lose that mark."""
        given = self._by_place(args, kwargs)
        self._in_symbolic_call = [
            place for place, x in given.items() if isinstance(x, keras.KerasTensor) and x.sparse
        ]
        try:
            yield
        finally:
            self._in_symbolic_call = ()

    def call(self, *args: Any, **kwargs: Any) -> Any:
        given = self._by_place(args, kwargs)
        sparse = {at: is_sparse(x) or at in self._in_symbolic_call for at, x in given.items()}
        earlier = self._always_sparse
        if keras_private.is_tracing_on_dense_stand_ins():
            sparse = {at: now or earlier.get(at, False) for at, now in sparse.items()}
        else:
            earlier.update({at: now and earlier.get(at, True) for at, now in sparse.items()})
        flat = [self._as_matrix(x) if sparse[at] else x for at, x in given.items()]
        named = keras.tree.pack_sequence_as(self._named(args, kwargs), flat)
        positional = [named.pop(name) for name in self._names(len(args))]
        results = self._call(*positional, **{name: named[name] for name in kwargs})
        self.result_is_sparse = [is_sparse(y) for y in keras.tree.flatten(results)]
        return results

    def _names(self, count: int) -> list[str]:
        """The names of the first positional arguments. Those that go to `*args` are numbered."""
        names = self._positional_names[:count]
        return names + [str(index) for index in range(len(names), count)]

    def _named(self, args: Any, kwargs: Any) -> dict[str, Any]:
        return {**dict(zip(self._names(len(args)), args, strict=True)), **kwargs}

    def _by_place(self, args: Any, kwargs: Any) -> dict[Place, Any]:
        return dict(keras.tree.flatten_with_path(self._named(args, kwargs)))

    def _as_matrix(self, x: Any) -> Any:
        x = _nonzero_elements(x) if isinstance(x, tf.Tensor) else x
        if not isinstance(x, tf.SparseTensor):
            return x
        # Keras has cast floating-point values already. A matrix cannot hold integers or bools.
        if x.dtype.is_integer:
            return integer_values.as_exact_matrix(x, self._layer)
        needs_cast = self._layer.autocast and x.dtype.is_bool
        return CSRMatrix.from_sparse_tensor(x, self._layer.compute_dtype if needs_cast else None)
