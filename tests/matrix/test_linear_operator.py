"""`LinearOperator`, and TensorFlow's conjugate gradient on it, against dense algebra."""

import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from matrices import Runner, assert_close, ones, random_sparse, to_matrix, widened

import tf_csr_ops as csr

SPD = {"is_self_adjoint": True, "is_positive_definite": True}


def test_it_acts_as_its_matrix(run, dtype, rng):
    batch = random_sparse(rng, (2, 4, 4), dtype)
    a, x = (
        widened(batch),
        to_matrix(random_sparse(rng, (4, 4), dtype, max_row=20), dtype).to_dense(),
    )

    def uses(m, x):
        operator = csr.LinearOperator(m)
        products = operator @ x, operator.matmul(x, adjoint=True, adjoint_arg=True), operator.H @ x
        vectors = operator.matvec(x[0]), tf.linalg.matvec(operator, x[0], adjoint_a=True)
        return *products, *vectors, operator.to_dense(), operator.trace(), operator.shape_tensor()

    adjoint, y = a.conj().swapaxes(1, 2), widened(x)
    expected = a @ y, adjoint @ y.conj().T, adjoint @ y, a @ y[0], adjoint @ y[0], a
    results = run(uses, to_matrix(batch, dtype), x)
    for result, wanted in zip(results, (*expected, a.trace(0, 1, 2), a.shape), strict=True):
        assert_close(result, wanted, dtype)


@pytest.mark.parametrize("mode", ["eager", "graph", "relaxed", "compiled"])
def test_conjugate_gradient_and_its_gradients(mode, rng, soft_placement):
    graph = sp.random_array((12, 12), density=0.2, rng=rng)
    a = sp.csr_array(sp.csgraph.laplacian(graph + graph.T) + 2 * sp.eye_array(12))
    m, b, weights = csr.CSRMatrix.from_scipy(a), rng.normal(size=(2, 12)), rng.normal(size=(2, 12))

    def solve(m, b):
        with tf.GradientTape() as tape:
            tape.watch([m.values, b])
            operator = csr.LinearOperator(m, **SPD)
            jacobi = tf.linalg.LinearOperatorDiag(1 / operator.diag_part())
            x = tf.linalg.experimental.conjugate_gradient(
                operator, b, jacobi, tol=1e-11, max_iter=30
            ).x
            loss = tf.reduce_sum(x * weights)
        return x, *tape.gradient(loss, [m, b])

    if mode == "compiled":  # XLA differentiates only a loop with a known bound, and this has none.
        x = Runner(mode)(
            lambda m, b: (
                tf.linalg.experimental.conjugate_gradient(
                    csr.LinearOperator(m, **SPD), b, tol=1e-11
                ).x
            ),
            m,
            tf.constant(b),
        )
        np.testing.assert_allclose(x, np.linalg.solve(a.toarray(), b.T).T, atol=1e-8)
        return
    x, by_m, by_b = Runner(mode)(solve, m, tf.constant(b))
    solution, adjoint = (np.linalg.solve(a.toarray(), each.T) for each in (b, weights))
    np.testing.assert_allclose(x, solution.T, atol=1e-8)
    np.testing.assert_allclose(by_b, adjoint.T, atol=1e-6)
    # The method assumes a symmetric matrix, so only the symmetric part of this gradient is defined.
    expected = -(adjoint @ solution.T + solution @ adjoint.T) * (a.toarray() != 0)
    np.testing.assert_allclose((by_m + by_m.T).to_dense(), expected, atol=1e-6)


def test_it_passes_through_a_function():
    function = tf.function(lambda operator: (operator, operator.matvec(tf.ones(3))))
    for scale in 1.0, 2.0:
        same, product = function(csr.LinearOperator(scale * csr.eye(3), **SPD))
        assert same.is_positive_definite and same.m == scale * csr.eye(3)
        assert product.numpy().tolist() == [scale] * 3
    assert function.experimental_get_tracing_count() == 1


def test_a_batch_is_indexed():
    batch = csr.LinearOperator(csr.stack([csr.eye(2), 3 * csr.eye(2)]), **SPD)
    assert batch[1].m == batch[..., -1].m == 3 * csr.eye(2) and batch[:1].is_self_adjoint


def test_bad_arguments():
    with pytest.raises(TypeError, match="must be sparse"):
        csr.LinearOperator(tf.eye(2))
    with pytest.raises(TypeError, match="is_symmetric"):
        csr.LinearOperator(csr.eye(2), is_symmetric=True)
    with pytest.raises(ValueError, match=r"square matrix, not shape \(2, 3\)"):
        csr.LinearOperator(ones(2, 3), **SPD)
