"""`count`, `mean`, `max`, `min` and `softmax`."""

import numpy as np
import pytest
import scipy.special
import tensorflow as tf
from matrices import (
    DTYPES,
    Runner,
    assert_close,
    assert_matrix,
    random_sparse,
    stored,
    to_matrix,
    widened,
    with_integers,
)
from oracle import Batch, random_batch

from tf_csr_ops import CSRMatrix

AXES = [None, -1, -2, 0, (0, 2), (1, 2), ()]
real_dtypes = pytest.mark.parametrize("dtype", DTYPES[:4], ids=lambda dtype: dtype.name)


@pytest.fixture(params=["eager", "graph", "relaxed", "compiled"])
def run(request):
    return Runner(request.param)


def over_axes(run, m, name, **options):
    """The method's result for each of AXES, with `keepdims` for every other one."""
    cases = [{"axis": axis, "keepdims": bool(i % 2)} for i, axis in enumerate(AXES)]
    return zip(
        cases,
        run(lambda m: [getattr(m, name)(**case, **options) for case in cases], m),
        strict=True,
    )


def test_count_and_mean(run, dtype, rng):
    batch = with_integers(rng, random_sparse(rng, (2, 5, 6)), dtype)
    m, dense, pattern = to_matrix(batch, dtype), widened(batch), stored(batch)
    for case, counts in over_axes(run, m, "count"):
        np.testing.assert_array_equal(counts, pattern.sum(**case), strict=True)
    for case, means in over_axes(run, m, "mean"):
        assert means.dtype == dtype
        assert_close(means, dense.mean(**case), dtype)
    for case, means in over_axes(run, m, "mean", explicit=True):
        assert_close(means, dense.sum(**case) / np.maximum(pattern.sum(**case), 1), dtype)


@real_dtypes
@pytest.mark.parametrize("name", ["max", "min"])
def test_extremes(run, dtype, name, rng):
    batch = random_sparse(rng, (2, 9, 3), dtype, max_row=7)
    m, dense, pattern = to_matrix(batch, dtype), widened(batch), stored(batch)
    assert pattern.all(-1).any() and not pattern.any(-1).all()
    for case, best in over_axes(run, m, name):
        assert best.dtype == dtype
        np.testing.assert_array_equal(widened(best), getattr(dense, name)(**case))
    for case, best in over_axes(run, m, name, explicit=True):
        expected = getattr(dense, name)(**case, where=pattern, initial=-9 if name == "max" else 9)
        np.testing.assert_array_equal(widened(best), expected * pattern.any(**case))


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_extremes_of_long_rows_agree_with_scipy(rng, axis):
    batch = random_batch(rng, (4, 50_000), [40_000, 0, 33, 200_000])
    batch = batch.with_values(-abs(batch.tall.data))
    for explicit in False, True:
        expected = batch.tall.max(axis, explicit=explicit)
        actual = to_matrix(batch).max(axis, explicit=explicit)
        np.testing.assert_array_equal(actual, expected if axis is None else expected.toarray())


def test_the_gradient_goes_to_the_first_winner(run):
    rows = [[2, 5, 5], [np.nan, 9, np.nan], [-np.inf] * 3, [-1, -2], [0, -1]]
    cols = [col for row in rows for col in range(len(row))]
    m = CSRMatrix.from_csr([0, 3, 6, 9, 11, 13], cols, np.concatenate(rows), [5, 3])

    def largest(m):
        with tf.GradientTape() as tape:
            tape.watch(m.values)
            best = m.max(-1)
        return best, tape.gradient(best, m.values)

    best, gradient = run(largest, m)
    np.testing.assert_array_equal(best, [5, np.nan, -np.inf, 0, 0])
    np.testing.assert_array_equal(gradient, [0, 1, 0, 1, 0, 0, 1, 0, 0, 0, 0, 1, 0])


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (2, 2)], ids=str)
def test_no_entries_give_zero(shape):
    m = CSRMatrix.from_dense(np.zeros(shape))
    assert m.softmax().nnz == 0
    for method in m.count, m.mean, m.max, m.min:
        assert method() == 0
        np.testing.assert_array_equal(method(-1), np.zeros(shape[0]))


@real_dtypes
def test_softmax_and_its_gradient(run, dtype, rng):
    batch = random_sparse(rng, (2, 5, 6), dtype)
    pattern, incoming = stored(batch), rng.integers(-2, 3, batch.shape)

    def softmaxes(m):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(m)
            results = [m.softmax(axis) for axis in AXES[:5]]
        grad = tf.constant(incoming[pattern].astype(dtype.as_numpy_dtype))
        return [(each, tape.gradient(each.values, m, grad)) for each in results]

    for axis, (shares, gradient) in zip(
        AXES, run(softmaxes, to_matrix(batch, dtype)), strict=False
    ):
        expected = pattern * scipy.special.softmax(np.where(pattern, widened(batch), -1e9), axis)
        assert_matrix(shares, expected, pattern, dtype)
        means = (expected * incoming).sum(axis, keepdims=True)
        assert_matrix(gradient, expected * (incoming - means), pattern, dtype)


@pytest.mark.parametrize("axis", [0, 1, (0, 1)], ids=str)
def test_softmax_down_the_widest_matrix(run, rng, axis):
    narrow = random_sparse(rng, (2, 5, 6), tf.float64)
    pattern = stored(narrow)
    indices = np.argwhere(pattern) * [1, 1, 2**28]
    wide = CSRMatrix.from_coo(indices, narrow.dense()[pattern], [2, 5, 2**31 - 1])

    def with_gradient(m):
        with tf.GradientTape() as tape:
            tape.watch(m)
            shares = m.softmax(axis).values
        return shares, tape.gradient(shares, m, shares).values

    shares = pattern * scipy.special.softmax(np.where(pattern, narrow.dense(), -1e9), axis)
    gradient = shares * (shares - (shares**2).sum(axis, keepdims=True))
    for actual, expected in zip(run(with_gradient, wide), (shares, gradient), strict=True):
        assert_close(actual, expected[pattern])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_softmax_is_accurate_over_the_whole_range(dtype):
    lowest = np.log(np.finfo(dtype).tiny) + 1
    scores = np.column_stack([np.zeros(20_001), np.linspace(lowest, 0, 20_001)]).astype(dtype)
    m = CSRMatrix.from_dense(np.ones_like(scores)).with_values(scores.ravel())
    expected = scipy.special.softmax(scores.astype(np.longdouble), -1)
    np.testing.assert_allclose(m.softmax().to_dense(), expected, rtol=4 * np.finfo(dtype).eps)


def test_softmax_is_stable():
    rows = [[3e38, 3e38], [-3e38, 3e38], [-np.inf, -np.inf], [-np.inf, -1e9], [np.nan, 1]]
    expected = [[0.5, 0.5], [0, 1], [0, 0], [0, 1], [np.nan, np.nan]]
    shares = CSRMatrix.from_dense(np.float32(rows)).softmax()
    np.testing.assert_array_equal(shares.to_dense(), expected)


def test_16_bit_values_are_summed_in_float32():
    m = to_matrix(Batch.of(np.full((1, 2**17), 4.0)), tf.float16)
    assert m.mean() == 4 and m.count() == 2**17
    np.testing.assert_array_equal(m.softmax().values, np.full(2**17, 2.0**-17))


def test_the_usual_calls_need_no_rank():
    def reductions(m):
        return m.softmax().values, m.max(), m.mean(), m.count()

    traced = tf.function(reductions, [CSRMatrix.Spec(None)])
    results = traced(CSRMatrix.from_dense([[3, 3], [0, 2]]))
    assert [x.numpy().tolist() for x in results] == [[0.5, 0.5, 1], 3, 2, 3]


def test_mistakes():
    m = CSRMatrix.from_dense([[1j]])
    for method in m.max, m.min, m.softmax:
        with pytest.raises(TypeError, match="needs a real dtype, not complex"):
            method()
    with pytest.raises(ValueError, match="axis 2 is repeated, or outside"):
        m.mean(2)
    with pytest.raises(TypeError, match="explicit must be True or False"):
        m.mean(explicit="yes")
