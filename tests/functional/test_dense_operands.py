"""Products with a dense operand: SpMM, SpMV, SDDMM, and dense by dense."""

import numpy as np
import pytest
import tensorflow as tf
from matrices import (
    Runner,
    apply_flags,
    dense_product,
    from_matrix,
    integer_tensor,
    ones,
    random_sparse,
    stored,
    to_matrix,
    widened,
    with_integers,
)
from oracle import FLAG_PAIRS, assert_exact, random_batch
from row_kinds import ROW_SIZES

import tf_csr_ops as csr

BATCH_PAIRS = [
    ((), ()),
    ((3,), (3,)),
    ((3,), ()),
    ((1,), (3,)),
    ((2, 1, 3), (4, 1)),
    ((2, 3), (2, 1)),
    ((0,), ()),
    ((), (0,)),
]


def sum_to(gradient, shape):
    """Sums over the axes that broadcasting added."""
    gradient = gradient.sum(tuple(range(gradient.ndim - len(shape))))
    return gradient.sum(tuple(i for i, dim in enumerate(shape) if dim == 1), keepdims=True)


def adjoint(x):
    return np.conj(x).swapaxes(-1, -2)


def check_product(run, rng, kinds, batches, flags, dtype, masked):
    """`kinds` says whether each operand is sparse. Also checks both gradients."""
    rows, inner, cols = rng.integers(1, 12, size=3).tolist()
    operands, dense, patterns = [], [], []
    for name, is_sparse, batch, dims in zip(
        "ab", kinds, batches, [(rows, inner), (inner, cols)], strict=True
    ):
        shape = (*batch, *(dims[::-1] if any(flag.endswith(name) for flag in flags) else dims))
        source = (
            with_integers(rng, random_sparse(rng, shape), dtype)
            if is_sparse
            else integer_tensor(rng, shape, dtype)
        )
        operands.append(to_matrix(source, dtype) if is_sparse else source)
        dense.append(widened(source))
        patterns.append(stored(source) if is_sparse else ...)
    expected, mask = dense_product(*dense, flags), random_sparse(rng, (rows, cols))
    kept = np.broadcast_to(stored(mask), expected.shape) if masked else ...
    incoming = integer_tensor(rng, expected[kept].shape, dtype)

    def product_and_gradients(a, b, mask, incoming):
        sources = [getattr(x, "values", x) for x in (a, b)]
        with tf.GradientTape() as tape:
            tape.watch(sources)
            product = csr.matmul(a, b, **flags, mask=mask if masked else None)
        assert run.mode == "relaxed" or product.shape == expected.shape
        return product, tape.gradient(getattr(product, "values", product), sources, incoming)

    product, gradients = run(product_and_gradients, *operands, to_matrix(mask), incoming)
    assert product.dtype == dtype
    assert_exact(product.values if masked else product, expected[kept])
    if masked:
        np.testing.assert_array_equal(stored(from_matrix(product)), kept)

    weights = np.zeros_like(expected)
    weights[kept] = widened(incoming)
    a, b = (apply_flags(x, name, flags) for x, name in zip(dense, "ab", strict=True))
    for i, by_operand in enumerate([weights @ adjoint(b), adjoint(a) @ weights]):
        unflagged = apply_flags(by_operand, "ab"[i], flags)
        assert_exact(gradients[i], sum_to(unflagged, dense[i].shape)[patterns[i]])


KINDS = {
    "sparse_dense": ((True, False), False),
    "dense_sparse": ((False, True), False),
    "dense_dense_masked": ((False, False), True),
    "sparse_dense_masked": ((True, False), True),
    "dense_sparse_masked": ((False, True), True),
}


@pytest.mark.parametrize("kind", KINDS)
def test_flags_and_broadcasting(kind, dtype, rng, summation):
    kinds, masked = KINDS[kind]
    for flags in FLAG_PAIRS:
        for batches in BATCH_PAIRS:
            check_product(Runner("eager"), rng, kinds, batches, flags, dtype, masked)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("mode", ["graph", "relaxed"])
def test_graphs_with_known_and_unknown_dimensions(mode, kind, dtype, rng):
    kinds, masked = KINDS[kind]
    for flags, batches in zip(FLAG_PAIRS[::4], [BATCH_PAIRS[i] for i in (0, 2, 4)], strict=True):
        check_product(Runner(mode), rng, kinds, batches, flags, dtype, masked)


def check_all_three_products(rng, batch, width, dtype):
    batch = with_integers(rng, batch, dtype)
    m, tall = to_matrix(batch, dtype), batch.tall
    by_row, by_column = (integer_tensor(rng, (size, width), dtype) for size in tall.shape)
    assert_exact(m @ by_column, tall @ widened(by_column))
    assert_exact(csr.matmul(m, by_row, transpose_a=True), tall.T @ widened(by_row))
    rows, cols = tall.tocoo().coords
    dots = (widened(by_row)[rows] * widened(by_column)[cols]).sum(1)
    assert_exact(csr.matmul(by_row, by_column, transpose_b=True, mask=m).values, dots)


@pytest.mark.parametrize("kind", ROW_SIZES)
def test_kinds_of_row(kind, dtype, rng, summation):
    sizes = ROW_SIZES[kind](rng)
    batch = random_batch(rng, (len(sizes), 9000), sizes)
    for width in 1, 3, 16, 72:
        check_all_three_products(rng, batch, width, dtype)


def test_every_width(dtype, rng):
    batch = random_batch(rng, (9, 300), [0, 1, 2, 3, 300, 5, 0, 9, 40])
    for width in *range(36), 63, 64, 65, 100, 127, 128, 129, 200, 256, 1001:
        check_all_three_products(rng, batch, width, dtype)


@pytest.mark.parametrize("width", [1, 5, 32])
@pytest.mark.parametrize("shape", [(7, 40, 3000), (3000, 2, 9)])
def test_members_that_differ_in_nnz(shape, width, rng, summation):
    sizes = rng.choice([0, 0, 1, 3, shape[2]], shape[0])[:, None] * rng.random(shape[:2]) ** 4
    batch = with_integers(rng, random_batch(rng, shape, sizes.astype(int).ravel()), tf.float32)
    for flags, rows in ({}, shape[2]), ({"transpose_a": True}, shape[1]):
        x = integer_tensor(rng, (2, shape[0], rows, width), tf.float32)
        expected = dense_product(widened(batch), widened(x), flags)
        assert_exact(csr.matmul(to_matrix(batch), x, **flags), expected)


def test_one_matrix_by_a_very_long_batch(rng, summation):
    batch = with_integers(rng, random_batch(rng, (6, 50), 40), tf.float32)
    for flags, rows in ({}, 50), ({"transpose_a": True}, 6):
        x = integer_tensor(rng, (70_001, rows, 1), tf.float32)
        expected = dense_product(widened(batch), widened(x), flags)
        assert_exact(csr.matmul(to_matrix(batch), x, **flags), expected)


def test_vectors_as_in_numpy(run, dtype, rng):
    batch = with_integers(rng, random_sparse(rng, (2, 3, 5)), dtype)
    dense, (x, y) = widened(batch), (integer_tensor(rng, size, dtype) for size in (3, 5))

    def products(m, x, y):
        return [
            *(each for a in (m, m.to_dense()) for each in (csr.matmul(a, y), csr.matmul(x, a))),
            csr.matmul(m, x, adjoint_a=True, transpose_b=True),
            csr.matmul(y, m, transpose_a=True, transpose_b=True),
            csr.matmul(x, x, adjoint_a=True),
        ]

    results = run(products, to_matrix(batch, dtype), x, y)
    x, y = widened(x), widened(y)
    expected = [*[dense @ y, x @ dense] * 2, adjoint(dense) @ x, dense @ y, x.conj() @ x]
    for result, each in zip(results, expected, strict=True):
        assert_exact(result, each)


@pytest.mark.parametrize("flags", [{}, {"transpose_a": True}, {"adjoint_a": True}], ids=str)
def test_matvec(run, flags, dtype, rng):
    batch = with_integers(rng, random_sparse(rng, (2, 4, 4)), dtype)
    x = integer_tensor(rng, (3, 1, 4), dtype)

    def products(m, x):
        results = csr.matvec(m, x, **flags), csr.matvec(m.to_dense(), x, **flags)
        assert run.mode == "relaxed" or results[0].shape == (3, 2, 4)
        return results

    for result in run(products, to_matrix(batch, dtype), x):
        assert_exact(result, dense_product(widened(batch), widened(x)[..., None], flags)[..., 0])


def test_dense_by_dense(run, dtype, rng):
    a, b = integer_tensor(rng, (2, 1, 3, 3), dtype), integer_tensor(rng, (4, 3, 3), dtype)
    results = run(lambda a, b: [csr.matmul(a, b, **flags) for flags in FLAG_PAIRS], a, b)
    for result, flags in zip(results, FLAG_PAIRS, strict=True):
        assert_exact(result, dense_product(widened(a), widened(b), flags))


def test_operands_of_other_types(rng):
    batch = with_integers(rng, random_sparse(rng, (4, 4)), tf.float32)
    m, x = to_matrix(batch), widened(integer_tensor(rng, (4, 4), tf.float32))
    for sparse in m, m.to_sparse_tensor(), batch.tall:
        for dense in x, x.tolist(), tf.Variable(x, dtype=tf.float32):
            assert_exact(csr.matmul(sparse, dense), batch.tall @ x)
    assert_exact(x @ m, x @ batch.tall)
    assert_exact(tf.constant(x, tf.float32) @ m, x @ batch.tall)


def test_operands_of_unknown_rank():
    signature = [csr.CSRMatrix.Spec(None), tf.TensorSpec(None)]
    products = tf.function(lambda m, x: (m @ x, csr.matmul(x, m), csr.matvec(m, x)), signature)
    for result in products(2 * csr.eye(2), tf.ones([3, 2, 2])):
        assert_exact(result, np.full((3, 2, 2), 2))
    with pytest.raises(tf.errors.InvalidArgumentError, match="use matvec"):
        tf.function(lambda m, x: m @ x, signature)(csr.eye(2), tf.ones(2))


@pytest.mark.parametrize("sizes", [(0, 3, 2), (2, 0, 3), (2, 3, 0)], ids=str)
def test_no_rows_no_inner_size_or_no_columns(run, sizes, summation):
    rows, inner, cols = sizes

    def products(a, b):
        x, y = a.to_dense(), b.to_dense()
        masked = csr.matmul(x, y, mask=ones(rows, cols))
        return a @ y, csr.matmul(x, b), masked.to_dense()

    for result in run(products, ones(rows, inner), ones(inner, cols)):
        assert_exact(result, np.zeros((rows, cols)))


def test_a_batch_of_one_and_a_batch_of_none(run):
    assert_exact(run(csr.matmul, ones(1, 2, 2), tf.ones([3, 2, 2])), np.full((3, 2, 2), 2))
    assert run(csr.matmul, ones(0, 2, 2), tf.ones([0, 2, 2])).shape == (0, 2, 2)


@pytest.mark.parametrize("dtype", [tf.bfloat16, tf.float16], ids=lambda dtype: dtype.name)
def test_long_sums_are_formed_in_float32(run, dtype, summation):
    def sums(row, column):
        return [
            row @ column,
            csr.matmul(row.T, column, transpose_a=True),
            csr.matmul(column, column, transpose_a=True, mask=csr.eye(1)).to_dense(),
            csr.grouped_matmul([tf.transpose(column)], [column])[0],
        ]

    for result in run(sums, ones(1, 4096, dtype=dtype), tf.ones([4096, 1], dtype)):
        assert result.dtype == dtype and float(result[0, 0]) == 4096


@pytest.mark.parametrize("width", [1, 8])
def test_nan_and_infinity_spread_through_stored_entries_only(width, summation):
    m = csr.CSRMatrix.from_coo([[0, 0], [1, 1], [2, 1], [3, 2]], [1, 0, 2, 3], [4, 4])
    x = tf.repeat([[1], [np.inf], [2], [np.nan]], width, 1)
    expected = np.repeat([[1], [np.nan], [np.inf], [6]], width, 1)
    np.testing.assert_array_equal(m @ x, expected)
    np.testing.assert_array_equal(csr.matmul(m.T, x, transpose_a=True), expected)


@pytest.mark.parametrize(("by_values", "op"), [(False, "TfCsrSpmmToShape"), (True, "TfCsrSddmm")])
def test_each_gradient_is_one_op_and_only_if_asked_for(by_values, op):
    @tf.function
    def gradient(m, x):
        source = m.values if by_values else x
        with tf.GradientTape() as tape:
            tape.watch(source)
            product = m @ x
        return tape.gradient(product, source)

    graph = gradient.get_concrete_function(csr.eye(2), tf.ones([2, 3])).graph
    ours = [each.type for each in graph.get_operations() if each.type.startswith("TfCsr")]
    assert ours == ["TfCsrCheckShape", "TfCsrSpmm", op]


MISTAKES = {
    r"\(2, 3\) and \(4, 5\)": (ValueError, lambda: csr.matmul(tf.ones([2, 3]), ones(4, 5))),
    r"\(5, 4\) \(transposed\)": (
        ValueError,
        lambda: csr.matmul(ones(2, 3), tf.ones([5, 4]), transpose_b=True),
    ),
    "inner dimensions 3 and 2": (ValueError, lambda: csr.matvec(ones(2, 3), [1, 2])),
    "rank 2 or more": (ValueError, lambda: csr.matmul(ones(1, 1), 2.0)),
    "rank 1 or more": (ValueError, lambda: csr.matvec(ones(1, 1), 2.0)),
    "x must be dense": (TypeError, lambda: csr.matvec(csr.eye(1), csr.eye(1))),
    "mask a product": (ValueError, lambda: csr.matmul(tf.eye(2), tf.eye(2), mask=csr.eye(3))),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes(message):
    error, call = MISTAKES[message]
    with pytest.raises(error, match=message):
        call()
