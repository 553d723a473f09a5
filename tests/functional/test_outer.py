"""`outer` and `kron`."""

import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from matrices import (
    assert_matrix,
    integer_tensor,
    random_sparse,
    stored,
    to_matrix,
    widened,
    with_integers,
)
from oracle import assert_exact

import tf_csr_ops as csr


def test_outer(run, dtype, rng):
    x, y = integer_tensor(rng, 7, dtype), integer_tensor(rng, 9, dtype)
    mask, expected = random_sparse(rng, (7, 9)), np.outer(widened(x), widened(y))

    def products(x, y, mask):
        with tf.device("CPU"):
            s, t = tf.sparse.from_dense(x), tf.sparse.from_dense(y)
        pairs = (x, y), (s, y), (x, t), (s, t)
        return [csr.outer(*pair) for pair in pairs], [csr.outer(*pair, mask=mask) for pair in pairs]

    (*dense, sparse), masked = run(products, x, y, to_matrix(mask))
    for result in dense:
        assert_exact(result, expected)
    assert_matrix(sparse, expected, expected != 0, dtype)
    for result in masked:
        assert_matrix(result, expected, stored(mask), dtype)


def test_outer_of_batches(rng):
    x, y = rng.normal(size=(2, 1, 3)), rng.normal(size=(4, 3))
    expected = x[..., :, None] * y[..., None, :]
    assert_exact(csr.outer(x, y), expected)
    assert_matrix(csr.outer(x, y, mask=csr.eye(3)), expected, np.tile(np.eye(3) > 0, (2, 4, 1, 1)))


def test_outer_of_scipy_vectors_and_of_a_very_long_one():
    long = tf.SparseTensor([[2**31 - 2]], [3.0], [2**31 - 1])
    for vector in sp.coo_array([0, 2]), sp.csr_array([0, 2]):
        product = csr.outer(vector, long)
        assert product.shape == (2, 2**31 - 1) and product.values.numpy().tolist() == [6]
        assert product.indices.numpy().tolist() == [[1, 2**31 - 2]]


def test_gradients_by_sparse_vectors(run):
    def gradients(u, v):
        with tf.GradientTape() as tape:
            tape.watch([u, v])
            product = csr.outer(tf.SparseTensor([[2], [0]], u, [3]), tf.SparseTensor([[1]], v, [2]))
        return tape.gradient(product.values, [u, v], tf.constant([1.0, 10.0]))

    by_u, by_v = run(gradients, tf.constant([2.0, 3.0]), tf.constant([5.0]))
    assert by_u.numpy().tolist() == [50, 5] and by_v.numpy().tolist() == [23]


def dense_kron(a, b):
    blocks = a[..., :, None, :, None] * b[..., None, :, None, :]
    return blocks.reshape(*blocks.shape[:-4], a.shape[-2] * b.shape[-2], a.shape[-1] * b.shape[-1])


SHAPE_PAIRS = [
    ((3, 4), (5, 2)),
    ((2, 1, 3, 3), (3, 2, 4)),
    ((2, 2), (90, 9)),
    ((2, 90, 9), (2, 2, 2)),
    ((0, 3), (2, 2)),
    ((2, 2), (3, 0)),
    ((2, 2), (0, 2, 2)),
]


def test_kron_and_its_gradients(run, dtype, rng):
    for shapes in SHAPE_PAIRS if run.mode == "eager" else SHAPE_PAIRS[:2]:
        a, b = (with_integers(rng, random_sparse(rng, shape), dtype) for shape in shapes)
        pattern = dense_kron(stored(a), stored(b))
        incoming = integer_tensor(rng, pattern.sum(), dtype)

        def product_and_gradients(m, n, incoming, shape=pattern.shape):
            with tf.GradientTape() as tape:
                tape.watch([m.values, n.values])
                product = csr.kron(m, n)
            assert run.mode == "relaxed" or product.shape == shape
            return product, tape.gradient(product.values, [m.values, n.values], incoming)

        product, gradients = run(
            product_and_gradients, to_matrix(a, dtype), to_matrix(b, dtype), incoming
        )
        assert_matrix(product, dense_kron(widened(a), widened(b)), pattern, dtype)
        for gradient, own, other, order in (gradients[0], a, b, 1), (gradients[1], b, a, -1):
            units = (own.with_values(unit).dense() for unit in np.eye(own.tall.nnz))
            slopes = (dense_kron(*(unit, widened(other))[::order])[pattern] for unit in units)
            assert_exact(gradient, [np.vdot(slope, widened(incoming)) for slope in slopes])


def test_kron_is_scipys(rng):
    a, b = (random_sparse(rng, shape, max_row=30).tall for shape in [(70, 50), (40, 60)])
    assert (csr.kron(a, b).to_scipy() != sp.kron(a, b, "csr")).nnz == 0


def test_mistakes(run):
    wide = csr.CSRMatrix.from_coo([[0, 0]], [1], [1, 2**16])
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match="4294967296"):
        run(csr.kron, wide, wide)
    with pytest.raises(TypeError, match="b must be sparse"):
        run(csr.kron, wide, tf.eye(2))
    with pytest.raises(ValueError, match="a sparse y must have rank 1"):
        run(csr.outer, tf.ones(2), wide)
    with pytest.raises(ValueError, match="x must be a vector"):
        run(csr.outer, tf.ones([]), tf.ones(2))


def test_python_numbers_may_be_complex():
    assert csr.outer([2, 1j], [1, 2]).numpy().tolist() == [[2, 4], [1j, 2j]]
