"""What Keras knows about sparse inputs and optimizers, but offers no public way to ask."""

import inspect
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import Any, TypeVar

import keras
import tensorflow as tf

from tf_csr_ops.python.matrix.operands import is_sparse

_Method = TypeVar("_Method")


def _running(*names: str) -> Iterator[FrameType]:
    """The calls in progress of Keras's functions with these names, from the innermost outward."""
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code.co_name in names and frame.f_globals["__name__"].startswith("keras."):
            yield frame


def is_tracing_on_dense_stand_ins() -> bool:
    """Whether Keras is tracing a model with a dense tensor in place of each sparse input.

    It does so in `model.export`, to load a subclassed model, and to start `fit` under a strategy.
    """
    names = "write_out", "build_from_config", "_symbolic_build"
    return not tf.executing_eagerly() and any(_running(*names))


def half_built_models_being_loaded() -> list[keras.Model]:
    """The models that are getting their weights from a file although Keras failed to build them."""
    owners = (frame.f_locals["saveable"] for frame in _running("_load_state"))
    return [
        model
        for model in owners
        if isinstance(model, keras.Model)
        and not isinstance(model, keras.Function | keras.Sequential)
        and type(model).build_from_config is keras.Model.build_from_config
        # Keras marks the model as built in any case. Only a `build` that has ended locks it.
        and model.built
        and not (model._tracker.locked or model._called)
    ]


def source_of(x: keras.KerasTensor) -> Any:
    """The layer or operation that gave `x`, if there is one."""
    return x._keras_history.operation if hasattr(x, "_keras_history") else None


def stands_for_sparse(x: keras.KerasTensor) -> bool:
    """Like `x.sparse`, which Keras forgets for the results of a model inside another."""
    if x.sparse or not hasattr(x, "_keras_history"):
        return bool(x.sparse)
    source, _, index = x._keras_history
    outputs = getattr(source, "outputs", None) if isinstance(source, keras.Model) else None
    return bool(outputs and stands_for_sparse(outputs[index]))


def correct_implied_input(x: keras.KerasTensor) -> Any:
    """Marks `x` as sparse if Keras has just made it up as a dense Input, for sparse data.

    The model would otherwise make each tf.SparseTensor dense. Returns that data, or else None.
    """
    for made, data in () if x.sparse else _implied_inputs():
        if made is x and (is_sparse(data) or getattr(data, "sparse", False)):
            x._keras_history.operation.sparse = x._sparse = True
            return data
    return None


def _implied_inputs() -> Iterator[tuple[keras.KerasTensor, Any]]:
    """The Inputs that Keras has made for models under construction, and what each stands for."""
    # A Sequential model that has no Input makes one at its first call.
    for frame in _running("_build_from_call_spec"):
        model, data = frame.f_locals["self"], frame.f_locals["call_spec"].first_arg
        if isinstance(model, keras.Sequential):
            first = model._layers[0]
            if isinstance(first, keras.layers.InputLayer):
                yield first.output, data
    # `clone_model` copies the shape and the dtype of each Input, unless it is given new ones.
    for frame in _running("_clone_functional_model", "_clone_sequential_model"):
        local, caller = frame.f_locals, frame.f_back
        made = local.get("inputs", local["input_tensors"])
        if made is not None and caller and caller.f_locals.get("input_tensors") is None:
            model = local["model"]
            originals = (
                model.input if isinstance(model, keras.Function) else model._layers[0].output
            )
            yield from zip(*map(keras.tree.flatten, (made, originals)), strict=True)


def all_layers(model: keras.Model) -> list[Any]:
    """The model itself, its layers, their layers and so on."""
    return list(model._flatten_layers())


def is_default(method: Any) -> bool:
    """Whether a layer has left this method as Keras defines it."""
    return bool(getattr(method, "_is_default", False))


def as_default(method: _Method) -> _Method:
    """Makes Keras treat a method as if it had not been overridden."""
    method._is_default = True  # type: ignore[attr-defined]
    return method


def weights_of(optimizer: Any) -> list[Any]:
    """The weights that an optimizer was built for, in the order of its lists of state."""
    return list(optimizer._trainable_variables)


def lists_of_state(optimizer: Any) -> dict[str, list[Any]]:
    """The attributes of an optimizer that have an element for each of its weights, by name."""
    count = len(weights_of(optimizer))
    return {
        name: list(value)
        for name, value in vars(optimizer).items()
        if isinstance(value, list | tuple)
        and len(value) == count
        and name not in ("_variables", "_trainable_variables")
    }
