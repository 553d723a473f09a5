"""The masked product, and with it the kernel behind the gradients."""

import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from matrices import (
    assert_matrix,
    dense_product,
    from_matrix,
    random_sparse,
    representable,
    storage_dtype,
    stored,
    to_matrix,
)
from oracle import FLAG_PAIRS, Batch, assert_is_product, random_batch, random_operands
from row_kinds import MAX_WIDTH, ROW_KINDS

import tf_csr_ops as csr

# The batch shapes of a, b and the mask.
BATCHES = [
    ((), (), ()),
    ((3,), (3,), (3,)),
    ((3,), (), ()),
    ((), (3,), (1,)),
    ((), (), (2,)),
    ((2, 1), (3,), (2, 1)),
    ((0,), (), ()),
]


def check_masked(run, rng, batches, flags, dtype, max_size=20):
    operands = random_operands(rng, *batches[:2], flags, storage_dtype(dtype), max_size=max_size)
    a, b = (representable(operand, dtype) for operand in operands)
    product = dense_product(a.dense(), b.dense(), flags)
    mask = random_sparse(rng, (*batches[2], *product.shape[-2:]), max_row=rng.choice([1, 8, 200]))
    result = run(
        lambda a, b, mask: csr.matmul(a, b, **flags, mask=mask),
        *(to_matrix(a, dtype), to_matrix(b, dtype), to_matrix(mask)),
    )
    assert_matrix(result, *np.broadcast_arrays(product, stored(mask)), dtype)


def test_flags_and_broadcasting(run, dtype, rng):
    for index, flags in enumerate(FLAG_PAIRS):
        for batches in BATCHES if run.mode == "eager" else [BATCHES[index % len(BATCHES)]]:
            check_masked(run, rng, batches, flags, dtype)


@pytest.mark.parametrize("seed", range(4))
def test_random_products(summation, seed):
    rng = np.random.default_rng(seed)
    for _ in range(40):
        batches, flags = (each[rng.integers(len(each))] for each in (BATCHES, FLAG_PAIRS))
        size = rng.choice([3, 30, 300])
        check_masked(lambda f, *args: f(*args), rng, batches, flags, tf.complex128, size)


def test_a_dense_matrix_by_a_very_wide_one(dtype):
    wide = csr.CSRMatrix.from_coo([[0, MAX_WIDTH - 1]], [2], [1, MAX_WIDTH], dtype)
    product = csr.matmul(tf.constant([[3]], dtype), wide, mask=wide)
    assert product.values.numpy().tolist() == [6]


def assert_product_on_pattern(values, left, right, pattern):
    """Checks a sample of the rows, since the oracle would need gigabytes for all of them."""
    for row in np.random.default_rng(0).permutation(pattern.shape[0])[:100]:
        entries = slice(*pattern.indptr[row : row + 2])
        expected = (left[[row]] @ right).toarray()[0, pattern.indices[entries]]
        np.testing.assert_allclose(values[entries], expected, atol=1e-10)


@pytest.mark.parametrize("kind", ROW_KINDS)
def test_row_kinds_on_their_own_pattern_and_backwards(summation, kind):
    rng = np.random.default_rng(1)
    a, b = ROW_KINDS[kind](rng, np.float64)
    m, n = to_matrix(a), to_matrix(b)
    with tf.GradientTape() as tape:
        tape.watch([m, n])
        product = csr.matmul(m, n, mask=m @ n)
    result = from_matrix(product)
    assert_is_product(result, a, b)

    incoming = rng.uniform(-1, 1, result.tall.nnz)
    by_a, by_b = tape.gradient(product.values, [m, n], tf.constant(incoming))
    # SciPy's cost follows the width, so the columns are cut down to those in use.
    used = np.unique(b.tall.indices)
    g, right = (
        sp.csr_array((data, np.searchsorted(used, x.indices), x.indptr), (x.shape[0], len(used)))
        for data, x in ((incoming, result.tall), (b.tall.data, b.tall))
    )
    assert_product_on_pattern(by_a.values.numpy(), g, right.T.tocsr(), a.tall)
    assert_product_on_pattern(by_b.values.numpy(), a.tall.T.tocsr(), g, right)


@pytest.mark.parametrize("flags", [f for f in FLAG_PAIRS if "adjoint" not in str(f)], ids=str)
def test_hubs_in_operands_and_mask(summation, flags):
    """The full product of two arrows is dense: 9e10 entries, of which the mask keeps 9e5."""
    n = 300_000
    spokes = np.arange(1, n)
    rows, cols = np.r_[0 * spokes, spokes, 0, spokes], np.r_[spokes, 0 * spokes, 0, spokes]
    arrow = csr.CSRMatrix.from_coo(np.column_stack([rows, cols]), np.ones(len(rows)), [n, n])
    product = csr.matmul(arrow, arrow, **flags, mask=arrow)
    np.testing.assert_array_equal(product.values, np.r_[n, np.full(3 * (n - 1), 2)])


@pytest.mark.parametrize(
    ("width", "mask_rows"),
    [(1000, (0, 9000)), (1025, (680, 740)), (40_001, (1, 20_000)), (40_001, (2700, 4000))],
    ids=["up_to_full", "around_the_limit", "skewed", "more_than_get_bitmaps"],
)
def test_masks_with_long_rows(summation, rng, width, mask_rows):
    """The GPU looks columns up in bitmaps of some such rows, and searches the others."""
    a = random_batch(rng, (2, 40, 50), rng.integers(50, size=80), np.float64)
    b = random_batch(rng, (50, width), rng.integers(900, size=50), np.float64)
    mask = random_batch(rng, (2, 40, width), rng.integers(*mask_rows, size=80), np.float64)
    m, n = to_matrix(a), to_matrix(b)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([m, n])
        product = csr.matmul(m, n, mask=to_matrix(mask))
        loss = tf.reduce_sum(product.values * mask.tall.data)
    assert_matrix(product, a.dense() @ b.dense(), stored(mask))
    for by_a, by_b in tape.gradient(loss, [m, n]), [tape.gradient(loss, x) for x in (m, n)]:
        assert_matrix(by_a, mask.dense() @ b.dense().T, stored(a))
        assert_matrix(by_b, (a.dense().swapaxes(1, 2) @ mask.dense()).sum(0), stored(b))


def test_a_hypersparse_inner_dimension(summation, rng):
    for batch in (), (3,):
        a, b = (random_batch(rng, (*batch, 300, 64), 6, np.float64) for _ in "ab")
        m, n = (
            to_matrix(
                Batch.from_csr(
                    (*batch, 300, MAX_WIDTH), x.tall.indptr, x.tall.indices << 25, x.tall.data
                )
            )
            for x in (a, b)
        )
        with tf.GradientTape() as tape:
            tape.watch([m, n])
            full = csr.matmul(m, n, transpose_b=True)
            masked = csr.matmul(m, n, transpose_b=True, mask=full)
            loss = full.sum() + masked.sum()
        assert_is_product(from_matrix(masked), a, b, transpose_b=True)
        for gradient, own, other in zip(tape.gradient(loss, [m, n]), (a, b), (b, a), strict=True):
            expected = np.broadcast_to(2 * other.dense().sum(-2, keepdims=True), own.shape)
            np.testing.assert_allclose(gradient.values, expected[stored(own)], atol=1e-10)


def test_a_gradient_summed_over_a_large_batch(summation, rng):
    single, batch = (
        random_batch(rng, (60, 60), 20, float),
        random_batch(rng, (300, 60, 60), 9, float),
    )
    m, n = to_matrix(single), to_matrix(batch)
    with tf.GradientTape() as tape:
        tape.watch(m)
        loss = (m @ n).sum() + 2 * (n @ m).sum()
    expected = batch.dense().sum((0, 2)) + 2 * batch.dense().sum((0, 1))[:, None]
    assert_matrix(tape.gradient(loss, m), expected, stored(single))


def test_the_masks_values_are_ignored_and_its_pattern_is_shared():
    a = csr.CSRMatrix.from_dense([[1.0, 2.0], [0, 0]])
    masks = [
        csr.CSRMatrix.from_coo([[0, 1], [1, 0]], [0.0, np.nan], [2, 2], tf.float16),
        tf.SparseTensor([[1, 0], [0, 1], [0, 1]], [False, True, True], [2, 2]),
        sp.coo_array(([0, 5], ([0, 1], [1, 0]))),
    ]
    for mask in masks:
        product = csr.matmul(a, a, mask=mask)
        assert product.indices.numpy().tolist() == [[0, 1], [1, 0]]
        assert product.values.numpy().tolist() == [2, 0]
    assert csr.matmul(a, a, mask=a).col_indices is a.col_indices


def test_nan_and_infinity_spread_through_stored_entries_only(summation):
    a = csr.CSRMatrix.from_coo([[0, 0], [1, 1], [2, 0]], [np.inf, 1, 0], [3, 2])
    b = csr.CSRMatrix.from_coo([[0, 0], [1, 1]], [np.inf, 2], [2, 2])
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        product = csr.matmul(a, b, mask=csr.CSRMatrix.from_dense(np.ones((3, 2))))
        loss = product[1].sum()
    np.testing.assert_array_equal(product.values, [np.inf, 0, 0, 2, np.nan, 0])
    np.testing.assert_array_equal(tape.gradient(loss, a).values, [np.nan, 2, np.nan])


@pytest.mark.parametrize("width", [40, MAX_WIDTH])
def test_nan_and_infinity_in_gradients(summation, rng, width):
    a, b = random_batch(rng, (60, 50), 3, float), random_batch(rng, (50, 40), 5, float)
    for m in a, b:
        m.tall.data[rng.choice(m.tall.nnz, 6)] = [np.inf, np.nan] * 3
    mask = random_batch(rng, (60, 40), 15, float)
    weights = mask.tall.data.copy()
    weights[rng.choice(len(weights), 4)] = np.inf

    def widened(m):
        cols = m.tall.indices * (width // 40)
        return to_matrix(Batch.from_csr((m.shape[0], width), m.tall.indptr, cols, m.tall.data))

    m, n = to_matrix(a), widened(b)
    with tf.GradientTape() as tape:
        tape.watch([m, n])
        values = csr.matmul(m, n, mask=widened(mask)).values
    by_a, by_b = tape.gradient(values, [m, n], tf.constant(weights))

    meets = stored(a)[:, :, None] & stored(b) & stored(mask)[:, None]
    incoming = mask.with_values(weights).dense()[:, None]
    with np.errstate(invalid="ignore"):
        expected_a = np.where(meets, incoming * b.dense(), 0).sum(2)
        expected_b = np.where(meets, incoming * a.dense()[:, :, None], 0).sum(0)
    np.testing.assert_allclose(by_a.values, expected_a[stored(a)], atol=1e-12)
    np.testing.assert_allclose(by_b.values, expected_b[stored(b)], atol=1e-12)


def test_dense_operands_with_a_mask(rng):
    x, y, mask = rng.normal(size=(4, 3)), rng.normal(size=(3, 5)), random_sparse(rng, (4, 5))
    assert_matrix(csr.matmul(x, y, mask=to_matrix(mask)), x @ y, stored(mask))
