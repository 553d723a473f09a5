"""Each layer against dense float64 algebra."""

import keras
import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from matrices import Runner, assert_close
from models import FORMS, sparse_values

import tf_csr_ops as csr
from tf_csr_ops import layers

BIASED = {"bias_initializer": "random_normal", "activation": "tanh"}


@pytest.fixture(params=FORMS)
def form(request):
    return lambda x: FORMS[request.param](tf.constant(x))


@pytest.fixture(params=["eager", "graph"])
def run(request):
    return Runner(request.param)


def assert_dense_equal(actual, expected):
    assert_close(
        actual.to_dense() if isinstance(actual, csr.CSRMatrix) else actual, expected, tf.float32
    )


def test_sparse_matmul(run, form, rng):
    a, b, mask = (sparse_values(rng, *shape) for shape in [(2, 4, 3), (5, 3), (4, 5)])
    product = a.astype(float) @ b.T
    largest = product * (product == product.max(-1, keepdims=True))
    for options, inputs, expected in [
        ({}, (a, b), product),
        ({}, (a, b, mask), product * (mask != 0)),
        ({"top_k": 1}, (a, b), largest),
        ({"threshold": 1.0}, (a, b), product * (product > 1)),
    ]:
        layer = layers.SparseMatMul(transpose_b=True, **options)
        result = run(lambda *xs, layer=layer: layer(xs), *map(form, inputs))
        assert_dense_equal(result, expected)
        is_sparse = not isinstance(form(a), tf.Tensor)
        spec = layer([keras.KerasTensor(x.shape, sparse=is_sparse) for x in inputs])
        assert (spec.shape, spec.sparse) == (expected.shape, isinstance(result, csr.CSRMatrix))


@pytest.mark.parametrize("shape", [(7, 20), (2, 3, 20)])
@pytest.mark.usefixtures("each_path")
def test_sparse_dense(run, form, shape, rng):
    x, layer = sparse_values(rng, *shape), layers.SparseDense(10, density=0.25, **BIASED)
    layer.build(shape)
    expected = np.tanh(x @ layer.kernel.to_dense().numpy().astype(float) + layer.bias.numpy())
    assert layer.kernel.nnz == 50
    assert_dense_equal(run(layer, form(x)), expected)


def test_sparse_dense_grows_with_nnz_only():
    layer, optimizer = (
        layers.SparseDense(1000, density=1e-7, use_bias=False),
        keras.optimizers.Adam(),
    )
    layer.build((None, 10**8))
    optimizer.build(layer.trainable_weights)
    assert sum(np.prod(v.shape) for v in (*layer.weights, *optimizer.variables)) < 4.2 * 10_000


def test_initial_weights_keep_the_variance(rng):
    x, options = rng.normal(size=(300, 400)), {"kernel_initializer": "lecun_normal"}
    assert np.var(layers.SparseDense(300, density=0.05, **options)(x)) == pytest.approx(1, 0.1)
    ptr = np.arange(0, 301, 30)
    assert np.var(layers.SegmentDense(50, **options)([x, ptr])) == pytest.approx(1, 0.1)


def test_patterns_follow_their_seed():
    def pattern(**options):
        layer = layers.SparseDense(9, **options)
        layer.build((None, 9))
        return layer.kernel.indices.numpy().tolist()

    assert pattern(seed=1) == pattern(seed=1) != pattern(seed=2)
    assert pattern() != pattern()


class UnregisteredL2(keras.regularizers.L2):
    pass


@pytest.mark.parametrize("density", [0.25, 1.0])
def test_pruning_a_dense_layer(density, rng):
    options = BIASED | {"kernel_initializer": "orthogonal"}
    x, dense = (
        sparse_values(rng, 3, 8),
        keras.layers.Dense(5, kernel_regularizer=UnregisteredL2(0.01), **options),
    )
    dense.build(x.shape)
    kernel, pruned = dense.kernel.numpy(), layers.SparseDense.from_dense(dense, density)
    kept = kernel * (abs(kernel) >= np.sort(abs(kernel), None)[-int(40 * density)])
    np.testing.assert_array_equal(pruned.kernel.to_dense(), kept)
    assert_dense_equal(pruned(x), np.tanh(x @ kept.astype(float) + dense.bias.numpy()))
    assert float(sum(pruned.losses)) == pytest.approx(0.01 * np.sum(kept**2))


def dense_graph_conv(layer, features, adjacency):
    a = adjacency + layer.self_loops * tf.eye(adjacency.shape[-1], dtype=tf.float64)
    degrees = tf.reduce_sum(a, -1, keepdims=True)
    inverse = tf.where(degrees > 0, 1 / tf.where(degrees > 0, degrees, 1), 0)
    if layer.normalization == "symmetric":
        root = tf.where(degrees > 0, tf.where(degrees > 0, degrees, 1) ** -0.5, 0)
        a = root * a * tf.linalg.matrix_transpose(root)
    elif layer.normalization == "row":
        a = inverse * a
    for _ in range(layer.hops):
        features = a @ features
    return tf.tanh(features @ tf.cast(layer.kernel, tf.float64) + tf.cast(layer.bias, tf.float64))


def dense_graph_pool(layer, features, adjacency):
    scores = features @ tf.cast(layer.kernel, tf.float64) + tf.cast(layer.bias, tf.float64)
    shares = tf.nn.softmax(tf.tanh(scores))
    s = tf.where(shares >= np.sort(shares)[..., -layer.top_k, None], shares, 0)
    return [tf.matmul(s, x, transpose_a=True) for x in (features, adjacency @ s)]


def check_graph_layer(run, rng, layer, oracle, batch):
    """The outputs, and the gradients by the features, the edge weights and the kernel."""
    features, adjacency = (
        sparse_values(rng, *batch, 6, 4, density=0.8),
        sparse_values(rng, *batch, 6, 6),
    )
    adjacency[..., 2, :] = 0
    layer.build([features.shape, adjacency.shape])

    def outputs_and_gradients(x, a, function=layer):
        with tf.GradientTape() as tape:
            tape.watch([x, getattr(a, "values", a)])
            outputs = [
                y.to_dense() if isinstance(y, csr.CSRMatrix) else y
                for y in tf.nest.flatten(function([x, a]))
            ]
            loss = sum(tf.reduce_sum(y * y) for y in outputs)
        return outputs, tape.gradient(loss, [x, getattr(a, "values", a), layer.kernel])

    wide = (tf.constant(x, tf.float64) for x in (features, adjacency))
    outputs, (by_x, by_a, by_kernel) = outputs_and_gradients(*wide, lambda xs: oracle(layer, *xs))
    actual = run(outputs_and_gradients, tf.constant(features), csr.CSRMatrix.from_dense(adjacency))
    for result, expected in zip(
        tf.nest.flatten(actual), [*outputs, by_x, by_a[adjacency != 0], by_kernel], strict=True
    ):
        np.testing.assert_allclose(result, expected, rtol=1e-3, atol=1e-4)
    for form in FORMS.values():
        results = layer([form(tf.constant(x)) for x in (features, adjacency)])
        for result, expected in zip(tf.nest.flatten(results), outputs, strict=True):
            assert_dense_equal(result, expected)


@pytest.mark.parametrize("normalization", ["symmetric", "row", None])
@pytest.mark.parametrize(
    ("units", "hops", "self_loops", "batch"), [(3, 1, True, ()), (7, 2, False, (2,))]
)
def test_graph_conv(run, rng, normalization, units, hops, self_loops, batch):
    layer = layers.GraphConv(
        units, hops, normalization=normalization, self_loops=self_loops, **BIASED
    )
    check_graph_layer(run, rng, layer, dense_graph_conv, batch)


@pytest.mark.parametrize(("top_k", "batch"), [(1, ()), (2, (3,))])
def test_graph_pool(run, rng, top_k, batch):
    check_graph_layer(run, rng, layers.GraphPool(4, top_k, **BIASED), dense_graph_pool, batch)


def test_padding_changes_nothing(rng):
    features, adjacency = sparse_values(rng, 1, 5, 3, density=1), sparse_values(rng, 1, 5, 5)
    inputs = keras.Input((None, 3)), keras.Input((None, None), sparse=True)
    x = layers.GraphConv(4, **BIASED)([keras.layers.Masking()(inputs[0]), inputs[1]])
    pooled, coarse = layers.GraphPool(3, **BIASED)([x, inputs[1]])
    assert (pooled.shape, coarse.shape, coarse.sparse) == ((None, 3, 4), (None, 3, 3), True)
    model = keras.Model(inputs, [pooled, coarse, keras.layers.GlobalAveragePooling1D()(x)])
    padded = np.pad(features, [(0, 0), (0, 4), (0, 0)]), np.pad(adjacency, [(0, 0), (0, 4), (0, 4)])
    results = model((tf.constant(padded[0]), csr.CSRMatrix.from_dense(padded[1])))
    for result, expected in zip(results, model((features, adjacency)), strict=True):
        assert_dense_equal(result, expected)


def test_a_hub_does_not_overflow_float16():
    keras.mixed_precision.set_global_policy("mixed_float16")
    nodes = 100_000
    star = sp.csr_array((np.ones(nodes), ([0] * nodes, range(nodes))), (nodes, nodes))
    layer = layers.GraphConv(1, normalization="row", kernel_initializer="ones")
    result = layer([tf.ones([nodes, 1]), csr.CSRMatrix.from_scipy(star)])
    assert result.dtype == tf.float16 and np.all(result == 1)
    _, coarse = layers.GraphPool(1)([tf.zeros([nodes, 1]), star])
    assert float(coarse.sum()) == pytest.approx(nodes)


def test_segment_dense(run, form, rng):
    x, ptr, layer = (
        sparse_values(rng, 7, 4),
        tf.constant([0, 3, 3, 7]),
        layers.SegmentDense(2, **BIASED),
    )
    layer.build([x.shape, ptr.shape])
    segments = [0, 0, 0, 2, 2, 2, 2]
    products = np.einsum("ij,ijk->ik", x.astype(float), layer.kernel.numpy()[segments])
    result = run(lambda *xs: layer(xs), form(x), ptr)
    assert_dense_equal(result, np.tanh(products + layer.bias.numpy()[segments]))
    with pytest.raises(tf.errors.InvalidArgumentError, match="ptr must ascend"):
        run(lambda *xs: layer(xs), form(x), tf.constant([0, 4, 3, 7]))


MISTAKES = {
    "units must be a positive integer": lambda: layers.GraphConv(0),
    "hops must be a positive integer": lambda: layers.GraphConv(1, 1.5),
    "normalization must be one of": lambda: layers.GraphConv(1, normalization="column"),
    "density must be above 0": lambda: layers.SparseDense(1, density=2),
    "must be built": lambda: layers.SparseDense.from_dense(keras.layers.Dense(1), 0.5),
    r"called on \[features, adjacency\]": lambda: layers.GraphPool(2)(tf.eye(2)),
    r"called on \[a, b\]": lambda: layers.SparseMatMul()(tf.eye(2)),
    "a known width": lambda: layers.SparseDense(1)(keras.Input((None,))),
    "needs `segments`": lambda: layers.SegmentDense(1)([keras.Input((2,)), keras.Input(())]),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes(message):
    with pytest.raises(ValueError, match=message):
        MISTAKES[message]()
