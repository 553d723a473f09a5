"""Gradients, against finite differences and against the same algebra on dense tensors."""

import numpy as np
import pytest
import tensorflow as tf
from matrices import (
    assert_close,
    assert_matrix,
    dense_product,
    random_sparse,
    representable,
    storage_dtype,
    stored,
    to_matrix,
)
from oracle import FLAG_PAIRS, random_operands, random_values

import tf_csr_ops as csr
from tf_csr_ops import CSRMatrix

BATCH_PAIRS = [((), ()), ((2,), (2,)), ((3,), ()), ((1,), (3,)), ((2, 1), (3,))]


def expected_gradients(a, b, incoming, flags):
    """The gradients of the same product on dense operands, by TensorFlow's own matmul."""
    with tf.device("CPU"), tf.GradientTape() as tape:
        dense = [tf.constant(m.dense().astype(incoming.dtype)) for m in (a, b)]
        tape.watch(dense)
        x, y = (
            tf.linalg.adjoint(d) if flags.get(f"adjoint_{name}") else d
            for name, d in zip("ab", dense, strict=True)
        )
        product = tf.matmul(x, y, "transpose_a" in flags, "transpose_b" in flags)
    with tf.device("CPU"):
        return tape.gradient(product, dense, tf.constant(incoming))


def check_product_gradients(run, rng, batches, flags, dtype, masked):
    operands = random_operands(rng, *batches, flags, storage_dtype(dtype), max_size=9)
    a, b = (representable(operand, dtype) for operand in operands)
    shape = dense_product(a.dense(), b.dense(), flags).shape
    mask = random_sparse(rng, shape[-2:])
    weights = random_values(rng, shape, storage_dtype(dtype)).astype(dtype.as_numpy_dtype)

    def gradients(m, n, weights, mask):
        with tf.GradientTape() as tape:
            tape.watch([m, n])
            product = csr.matmul(m, n, **flags, mask=mask if masked else None).to_dense()
        return tape.gradient(product, [m, n], weights)

    results = run(
        gradients, to_matrix(a, dtype), to_matrix(b, dtype), tf.constant(weights), to_matrix(mask)
    )
    incoming = weights.astype(complex if dtype.is_complex else float) * (
        stored(mask) | (not masked)
    )
    expected = expected_gradients(a, b, incoming, flags)
    for result, operand, dense in zip(results, (a, b), expected, strict=True):
        assert_matrix(result, dense, stored(operand), dtype)


@pytest.mark.parametrize("masked", [False, True], ids=["whole", "masked"])
def test_products_against_dense_algebra(run, dtype, rng, masked):
    for index, flags in enumerate(FLAG_PAIRS):
        batches = BATCH_PAIRS if run.mode == "eager" else [BATCH_PAIRS[index % len(BATCH_PAIRS)]]
        for pair in batches:
            check_product_gradients(run, rng, pair, flags, dtype, masked)


def _scale(m, n):
    return m * n.sum(0, keepdims=True) / (4 + n.sum(1, keepdims=True))


def _from_raw_entries(m, n):
    values = tf.concat([m.values, n.values], 0)
    in_one_row = tf.concat([m.col_indices, n.col_indices], 0)
    row = CSRMatrix.from_csr([0, tf.size(values)], tf.cast(in_one_row, tf.int64), values, [1, 3])
    return row @ CSRMatrix.from_coo(tf.concat([n.indices, m.indices], 0), values, [3, 3])


def _stock_product(m, n):
    product = tf.raw_ops.SparseMatrixSparseMatMul(
        a=m.to_variant(), b=n.to_variant(), type=m.dtype, adjoint_a=True
    )
    return CSRMatrix.from_variant(product, m.dtype)


def _dense_batches(m, n):
    """The gradients are summed over a batch, with and without a transpose."""
    both, dense = csr.stack([m, n]), n.to_dense()
    return m * tf.reduce_sum((both @ dense) * (dense @ both), 0)


def _segments(m, n):
    weights = tf.stack([n.to_dense(), m.to_dense(), n.to_dense()])
    return n * csr.segment_matmul((m + n).to_dense(), [0, 2, 2, 3], weights)


def _groups(m, n):
    x, y = m.to_dense(), n.to_dense()
    square, row, _unused = csr.grouped_matmul([x[:, :2], y[:1], x], [y[:2], x, x])
    return m * (square + row)


def _semiring(**reduction):
    def function(m, n):
        whole = csr.matmul(m, n, transpose_b=True, **reduction)
        by_dense = csr.matmul(n, m.to_dense() + 0.1, **reduction)
        masked = csr.matmul(m, n.to_dense() + 2, mask=m, **reduction)
        return (whole + masked) * by_dense

    return function


def _attention(function, **options):
    """The mask is a batch, which is repeated over a further axis, and has a bias."""

    def attend(m, n):
        mask, x, y = csr.stack([m, n]), m.to_dense() + 0.1, n.to_dense() - 0.2
        value = tf.stack([x, y, x * y])[:, None, :, :, None] * x[0, :2]
        query, key = (
            (x, y)
            if function is csr.additive_attention
            else (x[..., None] * y[0], y[..., None] * x[0])
        )
        bias = mask.values if function is csr.attention else mask.values[:, None] * x[2]
        return m * tf.reduce_sum(function(query, key, value, mask, bias=bias, **options), [0, 1, 4])

    return attend


def _excluding(m, n):
    dense = csr.matmul(m.to_dense() + 1, n.to_dense() + 2, top_k=1, exclude=n)
    return dense + csr.matmul(m, n, top_k=1, exclude=csr.eye(3)) + csr.matmul(n, m, exclude=n)


# Functions of two 3 x 3 matrices. None is linear, so that second derivatives are not zero.
FUNCTIONS = {
    "product": lambda m, n: csr.matmul(m, n, adjoint_b=True) @ m,
    "masked": lambda m, n: csr.matmul(m, csr.stack([m, n]), transpose_a=True, mask=n),
    "transposes": lambda m, n: m.T @ n.H,
    "add": lambda m, n: (csr.stack([m, n]) - m) @ (m + n),
    "scale": _scale,
    "dense": lambda m, n: CSRMatrix.from_dense(m.to_dense()) @ n.prune(),
    "sparse_tensor": lambda m, n: CSRMatrix.from_sparse_tensor(m.to_sparse_tensor()) @ n,
    "raw_entries": _from_raw_entries,
    "slices": lambda m, n: csr.block_diag([m, n])[2:5].T @ csr.stack([n, m])[1],
    "indexing": lambda m, n: m[[2, 0, 2]][:, [1, 1, 0]] @ n[::-1, ::-1] * m[[0, 0, 1], [1, 1, 2]],
    "elementwise": lambda m, n: (csr.stack([m, n]) * (m + n)) ** 2,
    "subsets": lambda m, n: csr.triu(m) @ csr.tril(n.filter(tf.range(n.nnz) > 0), 1),
    "joined": lambda m, n: (
        csr.concat([m, n], 1) @ csr.concat([n, m[:2].pad([3, 3], m[:2].nnz + 2)], 0)
    ),
    "diagonals": lambda m, n: csr.diags([m.diagonal(1), n.diagonal(), n.sum()], [-1, 0, 2]) @ m,
    "neighbors": lambda m, n: csr.sample_neighbors(m + n, [1, 2, 1], 2, seed=3)[0] ** 2,
    "bags": lambda m, n: m * csr.embedding_bag(m, n.to_dense()),
    "reductions": lambda m, n: m * ((m + n).diagonal() * n.sum()),
    "dense_operand": lambda m, n: m * (m @ n.to_dense()),
    "dense_batches": _dense_batches,
    "vectors": lambda m, n: m * (csr.matvec(m, n.sum(0), adjoint_a=True) * (m.sum(1) @ n)),
    "sampled": lambda m, n: csr.matmul(csr.stack([m, n]).to_dense(), n.to_dense(), mask=m),
    "mixed_mask": lambda m, n: csr.matmul(m.to_dense(), n, mask=m),
    "outer": lambda m, n: csr.outer(m.sum(0), n.sum(1), mask=n),
    "kron": lambda m, n: csr.kron(m, csr.stack([n, m])),
    "segments": _segments,
    "groups": _groups,
    "variants": _stock_product,
    "mean": _semiring(reduce="mean"),
}


def _by_dense_operand_alone(**reduction):
    """That gradient is an op of its own, whose gradients this lets the tests take."""

    def function(m, n):
        x = n.to_dense() + 0.1 * tf.range(3, dtype=n.dtype)[:, None]
        with tf.GradientTape() as tape:
            tape.watch(x)
            squares = tf.square(csr.matmul(m, x, **reduction)[::2])  # The other row is empty.
        return m * tape.gradient(squares, x)

    return function


REAL_FUNCTIONS = {
    "selected": lambda m, n: csr.matmul(m, n, top_k=1) + csr.matmul(n, m, mask=n, threshold=0.01),
    "excluding": _excluding,
    "max_times": _semiring(reduce="max"),
    "min_plus": _semiring(reduce="min", combine="add"),
    "max_by_dense": _by_dense_operand_alone(reduce="max"),
    "min_plus_by_dense": _by_dense_operand_alone(reduce="min", combine="add"),
    "extremes": lambda m, n: m * (m.max(0) * n.min(-1, explicit=True) + n.mean()),
    "softmax": lambda m, n: m.softmax() @ n.softmax(0),
    "attention": _attention(csr.attention),
    "additive_attention": _attention(csr.additive_attention, dropout=0.3, seed=7),
}
FUNCTIONS |= REAL_FUNCTIONS


def on_values(name, dtype):
    """The function on the values of both matrices, and those values."""
    rng = np.random.default_rng(5)
    patterns = [[1, 1, 0], [0, 0, 0], [1, 0, 1]], [[1, 0, 1], [0, 1, 0], [1, 0, 0]]
    m, n = map(CSRMatrix.from_dense, patterns)

    def function(values):
        return FUNCTIONS[name](m.with_values(values[:4]), n.with_values(values[4:])).values

    return function, tf.constant(random_values(rng, 8, dtype.as_numpy_dtype))


def gradient_of(function):
    def gradient(values):
        with tf.GradientTape() as tape:
            tape.watch(values)
            loss = tf.reduce_sum(tf.square(function(values)))
        return tape.gradient(loss, values)

    return gradient


def assert_matches_finite_differences(function, values):
    (theoretical,), (numerical,) = tf.test.compute_gradient(function, [values], delta=1e-6)
    assert np.abs(numerical).max() > 1e-3
    np.testing.assert_allclose(theoretical, numerical, atol=1e-6, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, tf.float64) for name in FUNCTIONS]
    + [(name, tf.complex128) for name in FUNCTIONS if name not in REAL_FUNCTIONS],
    ids=lambda value: getattr(value, "name", value),
)
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("graph", [False, True], ids=["eager", "graph"])
def test_against_finite_differences(name, dtype, order, graph, soft_placement):
    function, values = on_values(name, dtype)
    function = gradient_of(function) if order == 2 else function
    assert_matches_finite_differences(tf.function(function) if graph else function, values)


@pytest.mark.parametrize("name", ["product", "raw_entries", "max_times", "additive_attention"])
def test_third_order(name, soft_placement):
    function, values = on_values(name, tf.float64)
    assert_matches_finite_differences(gradient_of(gradient_of(function)), values)


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if name != "variants"])
@pytest.mark.parametrize("graph", [False, True], ids=["eager", "graph"])
def test_forward_mode_and_jacobians(name, graph, soft_placement):
    function, values = on_values(name, tf.float64)
    direction = tf.range(8, dtype=tf.float64)

    def derivatives(values):
        with tf.autodiff.ForwardAccumulator(values, direction) as forward:
            tangent = forward.jvp(function(values))
        with tf.GradientTape() as tape:
            tape.watch(values)
            result = function(values)
        return tangent, tape.jacobian(result, values)

    tangent, jacobian = (tf.function(derivatives) if graph else derivatives)(values)
    _, (numerical,) = tf.test.compute_gradient(function, [values], delta=1e-6)
    np.testing.assert_allclose(jacobian, numerical, atol=1e-7)
    np.testing.assert_allclose(tangent, numerical @ direction.numpy(), atol=1e-6)


def test_vectorized_map(run, soft_placement):
    function, values = on_values("product", tf.float64)
    samples = tf.stack([values, 2 * values, -values])
    for each in function, gradient_of(function):
        results = run(lambda samples, each=each: tf.vectorized_map(each, samples), samples)
        assert_close(results, [each(sample) for sample in samples])


def test_only_the_gradients_that_are_asked_for_are_computed():
    @tf.function
    def by_left(a, b):
        with tf.GradientTape() as tape:
            tape.watch(a)
            loss = (a @ b).sum()
        return tape.gradient(loss, a)

    graph = by_left.get_concrete_function(csr.eye(2), 2 * csr.eye(2)).graph
    types = [op.type for op in graph.get_operations()]
    assert types.count("TfCsrMaskedMatMul") == 1 and "TfCsrMatMulGradients" not in types


@pytest.mark.parametrize("flags", FLAG_PAIRS, ids=str)
def test_one_gradient_alone_equals_its_half_of_both(summation, rng, flags):
    """The kernels differ for one gradient, for both, and for both where only one is read."""

    def gradients(operands, watched):
        with tf.GradientTape() as tape:
            tape.watch(watched)
            values = csr.matmul(*operands, **flags).values
        return [m.values for m in tape.gradient(values, watched, values)]

    for batches in BATCH_PAIRS:
        operands = [*map(to_matrix, random_operands(rng, *batches, flags, np.complex128))]
        for index, half in enumerate(gradients(operands, operands)):
            assert_close(gradients(operands, [operands[index]])[0], half)
            if batches == ((), ()):
                assert_close(tf.function(lambda ms, i=index: gradients(ms, ms)[i])(operands), half)


def test_stored_zeros_get_gradients_and_the_mask_gets_none():
    zeros, mask = 0 * csr.eye(2), csr.eye(2)
    with tf.GradientTape() as tape:
        tape.watch([zeros, mask])
        loss = csr.matmul(zeros, 3 * csr.eye(2), mask=mask).sum()
    by_zeros, by_mask = tape.gradient(loss, [zeros, mask])
    assert by_zeros.values.numpy().tolist() == [3, 3] and by_mask is None


def test_gathered_values(run):
    def gradient(m):
        with tf.GradientTape() as tape:
            tape.watch(m)
            loss = tf.gather((m @ m).values, [1, 1]) + tf.gather(m.values, [0])
        return tape.gradient(loss, m).values

    assert run(gradient, CSRMatrix.from_dense(np.diag([1.0, 2.0]))).numpy().tolist() == [2, 8]


def test_training_a_variable(run):
    pattern, target = CSRMatrix.from_dense([[1.0, 1.0], [0, 1.0]]), [[4.0, 5.0], [0, 9.0]]
    values = tf.Variable([1.0, 1.0, 1.0])

    def step():
        with tf.GradientTape() as tape:
            m = pattern.with_values(values)
            loss = tf.reduce_sum(((m @ m).to_dense() - target) ** 2)
        values.assign_sub(0.01 * tape.gradient(loss, values))

    step = step if run.mode == "eager" else tf.function(step)
    for _ in range(100):
        step()
    np.testing.assert_allclose(values, [2, 1, 3], atol=1e-3)
