"""Gradients whose right values are known by hand."""

import numpy as np
import pytest
import tensorflow as tf
from gradient_cases import CASES, TAPE_PLACES, gradient

import tf_csr_ops as csr
from tf_csr_ops import CSRMatrix

pytestmark = pytest.mark.parametrize("tape_place", TAPE_PLACES)


def diag(values):
    return csr.eye(2).with_values(values)


@pytest.mark.parametrize("name", CASES)
def test_worked_cases(name, tape_place):
    case = CASES[name]

    def loss(values):
        return case.loss(values, CSRMatrix.from_coo, csr.matmul, CSRMatrix.sum)

    assert (
        gradient(loss, tf.constant(case.values, tf.float32), tape_place).tolist() == case.expected
    )


def test_a_galerkin_product(tape_place):
    a = CSRMatrix.from_dense([[2, -1, 0], [-1, 2, -1], [0, -1, 2]])
    values = tf.constant([1, 0.5, 0.5, 1])

    def loss(values):
        p = CSRMatrix.from_coo([[0, 0], [1, 0], [1, 1], [2, 1]], values, [3, 2])
        return tf.reduce_sum((p.T @ a @ p).values ** 2)

    def gradient_sum(values):
        with tf.GradientTape() as tape:
            tape.watch(values)
            result = loss(values)
        return tf.reduce_sum(tape.gradient(result, values))

    def forward(values):
        with tf.autodiff.ForwardAccumulator(values, tf.ones(4)) as accumulator:
            result = (tf.function(loss) if tape_place == "outside" else loss)(values)
        return accumulator.jvp(result)

    assert loss(values) == 5
    assert gradient(loss, values, tape_place).tolist() == [10, 0, 0, 10]
    assert gradient(gradient_sum, values, tape_place).tolist() == [28, 4, 4, 28]
    assert (tf.function(forward) if tape_place == "inside" else forward)(values) == 20


def test_a_matrix_carried_through_a_loop(tape_place, soft_placement):
    def loss(values):
        a = diag(values)
        _, power = tf.while_loop(
            lambda i, _: i < 2, lambda i, m: (i + 1, m @ a), (tf.constant(0), a)
        )
        return power.sum()

    assert gradient(loss, tf.constant([1.0, 2.0]), tape_place).tolist() == [3, 12]


def test_a_scaled_matrix(tape_place):
    result = gradient(lambda v: (3 * diag(v)).sum(), tf.constant([1.0, 2.0]), tape_place)
    assert result.tolist() == [3, 3]


def test_a_matrix_watched_as_a_whole(tape_place):
    def loss(a):
        return (a @ a).sum()

    def by_matrix(a):
        with tf.GradientTape() as tape:
            tape.watch(a)
            result = (tf.function(loss) if tape_place == "outside" else loss)(a)
        return tape.gradient(result, a)

    result = (tf.function(by_matrix) if tape_place == "inside" else by_matrix)(diag([1, 2]))
    assert isinstance(result, CSRMatrix) and result.nnz == 2
    np.testing.assert_array_equal(result.to_dense(), np.diag([2, 4]))


def test_through_cond(tape_place, soft_placement):
    def loss(values):
        a = diag(values)
        return tf.cond(values[0] > 0, lambda: a @ a, lambda: a + a).sum()

    assert gradient(loss, tf.constant([1.0, 2.0]), tape_place).tolist() == [2, 4]
    assert gradient(loss, tf.constant([-1.0, 2.0]), tape_place).tolist() == [2, 2]
