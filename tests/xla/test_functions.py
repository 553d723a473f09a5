"""Each public function that compiles, and its gradients, against dense algebra."""

import numpy as np
import pytest
import tensorflow as tf
from matrices import Runner, assert_close, assert_matrix, random_sparse, stored, to_matrix, widened

import tf_csr_ops as csr
from tf_csr_ops import CSRMatrix

PTR = [0, 1, 1, 4]


def T(x):
    return tf.linalg.matrix_transpose(x)


def dense_kron(a, b):
    product = a[..., :, None, :, None] * b[..., None, :, None, :]
    return tf.reshape(product, [*product.shape[:-4], 16, 16])


def dense_segments(x, weights):
    return tf.concat([x[PTR[i] : PTR[i + 1]] @ weights[i] for i in range(3)], 0)


def reversed_coo(m):
    return CSRMatrix.from_coo(m.indices[::-1], m.values[::-1], tf.shape(m))


def dense_block_diag(a, b):
    return tf.pad(a, [[0, 4], [0, 4]]) + tf.pad(b, [[4, 0], [4, 0]])


# Each function, and the same on dense tensors. `m` is 4 x 4, `n` is a batch of three such, and `x`
# is dense and 4 x 4. On the dense side, `on` is 1 at the entries of `m` and 0 elsewhere.
FUNCTIONS = {
    "sparse_dense": (lambda m, n, x: n @ (m @ x), lambda m, n, x, on: n @ (m @ x)),
    "dense_sparse": (lambda m, n, x: csr.matmul(x, n), lambda m, n, x, on: x @ n),
    "adjoint": (
        lambda m, n, x: csr.matmul(n, x, adjoint_a=True, transpose_b=True),
        lambda m, n, x, on: tf.linalg.adjoint(n) @ T(x),
    ),
    "vectors": (
        lambda m, n, x: csr.matvec(n, x[0], transpose_a=True) + m @ x[1],
        lambda m, n, x, on: tf.linalg.matvec(T(n), x[0]) + tf.linalg.matvec(m, x[1]),
    ),
    "masked": (
        lambda m, n, x: csr.matmul(m, n, transpose_b=True, mask=m),
        lambda m, n, x, on: (m @ T(n)) * on,
    ),
    "masked_dense": (
        lambda m, n, x: csr.matmul(x, x, mask=m),
        lambda m, n, x, on: (x @ x) * on,
    ),
    "masked_mixed": (
        lambda m, n, x: csr.matmul(n, x, mask=m) * csr.matmul(x, m, True, mask=m).sum(0),
        lambda m, n, x, on: (n @ x) * on * tf.reduce_sum((T(x) @ m) * on, 0),
    ),
    "outer": (
        lambda m, n, x: csr.outer(x[0], x[1], mask=m),
        lambda m, n, x, on: x[0][:, None] * x[1] * on,
    ),
    "transposes": (
        lambda m, n, x: n.H @ m.T.to_dense(),
        lambda m, n, x, on: tf.linalg.adjoint(n) @ T(m),
    ),
    "sums": (
        lambda m, n, x: n.sum((0, 1)) + m.sum(1) * m.sum(),
        lambda m, n, x, on: tf.reduce_sum(n, (0, 1)) + tf.reduce_sum(m, 1) * tf.reduce_sum(m),
    ),
    "scaling": (lambda m, n, x: -(n * x) / 2 * x[0], lambda m, n, x, on: -(n * x) / 2 * x[0]),
    "diagonal": (lambda m, n, x: n.diagonal(), lambda m, n, x, on: tf.linalg.diag_part(n)),
    "kron": (lambda m, n, x: csr.kron(m, n), lambda m, n, x, on: dense_kron(m, n)),
    "with_values": (
        lambda m, n, x: m.with_values(tf.gather_nd(x, m.indices)),
        lambda m, n, x, on: x * on,
    ),
    "segments": (
        lambda m, n, x: csr.segment_matmul(x, PTR, n.to_dense()),
        lambda m, n, x, on: dense_segments(x, n),
    ),
    "groups": (
        lambda m, n, x: tf.concat(csr.grouped_matmul([x[:1], x[:, :2]], [m.to_dense(), x[:2]]), 0),
        lambda m, n, x, on: tf.concat([x[:1] @ m, x[:, :2] @ x[:2]], 0),
    ),
    "from_coo": (lambda m, n, x: reversed_coo(n), lambda m, n, x, on: n),
    "from_csr": (
        lambda m, n, x: CSRMatrix.from_csr(m.row_pointers, m.col_indices, m.values, tf.shape(m)),
        lambda m, n, x, on: m,
    ),
    "sparse_tensor": (
        lambda m, n, x: csr.matmul(m.to_sparse_tensor(), x),
        lambda m, n, x, on: m @ x,
    ),
    "concat": (
        lambda m, n, x: csr.concat([csr.concat([n, n.T], 2), csr.concat([n, 2 * n], -1)], 1),
        lambda m, n, x, on: tf.concat([tf.concat([n, T(n)], 2), tf.concat([n, 2 * n], 2)], 1),
    ),
    "pad": (
        lambda m, n, x: n.pad([4, 5, 6], nnz=48),
        lambda m, n, x, on: tf.pad(n, [[0, 1], [0, 1], [0, 2]]),
    ),
    "diags": (
        lambda m, n, x: csr.diags([n.diagonal(-1), x[0, 0]], [1, 0], tf.shape(m)),
        lambda m, n, x, on: (
            tf.linalg.diag(tf.linalg.diag_part(n[:, 1:]), k=1) + x[0, 0] * tf.eye(4, dtype=m.dtype)
        ),
    ),
    "elements": (
        lambda m, n, x: n[:, [0, 0, -1], [1, 1, 2]] + m[1, 1],
        lambda m, n, x, on: tf.stack([n[:, 0, 1], n[:, 0, 1], n[:, 3, 2]], 1) + m[1, 1],
    ),
    "elementwise": (
        lambda m, n, x: (m * m.conj() ** 2).map_values(tf.sin),
        lambda m, n, x, on: tf.sin(m * tf.math.conj(m * m)),
    ),
    "embedding_bag": (lambda m, n, x: csr.embedding_bag(n, x), lambda m, n, x, on: n @ x),
    "permuted": (lambda m, n, x: tf.transpose(n), lambda m, n, x, on: tf.transpose(n)),
    "combined": (
        lambda m, n, x: csr.stack([csr.block_diag([m, m.T]), csr.eye(8, dtype=m.dtype)]),
        lambda m, n, x, on: tf.stack([dense_block_diag(m, T(m)), tf.eye(8, dtype=m.dtype)]),
    ),
}


@pytest.fixture(params=["compiled", "compiled_relaxed"])
def run(request):
    return Runner(request.param)


def as_dense(x):
    return x.to_dense() if isinstance(x, CSRMatrix) else x


def operands(rng, dtype):
    """The arguments of the sparse functions, and those of the dense ones in a wide dtype."""
    m, n = random_sparse(rng, (4, 4), dtype), random_sparse(rng, (3, 4, 4), dtype)
    x = to_matrix(random_sparse(rng, (4, 4), dtype, max_row=40), dtype).to_dense()
    dense = [tf.constant(widened(each)) for each in (m, n, x)]
    return (to_matrix(m, dtype), to_matrix(n, dtype), x), (
        *dense,
        tf.cast(stored(m), dense[0].dtype),
    )


def test_values(run, dtype, rng):
    sparse, dense = operands(rng, dtype)
    # One function for all, since compiling takes far longer than running.
    results = run(lambda *xs: {name: f(*xs) for name, (f, _) in FUNCTIONS.items()}, *sparse)
    for name, (_, oracle) in FUNCTIONS.items():
        assert results[name].dtype == dtype
        assert_close(as_dense(results[name]), oracle(*dense), dtype)


def derivatives(function, variables):
    """The gradient of a loss that is not linear, and the gradient of that gradient's size."""

    def size(tensors):
        return sum(tf.reduce_sum(tf.math.real(t * tf.math.conj(t))) for t in tensors)

    with tf.GradientTape() as outer:
        outer.watch(variables)
        with tf.GradientTape() as inner:
            inner.watch(variables)
            loss = size([as_dense(function(*variables))])
        first = inner.gradient(loss, variables, unconnected_gradients="zero")
        steepness = size(first)
    return *first, *outer.gradient(steepness, variables, unconnected_gradients="zero")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_first_and_second_derivatives(run, rng, name):
    dtype = tf.complex128 if run.mode == "compiled" else tf.float64
    (m, n, x), (*_, on) = operands(rng, dtype)
    function, oracle = FUNCTIONS[name]

    def sparse(m, n, x):
        return derivatives(
            lambda u, v, x: function(m.with_values(u), n.with_values(v), x), [m.values, n.values, x]
        )

    def dense(u, v, x):
        scattered = (tf.scatter_nd(a.indices, w, a.shape) for a, w in ((m, u), (n, v)))
        return oracle(*scattered, x, on)

    expected = derivatives(dense, [m.values, n.values, x])
    assert all(
        np.abs(np.concatenate(half, None)).max() > 0 for half in (expected[:3], expected[3:])
    )
    for result, wanted in zip(run(sparse, m, n, x), expected, strict=True):
        np.testing.assert_allclose(tf.convert_to_tensor(result), wanted, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("seed", range(8))
def test_random_shapes_including_empty_ones(seed):
    rng = np.random.default_rng(seed)
    rows, inner, width = rng.choice([0, 1, 5, 70], 3)
    batch = [(), (0,), (2,), (2, 1)][seed % 4]
    a, x = random_sparse(rng, (*batch, rows, inner)), rng.normal(size=(inner, width))
    transposed, product, sums = Runner("compiled")(
        lambda m, x: (reversed_coo(m).T, m @ x, m.sum(-2)), to_matrix(a), tf.constant(x)
    )
    assert_matrix(transposed, a.dense().swapaxes(-1, -2), stored(a).swapaxes(-1, -2))
    assert_close(product, a.dense() @ x)
    assert_close(sums, a.dense().sum(-2))


def test_a_large_product_has_the_same_bits_as_without_xla(rng, fixed_order):
    """It is large enough to be shared among threads."""
    m = to_matrix(random_sparse(rng, (20_000, 20_000), tf.float32, max_row=30))
    x = tf.constant(rng.normal(size=(20_000, 16)), tf.float32)

    def products(m, x):
        return m.T @ x, csr.matmul(m, m, mask=m).values

    for result, expected in zip(Runner("compiled")(products, m, x), products(m, x), strict=True):
        assert result.numpy().tobytes() == expected.numpy().tobytes()


def test_segments_can_be_computed_as_the_function_runs(rng):
    x, weights = rng.normal(size=(6, 3)), rng.normal(size=(2, 3, 4))

    @tf.function(jit_compile=True)
    def by_expert(share):
        first = tf.reduce_sum(tf.cast(tf.random.stateless_uniform([6], [1, 2]) < share, tf.int32))
        return first, csr.segment_matmul(x, tf.stack([0, first, 6]), weights)

    sizes = set()
    for share in 0.0, 0.5, 1.0:
        first, product = by_expert(tf.constant(share))
        sizes.add(int(first))
        assert_close(product, np.vstack([x[:first] @ weights[0], x[first:] @ weights[1]]))
    assert len(sizes) == 3
