"""Finds the state that a Keras optimizer keeps for each element of one weight."""

from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tf_csr_ops.python.layers import keras_private


class PerEntry(NamedTuple):
    """A variable with an element for each stored entry, and what a new entry starts with."""

    variable: Any
    initial: Any

    def move(self, old_places: np.ndarray, new_places: np.ndarray) -> None:
        """Moves the elements at `old_places` to `new_places`, and starts all others afresh."""
        value = self.variable.value
        # Under a strategy, each replica may have accumulated gradients of its own.
        is_distributed = isinstance(value, tf.distribute.DistributedValues)
        for copy in value.values if is_distributed else [value]:
            old = copy.numpy()
            new = np.full_like(old, self.initial)
            new[new_places] = old[old_places]
            copy.assign(new)


def state_for(optimizer: Any, weight: Any) -> list[PerEntry]:
    """All that `optimizer` holds for the elements of `weight`, which is a vector."""
    if not isinstance(optimizer, keras.optimizers.Optimizer):
        raise TypeError(f"optimizer must be a Keras optimizer or None, not {optimizer!r}")
    if not optimizer.built:
        return []
    if weight.trainable and _index_of(weight, optimizer) is None:
        raise ValueError(
            f"the optimizer {optimizer.name!r} was built for other weights than {weight.path}: "
            "pass the one that trains this layer"
        )
    return [each for inner in _unwrapped(optimizer) for each in _own_state_for(inner, weight)]


def _index_of(weight: Any, optimizer: Any) -> int | None:
    weights = keras_private.weights_of(optimizer)
    return next((index for index, each in enumerate(weights) if each is weight), None)


def _unwrapped(optimizer: Any) -> list[Any]:
    """The optimizers that do the work of a LossScaleOptimizer or a MultiOptimizer."""
    if hasattr(optimizer, "inner_optimizer"):
        return _unwrapped(optimizer.inner_optimizer)
    return list(getattr(optimizer, "optimizers", [optimizer]))


def _own_state_for(optimizer: Any, weight: Any) -> list[PerEntry]:
    if (index := _index_of(weight, optimizer)) is None:
        return []
    lists = keras_private.lists_of_state(optimizer)
    listed = {id(each) for elements in lists.values() for each in elements}
    for variable in optimizer.variables:
        if variable.shape == weight.shape and id(variable) not in listed:
            raise ValueError(
                f"cannot tell whether {variable.path} belongs to {weight.path}: "
                f"{type(optimizer).__name__} must keep each kind of state in a list with an "
                "element for each weight, as Keras's optimizers do"
            )
    # Keyed by identity, so that a variable that two lists share is moved only once.
    found = {
        id(elements[index]): (name, elements[index])
        for name, elements in lists.items()
        if isinstance(elements[index], keras.Variable)
        and elements[index].shape == weight.shape
        and elements[index] is not weight
    }
    initial = _initial_values(optimizer, weight)
    return [PerEntry(variable, initial.get(name, 0)) for name, variable in found.values()]


def _initial_values(optimizer: Any, weight: Any) -> dict[str, Any]:
    """The state of a weight that starts at zero, by the name of its list. The rest is zero."""
    if type(optimizer).build.__module__.startswith("keras."):
        return {"_accumulators": getattr(optimizer, "initial_accumulator_value", 0)}
    # Only building a user's optimizer shows how it starts.
    twin = type(optimizer).from_config(optimizer.get_config() | {"learning_rate": 1.0})
    twin.build([keras.Variable(np.zeros(1), dtype=weight.dtype, name=weight.name)])
    return {
        name: element.numpy()
        for name, (element,) in keras_private.lists_of_state(twin).items()
        if isinstance(element, keras.Variable)
    }
