"""Small gradients that stock TensorFlow gets wrong or refuses.

They are tested both through CSRMatrix and through TensorFlow's own op.
"""

from dataclasses import dataclass

import tensorflow as tf


@dataclass
class Case:
    """The gradient of sum(A @ B) by `values`, where A holds `scale * values`. B defaults to A."""

    shape: list
    indices: list
    values: list
    expected: list
    b: tuple | None = None
    scale: float = 1

    def loss(self, values, make, multiply, total):
        a = make(self.indices, self.scale * values, self.shape)
        if self.b is None:
            return total(multiply(a, a))
        indices, b_values, shape = self.b
        return total(multiply(a, make(indices, tf.constant(b_values, values.dtype), shape)))


_DIAGONAL = [[0, 0], [1, 1]]
_CORNER = ([[1, 1]], [3], [2, 2])
CASES = {
    "an_entry_that_meets_none": Case([2, 2], _DIAGONAL, [1, 1], [0, 6], _CORNER, scale=2),
    "a_broadcast_operand": Case(
        [1, 1, 1], [[0, 0, 0]], [1], [5], ([[0, 0, 0], [1, 0, 0]], [2, 3], [2, 1, 1])
    ),
    "used_twice": Case([2, 2], [[0, 0], [0, 1], [1, 0], [1, 1]], [1, 2, 3, 4], [7, 11, 9, 13]),
    "a_diagonal": Case([2, 2], _DIAGONAL, [1, 2], [2, 4]),
    "a_path": Case([3, 3], [[0, 1], [1, 2]], [2, 3], [3, 2]),
    "an_empty_product": Case([2, 2], [[0, 0]], [1], [0], _CORNER),
}


def gradient(loss, values, tape_place):
    """The gradient of a loss. The tape is "eager", or "inside" or "outside" a tf.function."""
    inner = tf.function(loss, autograph=False) if tape_place == "outside" else loss

    def differentiate(values):
        with tf.GradientTape() as tape:
            tape.watch(values)
            result = inner(values)
        return tape.gradient(result, values)

    outer = tf.function(differentiate, autograph=False) if tape_place == "inside" else differentiate
    return outer(values).numpy()


TAPE_PLACES = ["eager", "inside", "outside"]
