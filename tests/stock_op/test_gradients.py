"""Gradients of TensorFlow's own op, between its own conversions."""

import numpy as np
import pytest
import tensorflow as tf
from gradient_cases import CASES, TAPE_PLACES, gradient
from matrices import apply_flags, dense_product
from oracle import FLAG_PAIRS, Batch, random_batch, random_operands, random_values
from variants import Op, coo_indices, from_variant, to_variant


def make(indices, values, shape):
    with tf.device("CPU"):  # The GPU's conversion expects sorted rows.
        return tf.raw_ops.SparseTensorToCSRSparseMatrix(
            indices=np.array(indices, np.int64),
            values=values,
            dense_shape=np.array(shape, np.int64),
        )


def to_coo(variant, dtype):
    return tf.raw_ops.CSRSparseMatrixToSparseTensor(sparse_matrix=variant, type=dtype)


@pytest.mark.parametrize("tape_place", TAPE_PLACES)
@pytest.mark.parametrize("name", CASES)
def test_worked_cases(device, name, tape_place):
    case = CASES[name]

    def loss(values):
        return case.loss(
            values,
            make,
            Op(device).on_variants,
            lambda product: tf.reduce_sum(to_coo(product, tf.float32).values),
        )

    assert (
        gradient(loss, tf.constant(case.values, tf.float32), tape_place).tolist() == case.expected
    )


@pytest.mark.parametrize("flags", FLAG_PAIRS, ids=str)
def test_flags_broadcasting_and_stored_order(multiply, dtype, flags):
    rng = np.random.default_rng(0)
    for batches in [((), ()), ((3,), ()), ((1,), (3,))]:
        a, b = random_operands(rng, *batches, flags, dtype, canonical=False, max_size=9)
        weights = random_values(rng, dense_product(a.dense(), b.dense(), flags).shape, dtype)

        def gradients(a=a, b=b, weights=weights):
            values = [tf.constant(m.tall.data) for m in (a, b)]
            with tf.GradientTape() as tape:
                tape.watch(values)
                operands = map(make, map(coo_indices, (a, b)), values, (a.shape, b.shape))
                product = to_coo(multiply.on_variants(*operands, dtype, **flags), dtype)
            return tape.gradient(product.values, values, tf.gather_nd(weights, product.indices))

        left, right = (apply_flags(m.dense(), name, flags) for name, m in (("a", a), ("b", b)))
        expected = weights @ right.conj().swapaxes(-1, -2), left.conj().swapaxes(-1, -2) @ weights
        for name, m, dense, result in zip(
            "ab", (a, b), expected, multiply.run(gradients), strict=True
        ):
            dense = apply_flags(dense, name, flags)
            dense = dense if dense.shape == m.shape else dense.sum(0).reshape(m.shape)
            np.testing.assert_allclose(result, dense[tuple(coo_indices(m).T)], atol=1e-4)


@pytest.mark.parametrize("tape_place", TAPE_PLACES)
def test_an_unsorted_operand_used_three_times_to_second_order(device, tape_place):
    rng = np.random.default_rng(1)
    a = random_batch(rng, (5, 5), 4, np.float64, canonical=False)
    indices, multiply = coo_indices(a), Op(device).on_variants

    def sparse_loss(values):
        m = make(indices, values, a.shape)
        return tf.reduce_sum(
            to_coo(multiply(multiply(m, m, tf.float64), m, tf.float64), tf.float64).values ** 2
        )

    def dense_loss(values):
        m = tf.scatter_nd(indices, values, a.shape)
        return tf.reduce_sum((m @ m @ m) ** 2)

    def gradient_norm(loss):
        def norm(values):
            with tf.GradientTape() as tape:
                tape.watch(values)
                result = loss(values)
            return tf.reduce_sum(
                tape.gradient(result, values) ** 2 * tf.range(20.0, dtype=tf.float64)
            )

        return norm

    values = tf.constant(a.tall.data)
    for wrap in (lambda loss: loss), gradient_norm:
        expected = gradient(wrap(dense_loss), values, "eager")
        np.testing.assert_allclose(gradient(wrap(sparse_loss), values, tape_place), expected)


def test_an_incoming_gradient_of_another_pattern(multiply):
    a = Batch.of(np.array([[1.0, 2.0], [0, 0]]))
    incoming = Batch.from_csr((2, 2), [0, 2, 3], [1, 1, 0], np.array([1.0, 2.0, 5.0]))

    def by_a():
        variant = to_variant(a)
        with tf.GradientTape() as tape:
            tape.watch(variant)
            product = multiply.on_variants(variant, to_variant(Batch.of(np.eye(2))), tf.float64)
        return tape.gradient(product, variant, to_variant(incoming))

    result = from_variant(multiply.run(by_a), tf.float64).tall
    assert (result.indices.tolist(), result.data.tolist()) == ([0, 1], [0, 3])


@pytest.mark.parametrize("tape_place", TAPE_PLACES)
def test_between_the_dense_conversions(device, tape_place, soft_placement):
    def loss(x):
        with tf.device(device):
            m = tf.raw_ops.DenseToCSRSparseMatrix(
                dense_input=x, indices=np.argwhere(np.ones((2, 2)))
            )
            product = Op(device).on_variants(m, m)
            return tf.reduce_sum(
                tf.raw_ops.CSRSparseMatrixToDense(sparse_input=product, type=tf.float32)
            )

    result = gradient(loss, tf.constant([[1.0, 2.0], [3.0, 4.0]]), tape_place)
    assert result.tolist() == [[7, 11], [9, 13]]


def test_add_n_and_zeros_like(multiply, dtype):
    rng = np.random.default_rng(2)
    a, b = (random_batch(rng, (2, 4, 5), 3, dtype, canonical=False) for _ in "ab")
    empty = Batch.of(np.zeros(a.shape, dtype))

    def compute():
        x, y = to_variant(a), to_variant(b)
        with tf.device(multiply.device):
            same_pattern = tf.add_n([x, to_variant(a.with_values(b.tall.data)), to_variant(empty)])
            return same_pattern, tf.raw_ops.ZerosLike(x=x), tf.add_n([x, y])

    same_pattern, zeros, union = (from_variant(v, dtype) for v in multiply.run(compute))
    for result, values in (same_pattern, a.tall.data + b.tall.data), (zeros, 0 * a.tall.data):
        np.testing.assert_array_equal(result.tall.indices, a.tall.indices)
        np.testing.assert_array_equal(result.tall.data, values)
    np.testing.assert_allclose(union.dense(), a.dense() + b.dense(), atol=1e-6)


def test_add_n_refuses_unequal_shapes_and_dtypes(device):
    a, wider, double = (
        to_variant(Batch.of(x)) for x in (np.eye(2, dtype="f"), np.eye(3, dtype="f"), np.eye(2))
    )
    with tf.device(device):
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"add shapes \[2,2\] and \[3,3\]"):
            tf.add_n([a, wider])
        with pytest.raises(tf.errors.InvalidArgumentError, match="float32 and float64"):
            tf.add_n([a, double])
