"""Sparse by dense at the sizes from which other kernels take over, or layers share a transpose."""

import numpy as np
import pytest
import tensorflow as tf
from matrices import integer_tensor, to_matrix, widened, with_integers
from oracle import assert_exact, random_batch

import tf_csr_ops as csr

NODES = 33_000


def pruned(rng, shape, dtype):
    """About a sixth is stored, but some rows are empty and some nearly full."""
    sizes = rng.choice([0, shape[-1] // 6, 3 * shape[-1]], np.prod(shape[:-1]), p=[0.1, 0.88, 0.02])
    return with_integers(rng, random_batch(rng, shape, sizes), dtype)


@pytest.mark.parametrize(("rows", "width"), [(2111, 392), (4300, 1032)])
def test_pruned_weights(dtype, rng, rows, width):
    batch = pruned(rng, (rows, 499), dtype)
    x = integer_tensor(rng, (499, width), dtype)
    assert_exact(to_matrix(batch, dtype) @ x, batch.tall @ widened(x))


@pytest.mark.parametrize("x_batch", [(), (3,), (2, 1), (2, 3)], ids=str)
def test_a_batch_of_pruned_weights(rng, x_batch):
    batch = pruned(rng, (3, 700, 300), tf.float32)
    x = integer_tensor(rng, (*x_batch, 300, 520), tf.float32)
    assert_exact(to_matrix(batch) @ x, widened(batch) @ widened(x))


@pytest.mark.parametrize("sizes", [[40, 40], [0, 9000]], ids=["even", "crowded"])
def test_weights_whose_entries_may_crowd_into_few_rows(rng, sizes):
    batch = random_batch(rng, (9000, 700), np.repeat(sizes, [8700, 300]))
    batch, x = with_integers(rng, batch, tf.float32), integer_tensor(rng, (700, 256), tf.float32)
    assert_exact(to_matrix(batch) @ x, batch.tall @ widened(x))


def test_nan_and_infinity_reach_only_the_weights_that_are_stored(rng):
    batch = pruned(rng, (3000, 300), tf.float32)
    x = widened(integer_tensor(rng, (300, 512), tf.float32))
    x[[0, 150, 299], [5, 300, 511]] = np.nan, np.inf, -np.inf
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(to_matrix(batch) @ x, batch.tall @ x)


def test_a_product_so_wide_that_its_scratch_is_used_again(rng):
    a, x = (integer_tensor(rng, (600, width), tf.float32) for width in (600, 20_000))
    product = csr.matmul(csr.CSRMatrix.from_dense(a + 100), x, reduce="max")
    terms = (widened(a) + 100)[:, :, None] * widened(x)[:, ::997]
    assert_exact(product[:, ::997], terms.max(1))


def power_law(rng, size, dtype=tf.float32):
    sizes = np.minimum(8 * rng.zipf(2, size), 4000)
    return with_integers(rng, random_batch(rng, (size, size), sizes), dtype)


def count_transposes(function, rng):
    arguments = to_matrix(power_law(rng, NODES)), tf.ones([NODES, 32])
    compiled = function.experimental_get_compiler_ir(*arguments)("optimized_hlo")
    return compiled.count('custom_call_target="TfCsrTranspose')


def test_a_transposed_product_with_many_terms(dtype, rng):
    batch = power_law(rng, NODES, dtype)
    x = integer_tensor(rng, (NODES, 136), dtype)
    product = csr.matmul(to_matrix(batch, dtype), x, transpose_a=True)
    assert_exact(product, batch.tall.T @ widened(x))


def test_graph_layers_share_the_transpose_of_their_adjacency(rng):
    layers = [csr.layers.GraphConv(32) for _ in range(3)]

    @tf.function(jit_compile=True)
    def gradient(m, x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            h = x
            for layer in layers:
                h = layer([h, m])
        return tape.gradient(h, x)

    assert count_transposes(gradient, rng) == 1


@pytest.mark.parametrize("jit_compile", [False, True], ids=["graph", "xla"])
@pytest.mark.parametrize("dtype", [tf.float32, tf.complex64], ids=lambda dtype: dtype.name)
def test_layers_on_one_matrix_have_right_gradients(rng, dtype, jit_compile):
    batch = power_law(rng, NODES, dtype)
    x, y, incoming = (integer_tensor(rng, (NODES, 32), dtype) for _ in range(3))

    @tf.function(jit_compile=jit_compile)
    def gradients(m, x, y, incoming):
        with tf.GradientTape() as tape:
            tape.watch([x, y])
            total = m @ x - 2 * (m @ y)
        return tape.gradient(total, [x, y], incoming)

    by_x, by_y = gradients(to_matrix(batch, dtype), x, y, incoming)
    expected = batch.tall.conj().T @ widened(incoming)
    assert_exact(by_x, expected)
    assert_exact(by_y, -2 * expected)


@pytest.mark.parametrize(
    ("layers", "own_values", "transposes"), [(1, False, 0), (3, False, 1), (3, True, 0)]
)
def test_layers_on_one_matrix_share_its_transpose(rng, layers, own_values, transposes):
    @tf.function(jit_compile=True)
    def gradient(m, x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            h = x
            for _ in range(layers):
                h = tf.tanh((m.with_values(tf.identity(m.values)) if own_values else m) @ h)
        return tape.gradient(h, x)

    assert count_transposes(gradient, rng) == transposes


def test_the_second_order_through_a_shared_transpose(rng):
    batch = power_law(rng, NODES, tf.float64)
    x, u = (integer_tensor(rng, (NODES, 32), tf.float64) for _ in range(2))

    @tf.function
    def by_values(m, x, u):
        with tf.GradientTape() as outer:
            outer.watch(m.values)
            with tf.GradientTape() as inner:
                inner.watch(x)
                total = m @ x + m @ x
            by_x = inner.gradient(total, x, u)
        return outer.gradient(by_x, m.values, x)

    rows, cols = batch.tall.tocoo().coords
    expected = 2 * (widened(u)[rows] * widened(x)[cols]).sum(1)
    assert_exact(by_values(to_matrix(batch, tf.float64), x, u), expected)
