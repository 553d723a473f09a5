"""SparseDense's two ways to multiply, and its choice between them."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from matrices import Runner
from models import sparse_values

import tf_csr_ops as csr
from tf_csr_ops.layers import SparseDense


def built(width, units, density, **options):
    layer = SparseDense(units, density, seed=0, **options)
    layer.build((None, width))
    return layer


def assert_matches_float64(layer, x, run, sparse_inputs, tolerance):
    """Checks the result and the gradients of half the sum of its squares."""
    given = csr.CSRMatrix.from_dense(x) if sparse_inputs else tf.constant(x)

    def with_gradients(inputs):
        source = inputs.values if sparse_inputs else inputs
        with tf.GradientTape() as tape:
            tape.watch(source)
            y = tf.cast(layer(inputs), tf.float64)
            loss = tf.nn.l2_loss(y)
        return y, *tape.gradient(loss, [source, layer.kernel_values, layer.bias])

    kernel = layer.kernel.to_dense().numpy().astype(float)
    y = x @ kernel + layer.bias.numpy()
    tall_x, tall_y = (each.reshape(-1, each.shape[-1]) for each in (x, y))
    by_x = y @ kernel.T
    by_values = (tall_y.T @ tall_x)[tuple(layer.kernel.T.indices.numpy().T)]
    expected = y, by_x[x != 0] if sparse_inputs else by_x, by_values, tall_y.sum(0)
    for actual, right in zip(run(with_gradients, given), expected, strict=True):
        np.testing.assert_allclose(actual, right, atol=tolerance * abs(right).max())


@pytest.mark.usefixtures("each_path")
@pytest.mark.parametrize("mode", ["eager", "relaxed", "compiled"])
@pytest.mark.parametrize("sparse_inputs", [False, True], ids=["dense_inputs", "sparse_inputs"])
@pytest.mark.parametrize("shape", [(7, 20), (2, 3, 20)])
def test_results_and_gradients(rng, shape, sparse_inputs, mode):
    layer = built(20, 10, 0.25, bias_initializer="random_normal")
    assert_matches_float64(layer, sparse_values(rng, *shape), Runner(mode), sparse_inputs, 1e-5)


@pytest.mark.usefixtures("each_path")
@pytest.mark.parametrize(
    ("policy", "tolerance"), [("mixed_float16", 5e-3), ("mixed_bfloat16", 4e-2), ("float64", 1e-12)]
)
def test_other_dtypes(rng, policy, tolerance):
    layer = built(20, 10, 0.25, dtype=policy)
    x = sparse_values(rng, 7, 20).astype(layer.variable_dtype)
    assert layer(x).dtype == layer.compute_dtype
    assert_matches_float64(layer, x, Runner("graph"), False, tolerance)


@pytest.mark.usefixtures("each_path", "fixed_order")
def test_under_op_determinism(rng):
    assert_matches_float64(
        built(20, 10, 0.25), sparse_values(rng, 7, 20), Runner("graph"), False, 1e-5
    )


@pytest.mark.usefixtures("each_path")
def test_an_empty_batch_and_a_wrong_width():
    layer = built(20, 10, 0.25)
    assert layer(tf.zeros([0, 20])).shape == (0, 10)
    with pytest.raises(ValueError, match=r"width 20, not shape \(3, 21\)"):
        layer(tf.zeros([3, 21]))


def multiplies_densely(layer, rows, convert=tf.constant):
    """Only on the dense path does a NaN reach the units that have no weight for its input."""
    x = np.zeros((rows, layer.kernel.shape[0]), np.float32)
    x[0, 0] = np.nan
    return bool(np.isnan(layer(convert(x))[0]).all())


@pytest.mark.parametrize(
    ("size", "density", "rows", "expected"),
    [
        (1024, 0.5, 512, True),
        (1024, 0.001, 512, False),
        (1024, 0.5, 1, False),
        (32, 0.01, 512, True),
    ],
    ids=["full", "nearly_empty", "one_row", "narrow"],
)
def test_the_choice(size, density, rows, expected):
    assert multiplies_densely(built(size, size, density), rows) == expected


def test_the_choice_depends_on_the_device_and_on_gradients(device):
    assert multiplies_densely(built(1024, 1024, 0.12), 1024) == (device == "GPU")
    layer = built(1024, 1024, 0.5)
    with tf.GradientTape():
        assert multiplies_densely(layer, 1) == (device == "CPU")


@pytest.mark.parametrize(("density", "expected"), [(0.05, False), (0.5, True)])
def test_the_choice_for_sparse_inputs(density, expected):
    assert multiplies_densely(built(64, 64, density), 1, csr.CSRMatrix.from_dense) == expected


@pytest.mark.usefixtures("fixed_order")
def test_op_determinism_keeps_the_cpu_on_the_sparse_path(device):
    assert multiplies_densely(built(64, 64, 0.5), 512) == (device == "GPU")


def test_a_huge_kernel_stays_sparse():
    """It is so narrow that it would otherwise be dense. Only the trace is made."""
    layer = SparseDense(2, density=1e-7)
    layer.build((None, 2**27 + 1))
    call = tf.function(layer).get_concrete_function(tf.TensorSpec([None, 2**27 + 1]))
    assert "MatMul" not in {op.type for op in call.graph.get_operations()}


def test_an_export_for_any_batch_size_is_dense_and_follows_set_pattern(rng, tmp_path):
    first, second = ((rng.permutation(200) < 100).reshape(20, 10) for _ in range(2))
    layer = SparseDense(10, pattern=first)
    model = keras.Sequential([keras.Input((20,), name="x"), layer])
    layer.set_pattern(second, None)
    csr.export(model, tmp_path / "model")
    x = rng.normal(size=(2, 20)).astype(np.float32)
    x[1, 0] = np.inf
    loaded = tf.saved_model.load(tmp_path / "model")
    (served,) = tf.nest.flatten(loaded.serve(x=x))
    kernel = layer.kernel.to_dense().numpy().astype(float)
    assert np.array_equal(kernel != 0, first & second) and not np.isfinite(served[1]).any()
    np.testing.assert_allclose(served[0], x[0] @ kernel, atol=1e-5)
