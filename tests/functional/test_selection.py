"""`top_k`, `threshold` and `exclude`."""

import numpy as np
import pytest
import tensorflow as tf
from matrices import (
    DTYPES,
    assert_close,
    from_matrix,
    integer_tensor,
    random_sparse,
    stored,
    to_matrix,
    with_integers,
)
from oracle import FLAG_PAIRS, Batch, random_batch, random_operands
from row_kinds import ROW_KINDS

import tf_csr_ops as csr

Invalid = tf.errors.InvalidArgumentError
LIMITS = [
    {"top_k": 1},
    {"top_k": 5},
    {"top_k": 0},
    {"threshold": 0},
    {"threshold": 1.5},
    {"threshold": -2},
    {"top_k": 3, "threshold": 1},
    {"top_k": 3, "threshold": -1},
]


@pytest.fixture(params=DTYPES[:4], ids=lambda dtype: dtype.name)
def dtype(request):
    return request.param


def assert_selected(selected, whole, top_k=np.inf, threshold=None):
    """`whole` is the plain product, which other tests compare with SciPy's."""
    tall = from_matrix(whole).tall
    rows = np.repeat(np.arange(tall.shape[0]), np.diff(tall.indptr))
    is_nan = np.isnan(tall.data)
    order = np.lexsort((np.where(is_nan, 0, -tall.data), ~is_nan, rows))  # Stable, for the ties.
    kept = np.argsort(order) - tall.indptr[rows] < top_k
    if threshold is not None:
        kept &= is_nan | (tall.data > threshold)
    assert (selected.shape, selected.dtype) == (whole.shape, whole.dtype)
    actual = from_matrix(selected).tall
    np.testing.assert_array_equal(actual.indptr, np.append(0, np.cumsum(kept))[tall.indptr])
    np.testing.assert_array_equal(actual.indices, tall.indices[kept])
    np.testing.assert_array_equal(actual.data, tall.data[kept])


@pytest.mark.parametrize("masked", [False, True], ids=["whole", "masked"])
def test_with_flags_batches_and_many_ties(run, dtype, masked, rng):
    for index, limits in enumerate(LIMITS if run.mode == "eager" else LIMITS[1::3]):
        flags, batches = FLAG_PAIRS[index], [((), ()), ((2, 1), (3,)), ((0,), ())][index % 3]
        operands = random_operands(rng, *batches, flags, np.float32)
        a, b = (to_matrix(with_integers(rng, operand, dtype), dtype) for operand in operands)
        shape = csr.matmul(a, b, **flags).shape[-2:]
        options = {
            **flags,
            "mask": to_matrix(random_sparse(rng, shape, max_row=20)) if masked else None,
        }
        selected = run(lambda a, b, options=options | limits: csr.matmul(a, b, **options), a, b)
        assert_selected(selected, csr.matmul(a, b, **options), **limits)


@pytest.mark.parametrize("kind", ["narrow", "medium", "widest", "hub_rows_in_b", "mostly_empty_b"])
def test_kinds_of_row(kind, rng):
    operands = ROW_KINDS[kind](rng, np.float32)
    a, b = (to_matrix(with_integers(rng, operand, tf.float32)) for operand in operands)
    for limits in {"top_k": 10}, {"top_k": 3000, "threshold": -4}:
        assert_selected(csr.matmul(a, b, **limits), a @ b, **limits)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("width", [3000, 100_000])
def test_rounded_sums_are_selected_as_they_would_be_stored(dtype, sign, width, rng, fixed_order):
    """With one sign, so that rows are all positive or have no positive entry."""
    operands = random_batch(rng, (40, 50), 6), random_batch(rng, (50, width), 700)
    a, b = (to_matrix(m.with_values(abs(m.tall.data)), dtype) for m in operands)
    for limits in {"top_k": 7}, {"top_k": 300}, {"threshold": sign / 2}:
        assert_selected(csr.matmul(sign * a, b, **limits), sign * a @ b, **limits)


@pytest.mark.parametrize("copies", [1, 400])
def test_nan_infinities_and_zeros(dtype, copies):
    values = np.tile([-0.0, np.inf, -np.inf, np.nan, 0.0, -1, 1, -np.nan], copies)
    row = csr.CSRMatrix.from_csr(
        [0, len(values)], range(len(values)), values, [1, len(values)], dtype
    )
    for top_k in range(1, len(values) + 1, copies):
        for threshold in None, -np.inf, 0, np.inf:
            for mask in None, row:
                limits = {"top_k": top_k, "threshold": threshold}
                assert_selected(
                    csr.matmul(csr.eye(1, dtype), row, mask=mask, **limits), row, **limits
                )


def test_the_threshold_is_compared_in_the_matrix_dtype(dtype):
    tenth = 0.1 * csr.eye(2, dtype)
    assert csr.matmul(tenth, csr.eye(2, dtype), threshold=0.1).nnz == 0


def in_full(dense):
    """A matrix that stores every element of a tensor."""
    return csr.CSRMatrix.from_dense(tf.ones_like(dense)).with_values(tf.reshape(dense, [-1]))


def without(m, excluded):
    pattern = stored(from_matrix(m)) & ~stored(excluded)
    return to_matrix(Batch.of(pattern * 1.0)).with_values(m.to_dense().numpy()[pattern])


@pytest.mark.parametrize("kinds", ["ss", "sd", "ds", "dd"])
def test_any_operands_with_and_without_exclude(run, dtype, kinds, rng):
    for index, limits in enumerate(LIMITS if run.mode == "eager" else LIMITS[1::5]):
        flags, batches = FLAG_PAIRS[index], [((), ()), ((2, 1), (3,)), ((0,), ())][index % 3]
        operands = random_operands(rng, *batches, flags, np.float32)
        given = [
            to_matrix(with_integers(rng, m, dtype), dtype)
            if kind == "s"
            else integer_tensor(rng, m.shape, dtype)
            for kind, m in zip(kinds, operands, strict=True)
        ]
        whole = csr.matmul(*(in_full(x) if isinstance(x, tf.Tensor) else x for x in given), **flags)
        excluded = random_sparse(rng, tuple(whole.shape[-2 - index % 2 :]), max_row=30)

        def products(a, b, excluded, options=flags | limits):
            return [csr.matmul(a, b, **options, exclude=each) for each in (None, excluded)]

        of_all, of_others = run(products, *given, to_matrix(excluded))
        assert_selected(of_all, whole, **limits)
        assert_selected(of_others, without(whole, excluded), **limits)


@pytest.mark.parametrize(
    "options", [{}, {"reduce": "mean"}, {"reduce": "min", "combine": "add"}], ids=str
)
@pytest.mark.parametrize("masked", [False, True], ids=["whole", "masked"])
def test_exclude_after_a_mask_or_a_reduction(run, rng, options, masked):
    a, mask, excluded = (
        with_integers(rng, random_sparse(rng, (12, 12), max_row=9), tf.float64) for _ in range(3)
    )
    m, options = to_matrix(a), options | {"mask": to_matrix(mask) if masked else None}
    expected = without(csr.matmul(m, m, **options), excluded)
    for limits in {}, {"top_k": 2}:
        actual = run(
            lambda m, e, more=limits: csr.matmul(m, m, exclude=e, **options, **more),
            m,
            to_matrix(excluded),
        )
        assert_selected(actual, expected, **limits)


def test_slabs_of_a_dense_product_cut_across_members(rng):
    x, y = integer_tensor(rng, (3, 700, 4), tf.float32), integer_tensor(rng, (9000, 4), tf.float32)
    excluded = random_batch(rng, (3, 700, 9000), rng.integers(3000, size=2100))
    best = csr.matmul(x, y, transpose_b=True, top_k=5, exclude=to_matrix(excluded))
    scores = np.where(stored(excluded), -np.inf, x.numpy() @ y.numpy().T)
    with tf.device("CPU"):
        columns = np.sort(tf.math.top_k(scores, 5).indices)  # It too prefers the lower column.
    np.testing.assert_array_equal(best.col_indices, columns.ravel())
    assert_close(best.values, np.take_along_axis(scores, columns, -1).ravel())


def test_a_dense_product_that_keeps_too_much_is_refused_at_once():
    column = tf.ones([2_000_000, 1])
    with pytest.raises(tf.errors.ResourceExhaustedError, match="200000000000 entries are kept"):
        csr.matmul(column, column, transpose_b=True, top_k=10**5)


def test_dense_operands_under_a_mask(rng):
    x, mask = tf.constant(rng.normal(size=(9, 9))), to_matrix(random_sparse(rng, (9, 9)))
    for a in x, mask:
        assert_selected(csr.matmul(a, x, mask=mask, top_k=2), csr.matmul(a, x, mask=mask), top_k=2)


def test_limits_as_tensors_and_gradients_through_kept_entries(run):
    def select(m, top_k, threshold):
        with tf.GradientTape() as tape:
            tape.watch(m.values)
            kept = csr.matmul(m, 2 * csr.eye(3), top_k=top_k, threshold=threshold)
        return kept.values, tape.gradient(kept.values, m.values)

    m = csr.CSRMatrix.from_dense([[1, 3, 2], [1, 0, 4]])
    values, gradient = run(select, m, tf.constant(2), tf.constant(2.0))
    assert values.numpy().tolist() == [6, 4, 8] and gradient.numpy().tolist() == [0, 2, 2, 0, 2]


MISTAKES = {
    "must not be negative": (ValueError, {"top_k": -1}),
    "must be an integer, not 2.5": (TypeError, {"top_k": 2.5}),
    "must be an integer, not True": (TypeError, {"top_k": True}),
    "must be a scalar": (ValueError, {"top_k": [1, 2]}),
    "must not be NaN": (ValueError, {"threshold": np.nan}),
    "must be a real number": (TypeError, {"threshold": 1j}),
    "no mask, top_k or threshold": (ValueError, {"top_k": 1, "algorithm": "eigen"}),
    "exclude needs a sparse result": (ValueError, {"exclude": tf.sparse.eye(2), "b": np.eye(2)}),
    "exclude must be sparse": (TypeError, {"exclude": np.eye(2)}),
    r"exclude has shape \(1, 2\)": (ValueError, {"exclude": tf.sparse.eye(1, 2), "top_k": 1}),
    r"exclude has shape \(1, 2, 2\)": (ValueError, {"exclude": tf.sparse.from_dense([np.eye(2)])}),
    "rank 2 or more": (ValueError, {"top_k": 1, "b": np.ones(2)}),
    "need a real dtype": (TypeError, {"top_k": 1, "a": np.eye(2) * 1j, "b": np.eye(2)}),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes(message):
    error, arguments = MISTAKES[message]
    with pytest.raises(error, match=message):
        csr.matmul(**{"a": csr.eye(2), "b": csr.eye(2)} | arguments)


def test_mistakes_that_show_only_when_a_graph_runs():
    select = tf.function(lambda k, t: csr.matmul(csr.eye(2), csr.eye(2), top_k=k, threshold=t))
    with pytest.raises(Invalid, match="must not be negative"):
        select(tf.constant(-1), tf.constant(0.0))
    with pytest.raises(Invalid, match="must not be NaN"):
        select(tf.constant(1), tf.constant(np.nan))


def test_autograph_leaves_the_package_alone(caplog):
    select = tf.function(lambda m: csr.matmul(m, m, top_k=10**30)[1])
    assert select(csr.eye(3)).nnz == 1 and "AutoGraph" not in caplog.text
