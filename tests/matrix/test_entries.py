"""Elementwise arithmetic, and keeping some of the entries, against SciPy."""

import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from matrices import (
    assert_close,
    assert_matrix,
    from_matrix,
    ones,
    random_sparse,
    stored,
    to_matrix,
    widened,
)
from oracle import assert_exact, random_batch

import tf_csr_ops as csr
from tf_csr_ops import CSRMatrix

Invalid = tf.errors.InvalidArgumentError


@pytest.mark.parametrize("batches", [((), ()), ((3,), ()), ((2, 1), (3,)), ((0,), (1,))], ids=str)
def test_the_elementwise_product_is_on_the_intersection(run, dtype, rng, batches):
    a, b = (random_sparse(rng, (*batch, 6, 7), dtype, max_row=8) for batch in batches)
    a.tall.data[::4] = 0
    for other in b, a:
        result = run(lambda m, n: m * n, to_matrix(a, dtype), to_matrix(other, dtype))
        assert_matrix(result, widened(a) * widened(other), stored(a) & stored(other), dtype)


@pytest.mark.parametrize("seed", range(4))
def test_large_matrices_with_hubs_and_empty_rows(seed):
    rng = np.random.default_rng(seed)
    sizes = [(n / np.arange(1, 20_001)).astype(int) for n in (60_000, 9_000 * seed)]
    a, b = (random_batch(rng, (20_000, 50_000), each, np.float64).tall for each in sizes)
    m, n = map(CSRMatrix.from_scipy, (a, b))
    pairs = (m * n, a * b), (n * m, a * b), (m + n, a + b), (n - m, b - a)
    for result, expected in (
        *pairs,
        (csr.triu(m, 9), sp.triu(a, 9)),
        (m.filter(a.data > 0), a * (a > 0)),
    ):
        assert result.nnz == expected.nnz and (from_matrix(result).tall != expected).nnz == 0
    assert_close(m.sum(0), a.sum(0))


def test_what_is_not_stored_ignores_nan_and_other_formats_are_taken():
    m = CSRMatrix.from_dense([[np.nan, np.inf, 2]])
    other = sp.csr_array([[0.0, 0, 4]])
    for result in (
        m * other,
        m * tf.sparse.from_dense([[0.0, 0, 4]]),
        tf.multiply(m, 1 * CSRMatrix.from_scipy(other, tf.float32)),
    ):
        assert_exact(result.to_dense(), [[0, 0, 8]])


@pytest.mark.usefixtures("soft_placement")  # tf.pow has no complex kernel for the GPU.
def test_functions_of_the_values(run, dtype, rng):
    batch = random_sparse(rng, (2, 4, 5), dtype)
    dense, pattern = widened(batch), stored(batch)
    results = run(
        lambda m: (abs(m), m.conj(), m**2, m**3, m.map_values(tf.exp)), to_matrix(batch, dtype)
    )
    expected = abs(dense), dense.conj(), dense**2, dense**3, np.exp(dense)
    dtypes = dtype.real_dtype, *[dtype] * 4
    for result, values, own_dtype in zip(results, expected, dtypes, strict=True):
        assert_matrix(result, values, pattern, own_dtype)


@pytest.mark.parametrize("exponent", [0.5, -0.5, -1, 1.5, np.float64(2), np.int64(-2)])
def test_powers_are_scipys(exponent):
    s = sp.csr_array([[4.0, 0], [0, 9]])
    for given in exponent, tf.constant(float(exponent), tf.float64):
        assert_close((CSRMatrix.from_scipy(s) ** given).values, (s**exponent).data)


def test_filter(run, dtype, rng):
    batch = random_sparse(rng, (3, 9, 30), dtype, max_row=25)
    for share in 0, 0.5, 0.97, 1:
        keep = rng.random(batch.tall.nnz) < share
        result = run(CSRMatrix.filter, to_matrix(batch, dtype), tf.constant(keep))
        assert_matrix(result, widened(batch), batch.with_values(1.0 * keep).dense() > 0, dtype)
    assert ones(0, 3).filter([]).shape == [0, 3]


def test_top_k(run, rng):
    batch = random_sparse(rng, (2, 8, 9), max_row=9)
    ranks = np.where(stored(batch), -batch.dense(), np.inf).argsort(-1).argsort(-1)
    for k in 0, 2, 99:
        result = run(CSRMatrix.top_k, to_matrix(batch), tf.constant(k))
        assert_matrix(result, batch.dense(), stored(batch) & (ranks < k))


@pytest.mark.parametrize("shape", [(5, 8), (2, 8, 5), (0, 3), (2, 3, 0)], ids=str)
def test_triangles_and_diagonals(run, dtype, rng, shape):
    batch = random_sparse(rng, shape, dtype, max_row=9)
    dense, pattern, m = widened(batch), stored(batch), to_matrix(batch, dtype)

    def parts(m, k):
        return csr.triu(m, k), csr.tril(m, k), m.diagonal(k)

    for k in range(-9, 10) if run.mode == "eager" else [-2, 20]:
        upper, lower, diagonal = run(parts, m, k if run.mode == "eager" else tf.constant(k))
        assert_matrix(upper, dense, np.triu(pattern, k), dtype)
        assert_matrix(lower, dense, np.tril(pattern, k), dtype)
        assert_exact(diagonal, dense.diagonal(k, -2, -1))
    assert csr.tril(m, 10**30) == m


def test_a_long_column_keeps_its_precision():
    """Added one by one in float32, a million tenths would be off by one percent."""
    column = CSRMatrix.from_dense(tf.fill([10**6, 2], 0.1))
    np.testing.assert_allclose(column.sum(0), [1e5, 1e5], rtol=1e-6)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda m: m * m.T, ValueError, r"multiply shapes \(2, 3\) and \(3, 2\)"),
        (lambda m: m * m.astype(tf.float64), TypeError, "one dtype"),
        (lambda m: m / m, TypeError, "cannot divide by a CSRMatrix"),
        (lambda m: m**0, ValueError, "would be dense"),
        (lambda m: m ** [1, 2, 3], ValueError, r"scalar, not of shape \(3,\)"),
        (lambda m: m**m, TypeError, "not a sparse matrix"),
        (lambda m: m.map_values(tf.reduce_sum), ValueError, "do not fit"),
        (lambda m: m.filter([True]), ValueError, r"shape \(1,\).*\(6,\)"),
        (lambda m: m.filter([0, 1, 0, 1, 0, 1]), TypeError, "must be bools"),
        (lambda m: m.filter(lambda v: v > 0), TypeError, "must be bools"),
        (
            lambda m: tf.function(CSRMatrix.filter)(m, tf.constant([True])),
            Invalid,
            "1 flags.* 6 entries",
        ),
        (lambda m: m.top_k(-1), ValueError, "negative"),
        (lambda m: m.top_k(None), TypeError, "not None"),
        (lambda m: m.astype(complex).top_k(1), TypeError, "real dtype"),
        (lambda m: csr.triu(m.to_dense()), TypeError, "must be sparse"),
        (lambda m: csr.tril(m, 0.5), TypeError, "one integer"),
        (lambda m: m.diagonal(True), TypeError, "not a bool"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call(ones(2, 3))
