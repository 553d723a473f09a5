"""`reduce` and `combine`."""

import itertools

import numpy as np
import pytest
import scipy.sparse as sp
import semirings
import tensorflow as tf
from matrices import (
    Runner,
    apply_flags,
    assert_close,
    assert_matrix,
    from_matrix,
    integer_tensor,
    random_sparse,
    stored,
    to_matrix,
    widened,
    with_integers,
)
from oracle import FLAG_PAIRS, Batch, random_batch, random_operands, small_integers
from row_kinds import ROW_KINDS, ROW_SIZES
from scipy.sparse import csgraph
from semirings import ORDERED, REDUCTIONS, name_of

import tf_csr_ops as csr

MAX_TIMES, MIN_PLUS = {"reduce": "max"}, {"reduce": "min", "combine": "add"}
BATCH_PAIRS = [((), ()), ((2,), (2,)), ((3,), ()), ((), (3,)), ((2, 1), (3,)), ((0,), ())]
each_reduction = pytest.mark.parametrize("reduction", REDUCTIONS, ids=name_of)
each_kernel = pytest.mark.parametrize("reduction", [MAX_TIMES, MIN_PLUS], ids=name_of)


def dense_of(x):
    return x.to_dense() if isinstance(x, csr.CSRMatrix) else x


def check_product(run, rng, kinds, masked, batches, flags, reduction, dtype):
    """Small integers make many ties, which must go to the lowest k."""
    operands = random_operands(rng, *batches, flags, np.float32, max_size=12)
    operands = [with_integers(rng, each, dtype) for each in operands]
    given = [
        to_matrix(each, dtype) if kind == "s" else integer_tensor(rng, each.shape, dtype)
        for kind, each in zip(kinds, operands, strict=True)
    ]
    patterns = [stored(each) | (kind == "d") for kind, each in zip(kinds, operands, strict=True)]
    names = itertools.cycle("ab")
    oracle = [
        apply_flags(x, next(names), flags)
        for x in (*(widened(dense_of(x)) for x in given), *patterns)
    ]
    expected, pattern = semirings.product(*oracle, **reduction)
    mask = random_sparse(rng, expected.shape[-2:], max_row=8)
    pattern = np.broadcast_to(stored(mask), expected.shape) if masked else pattern
    incoming = small_integers(rng, expected.shape, np.float64)

    def compute(a, b, mask):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch([a, b])
            product = csr.matmul(a, b, **flags, **reduction, mask=mask if masked else None)
            dense = dense_of(product)
        by_product = tf.constant(incoming.astype(dtype.as_numpy_dtype))
        # The gradient by a dense operand alone has an op of its own.
        alone = [tape.gradient(dense, x, by_product) for x in (a, b) if isinstance(x, tf.Tensor)]
        return product, tape.gradient(dense, [a, b], by_product), alone

    product, gradients, alone = run(compute, *given, to_matrix(mask))
    if masked or kinds == "ss":
        assert_matrix(product, expected, pattern, dtype)
    else:
        assert product.dtype == dtype
        assert_close(product, expected, dtype)
    if not dtype.is_complex:
        right = semirings.gradients(*oracle, incoming * pattern, **reduction)
        for name, actual, by_operand in zip("ab", gradients, right, strict=True):
            assert_close(dense_of(actual), apply_flags(by_operand, name, flags), dtype)
        for actual, name in zip(alone, "ab"[kinds.find("d") :], strict=False):
            assert_close(actual, apply_flags(right["ab".index(name)], name, flags), dtype)


@each_reduction
@pytest.mark.parametrize("masked", [False, True], ids=["whole", "masked"])
@pytest.mark.parametrize("kinds", ["ss", "sd", "ds"])
def test_flags_and_batches(summation, rng, kinds, masked, reduction):
    for flags, batches in zip(FLAG_PAIRS * 2, itertools.cycle(BATCH_PAIRS)):
        check_product(Runner("eager"), rng, kinds, masked, batches, flags, reduction, tf.float64)


def test_dtypes_and_modes(run, rng, dtype):
    reductions = REDUCTIONS[:1] if dtype.is_complex else REDUCTIONS
    forms = itertools.product(["ss", "sd", "ds"], [False, True])
    for (kinds, masked), reduction, flags in zip(
        forms, itertools.cycle(reductions), FLAG_PAIRS[1:]
    ):
        check_product(run, rng, kinds, masked, ((2,), ()), flags, reduction, dtype)


@each_reduction
@pytest.mark.parametrize("mode", ["compiled", "compiled_relaxed"])
def test_under_xla(rng, reduction, mode):
    for kinds, masked, flags in (
        ("sd", False, {}),
        ("ds", False, {}),
        ("ss", True, FLAG_PAIRS[4]),
        ("sd", True, {}),
    ):
        check_product(Runner(mode), rng, kinds, masked, ((), (2,)), flags, reduction, tf.float32)


@each_kernel
def test_a_mask_that_adds_batch_axes(run, rng, reduction):
    a, b = (with_integers(rng, random_sparse(rng, s), tf.float64) for s in [(6, 7), (2, 7, 5)])
    mask = random_sparse(rng, (3, 1, 6, 5))

    def gradients(a, b, mask):
        with tf.GradientTape() as tape:
            tape.watch([a, b])
            values = csr.matmul(a, b, mask=mask, **reduction).values
        return tape.gradient(values, [a, b])

    incoming = np.broadcast_to(stored(mask).sum(0), (2, 6, 5))
    oracle = a.dense(), b.dense(), stored(a), stored(b)
    expected = semirings.gradients(*oracle, incoming, **reduction)
    for actual, right in zip(run(gradients, *map(to_matrix, (a, b, mask))), expected, strict=True):
        assert_close(actual.to_dense(), right)


@each_reduction
def test_vectors(run, rng, reduction):
    batch = with_integers(rng, random_sparse(rng, (2, 7, 7)), tf.float64)
    x = integer_tensor(rng, 7, tf.float64)

    def products(m, x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            plain = csr.matvec(m, x, **reduction)
        transposed = csr.matvec(m, x, transpose_a=True, **reduction)
        by_x = tape.gradient(plain, x)
        return plain, csr.matmul(m, x, **reduction), transposed, csr.matmul(x, m, **reduction), by_x

    def oracle(transform):
        return (
            transform(batch.dense()),
            x.numpy()[:, None],
            transform(stored(batch)),
            np.ones((7, 1), bool),
        )

    plain, transposed = (
        semirings.product(*oracle(transform), **reduction)[0][..., 0]
        for transform in (np.asarray, lambda m: m.swapaxes(-1, -2))
    )
    by_x = semirings.gradients(*oracle(np.asarray), np.ones((2, 7, 1)), **reduction)[1][:, 0]
    expected = plain, plain, transposed, transposed, by_x
    for actual, right in zip(run(products, to_matrix(batch), x), expected, strict=True):
        assert_close(actual, right)


@each_kernel
@pytest.mark.parametrize("sizes", ROW_SIZES)
def test_row_sizes_and_widths(summation, rng, sizes, reduction):
    row_sizes = ROW_SIZES[sizes](rng)
    batch = random_batch(rng, (len(row_sizes), 30_000), row_sizes)
    tall, combine = batch.tall, np.add if "combine" in reduction else np.multiply
    reduce = np.minimum if "combine" in reduction else np.maximum
    filled = np.diff(tall.indptr) > 0
    for width in 1, 3, 20, 132:
        x = tf.constant(rng.normal(size=(30_000, width)).astype(np.float32))
        with tf.GradientTape() as tape:
            tape.watch(x)
            product = csr.matmul(to_matrix(batch), x, **reduction)
        terms = combine(tall.data[:, None], x.numpy()[tall.indices])
        expected = np.full(product.shape, np.inf if "combine" in reduction else 0, np.float32)
        expected[filled] = reduce.reduceat(terms, tall.indptr[:-1][filled])
        np.testing.assert_array_equal(product, expected)

        wins = terms == np.repeat(expected, np.diff(tall.indptr), 0)
        by_x = np.zeros(x.shape)
        np.add.at(by_x, tall.indices, wins * (1 if "combine" in reduction else tall.data[:, None]))
        assert_close(tape.gradient(product, x), by_x, tf.float32)


def sparse_oracle(a, b, reduction):
    """The product's values in its stored order, from a sort of all terms."""
    picked = b.tall[a.tall.indices]
    counts = np.diff(picked.indptr)
    rows = np.repeat(a.tall.tocoo().row, counts).astype(np.int64)
    combine, reduce = (np.add, np.minimum) if "combine" in reduction else (np.multiply, np.maximum)
    terms, keys = combine(np.repeat(a.tall.data, counts), picked.data), rows << 31 | picked.indices
    order = np.argsort(keys)
    return reduce.reduceat(terms[order], np.flatnonzero(np.diff(keys[order], prepend=-1)))


@each_kernel
@pytest.mark.parametrize("kind", ROW_KINDS)
def test_each_accumulator(summation, rng, kind, reduction):
    a, b = ROW_KINDS[kind](rng, np.float64 if len(kind) % 2 else np.float32)
    m, n = to_matrix(a), to_matrix(b)
    product, ordinary = csr.matmul(m, n, **reduction), m @ n
    np.testing.assert_array_equal(product.row_pointers, ordinary.row_pointers)
    np.testing.assert_array_equal(product.col_indices, ordinary.col_indices)
    np.testing.assert_array_equal(product.values, sparse_oracle(a, b, reduction))
    np.testing.assert_array_equal(
        csr.matmul(m, n, mask=product, **reduction).values, product.values
    )


@pytest.mark.parametrize("reduction", ORDERED, ids=name_of)
@pytest.mark.parametrize("copies", [1, 40])
def test_nan_wins_and_infinities_stay(rng, reduction, copies):
    specials = [np.nan, np.inf, -np.inf, 0, 1, -2]
    a = np.array(list(itertools.product(specials, repeat=3)))
    b = np.tile(np.array([[1.0, 2, -1]]).T, copies)
    m, n = (csr.CSRMatrix.from_dense(np.ones_like(x)).with_values(x.ravel()) for x in (a, b))
    oracle = a, b, np.ones(a.shape, bool), np.ones(b.shape, bool)
    expected, _ = semirings.product(*oracle, **reduction)
    with np.errstate(invalid="ignore"):
        by_a, _ = semirings.gradients(*oracle, np.ones(expected.shape), **reduction)
    for right, mask in itertools.product([n, b], [None, m @ n]):
        with tf.GradientTape() as tape:
            tape.watch(m.values)
            product = dense_of(csr.matmul(m, right, mask=mask, **reduction))
        np.testing.assert_array_equal(product, expected)
        np.testing.assert_array_equal(tape.gradient(product, m.values), by_a.ravel())


def test_a_mean_of_16_bit_values_does_not_overflow():
    m = csr.CSRMatrix.from_dense(tf.ones([1, 70_000], tf.float16))
    assert csr.matvec(m, tf.fill([70_000], tf.constant(8, tf.float16)), reduce="mean") == 8


def test_shortest_paths_and_their_routes(rng):
    lengths = random_batch(rng, (40, 40), 2, np.float64).tall
    lengths.data = abs(lengths.data) + 0.1
    expected, before = csgraph.dijkstra(lengths, return_predecessors=True)
    m = csr.CSRMatrix.from_scipy(lengths)
    with tf.GradientTape() as tape:
        tape.watch(m.values)
        paths = m * (1 - np.eye(40)) + 0 * csr.eye(40, tf.float64)
        for _ in range(6):
            paths = csr.matmul(paths, paths, **MIN_PLUS)
        from_first = paths[0].sum()
    assert_matrix(paths, expected, np.isfinite(expected))
    uses = np.zeros((40, 40))
    for node in range(40):
        while before[0, node] >= 0:
            uses[before[0, node], node] += 1
            node = before[0, node]
    assert uses.sum() > 40
    assert_close(m.with_values(tape.gradient(from_first, m.values)).to_dense(), uses)


@pytest.mark.parametrize("reduction", ORDERED, ids=name_of)
def test_against_graphblas(rng, reduction):
    graphblas = pytest.importorskip("graphblas")
    a, b = (random_batch(rng, (300, 300), 9, np.float64).tall for _ in "ab")
    name = f"{reduction['reduce']}_{'plus' if 'combine' in reduction else 'times'}"
    x, y = map(graphblas.io.from_scipy_sparse, (a, b))
    pointers, cols, values = x.mxm(y, name).new().to_csr()
    actual = from_matrix(csr.matmul(a, b, **reduction)).tall
    for ours, theirs in zip(
        (actual.indptr, actual.indices, actual.data), (pointers, cols, values), strict=True
    ):
        np.testing.assert_array_equal(ours, theirs)


def test_features_in_two_billion_columns(rng):
    narrow = with_integers(rng, random_sparse(rng, (9, 20), max_row=9), tf.float64)
    tall = narrow.tall
    wide = Batch.from_csr((9, 2**31 - 1), tall.indptr, tall.indices * 10**8, tall.data)
    results = []
    for m in map(to_matrix, (narrow, wide)):
        with tf.GradientTape() as tape:
            tape.watch(m.values)
            values = csr.matmul(m, m, transpose_b=True, reduce="max").values
        results.append(np.append(values, tape.gradient(values, m.values)))
    np.testing.assert_array_equal(*results)


MISTAKES = {
    "reduce must be one of": (ValueError, {"reduce": "median"}),
    "combine must be one of": (ValueError, {"reduce": "max", "combine": np.add}),
    "needs reduce to be 'max' or 'min', not 'sum'": (ValueError, {"combine": "add"}),
    "or 'min', not 'mean'": (ValueError, {"reduce": "mean", "combine": "add"}),
    "needs a sparse operand": (ValueError, {"reduce": "max", "a": np.eye(2)}),
    "needs a real dtype": (TypeError, {"reduce": "min", "a": sp.eye_array(2) * 1j}),
    "inner dimensions 3 and 2": (ValueError, {"reduce": "mean", "a": sp.eye_array(3)}),
}


@pytest.mark.parametrize("function", [csr.matmul, csr.matvec])
@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes(function, message):
    error, given = MISTAKES[message]
    options = {name: value for name, value in given.items() if name != "a"}
    with pytest.raises(error, match=message):
        function(given.get("a", csr.eye(2)), np.eye(2), **options)


def test_a_vendor_only_sums():
    with pytest.raises(ValueError, match="'eigen' only sums"):
        csr.matmul(csr.eye(2), csr.eye(2), algorithm="eigen", reduce="max")
