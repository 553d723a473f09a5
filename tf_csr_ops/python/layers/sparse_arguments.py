"""Gives a user's `call` a CSRMatrix for each sparse argument, whatever Keras has passed instead.

A tf.SparseTensor is simply converted. But Keras also passes dense tensors that stand in for sparse
ones, so a layer has to remember where its sparse arguments are.
"""

import contextlib
import inspect
import itertools
from collections.abc import Callable, Collection, Iterator
from typing import Any

import keras
import tensorflow as tf

from tf_csr_ops.python.layers import keras_private
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix
from tf_csr_ops.python.matrix.operands import is_sparse

# Where a tensor is among the arguments: a parameter's name, then the indices or keys within it.
Place = tuple[str | int, ...]

# Each guess is a trace of `call`. These are enough for every choice among five arguments.
_MAX_GUESSES = 31


class SparseArguments:
    """Calls a layer's `call`, and keeps track of which of its arguments and results are sparse."""

    def __init__(self, layer: keras.layers.Layer) -> None:
        self._layer, self._call = layer, layer.call
        self._positional_names = [
            parameter.name
            for parameter in inspect.signature(layer.call).parameters.values()
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
        ]
        # Whether a place was sparse in all symbolic calls, and whether it was in all calls on data.
        # A layer that is shared between a sparse and a dense input must leave the dense one alone.
        self._declared: dict[Place, bool] = {}
        self._received: dict[Place, bool] = {}
        self._in_symbolic_call: Collection[Place] = ()
        # For each flattened result of the latest trace that inferred shapes.
        self.result_is_sparse: list[bool] = []

    @contextlib.contextmanager
    def symbolic_call(self, args: Any, kwargs: Any) -> Iterator[None]:
        """Notes the sparse KerasTensors of a call. Keras's own cast would lose that mark."""
        marks = {
            place: keras_private.stands_for_sparse(x)
            for place, x in self._by_place(args, kwargs).items()
            if isinstance(x, keras.KerasTensor)
        }
        _keep_if_always_true(self._declared, marks)
        self._in_symbolic_call = [place for place, sparse in marks.items() if sparse]
        try:
            yield
        finally:
            self._in_symbolic_call = ()

    def call(self, *args: Any, **kwargs: Any) -> Any:
        given = self._by_place(args, kwargs)
        is_inferring_shapes = keras_private.is_inferring_shapes()
        sparse = {place for place, always in self._declared.items() if always}
        sparse.update(self._in_symbolic_call)
        from_shapes = is_inferring_shapes and keras_private.is_building_from_shapes()
        if from_shapes or keras_private.is_exporting():
            sparse.update(place for place, always in self._received.items() if always)
        elif not is_inferring_shapes:
            _keep_if_always_true(self._received, {at: is_sparse(x) for at, x in given.items()})

        def call_with(places: Collection[Place]) -> Any:
            flat = [self._converted(x, place in places) for place, x in given.items()]
            named = keras.tree.pack_sequence_as(self._named(args, kwargs), flat)
            positional = [named.pop(name) for name in self._names(len(args))]
            return self._call(*positional, **{name: named[name] for name in kwargs})

        if from_shapes:
            known = sparse | self._declared.keys() | self._received.keys()
            unknown = [at for at, x in given.items() if at not in known and _could_be_matrix(x)]
            results = _call_by_guessing(call_with, sparse, unknown)
        else:
            results = call_with(sparse)
        if is_inferring_shapes:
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

    def _converted(self, x: Any, stands_for_sparse: bool) -> Any:
        is_dense = isinstance(x, tf.Tensor)
        if not (stands_for_sparse if is_dense else isinstance(x, tf.SparseTensor)):
            return x
        # Keras has cast floating-point values already. A matrix cannot hold integers or bools.
        needs_cast = self._layer.autocast and (x.dtype.is_integer or x.dtype.is_bool)
        dtype = self._layer.compute_dtype if needs_cast else None
        return (
            CSRMatrix.from_dense(x, dtype) if is_dense else CSRMatrix.from_sparse_tensor(x, dtype)
        )


def _keep_if_always_true(record: dict[Place, bool], latest: dict[Place, bool]) -> None:
    for place, sparse in latest.items():
        record[place] = sparse and record.get(place, True)


def _could_be_matrix(x: Any) -> bool:
    return isinstance(x, tf.Tensor) and (x.shape.rank or 0) >= 2


def _call_by_guessing(
    call_with: Callable[[Collection[Place]], Any], sparse: set[Place], unknown: list[Place]
) -> Any:
    """Makes as few of the `unknown` places sparse as it takes for the call to succeed.

    The file of a subclassed model has only the shapes of its inputs, so a layer that has just been
    loaded cannot know more. The trace only creates weights, so a wrong guess changes no result.
    """
    try:
        return call_with(sparse)
    except Exception:
        counts = range(1, len(unknown) + 1)
        guesses = (guess for count in counts for guess in itertools.combinations(unknown, count))
        for guess in itertools.islice(guesses, _MAX_GUESSES):
            with contextlib.suppress(Exception):
                return call_with(sparse.union(guess))
        raise
