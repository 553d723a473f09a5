"""How a rule gets its arguments from TensorFlow, and hands its gradients back."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_csr_ops.python.runtime import tf_private
from tf_csr_ops.python.runtime.ops import Arrays, Pattern

# By the index of the input. Those that are missing have none.
Gradients = dict[int, tf.Tensor | None]
VALUES, SECOND_VALUES = 2, 6  # Among the inputs of an op that starts with one or two matrices.


def is_needed(op: Any, index: int) -> bool:
    """A tape says which inputs it can do without. A graph prunes them later."""
    return index not in tf_private.skipped_inputs(op)


def matrix_input(op: Any, start: int = 0) -> Arrays:
    return Arrays(*op.inputs[start : start + 4])


def last_pattern(op: Any) -> Pattern:
    return Pattern(*op.inputs[-3:])


def register(name: str, rule: Callable[..., Gradients]) -> None:
    def gradient(op: Any, *grads: tf.Tensor) -> list[tf.Tensor | None]:
        # The gradient of tf.gather comes as IndexedSlices.
        gradients = rule(op, *(g if g is None else tf.convert_to_tensor(g) for g in grads))
        return [gradients.get(index) for index in range(len(op.inputs))]

    tf.RegisterGradient(name)(gradient)


def of_tensor_op(name: str) -> Callable[[Callable[[Any, tf.Tensor], Gradients]], None]:
    return lambda rule: register(name, rule)


def of_matrix_op(name: str) -> Callable[[Callable[[Any, Arrays], Gradients]], None]:
    """The rule gets the incoming gradient as a matrix on the result's pattern."""

    def decorate(rule: Callable[[Any, Arrays], Gradients]) -> None:
        def on_outputs(op: Any, *grads: tf.Tensor) -> Gradients:
            if len(grads) == 1:  # As ops._matrix_op records it.
                return rule(op, last_pattern(op).with_values(grads[0]))
            return rule(op, Arrays(*op.outputs).pattern.with_values(grads[VALUES]))

        register(name, on_outputs)

    return decorate
