"""`segment_matmul` and `grouped_matmul`."""

import numpy as np
import pytest
import tensorflow as tf
from matrices import Runner, integer_tensor, widened
from oracle import assert_exact

import tf_csr_ops as csr

Invalid = tf.errors.InvalidArgumentError


@pytest.fixture
def without_tf32():
    tf.config.experimental.enable_tensor_float_32_execution(False)
    yield
    tf.config.experimental.enable_tensor_float_32_execution(True)


def check_segments(run, rng, sizes, inner, cols, dtype):
    ptr = np.cumsum([0, *sizes])
    shapes = (ptr[-1], inner), (len(sizes), inner, cols), (ptr[-1], cols)
    x, weights, incoming = (integer_tensor(rng, shape, dtype) for shape in shapes)

    def product_and_gradients(x, ptr, weights, incoming):
        with tf.GradientTape() as tape:
            tape.watch([x, weights])
            product = csr.segment_matmul(x, ptr, weights)
        assert run.mode == "relaxed" or product.shape == shapes[2]
        return product, *tape.gradient(product, [x, weights], incoming)

    product, by_x, by_weights = run(product_and_gradients, x, tf.constant(ptr), weights, incoming)
    assert (product.shape, by_x.shape, by_weights.shape) == (shapes[2], *shapes[:2])
    product, by_x, by_weights = (result.numpy() for result in (product, by_x, by_weights))
    x, weights, incoming = map(widened, (x, weights, incoming))
    for i, rows in enumerate(map(slice, ptr, ptr[1:])):
        assert_exact(product[rows], x[rows] @ weights[i])
        assert_exact(by_x[rows], incoming[rows] @ weights[i].conj().T)
        assert_exact(by_weights[i], x[rows].conj().T @ incoming[rows])


SEGMENTS = {
    "small": ([3, 0, 1, 7, 0], 5, 3),
    "whole_tiles": ([128, 384], 128, 128),
    "ragged_tiles": ([131, 1, 97], 137, 259),
    "skewed": ([2, 5000, 0, 1100], 24, 40),
    "deep": ([3, 2], 3001, 7),
    "many": ([1, 0, 2] * 300, 8, 8),
    "no_rows": ([0, 0], 3, 2),
    "no_segments": ([], 3, 2),
    "no_inner_size": ([2, 1], 0, 2),
    "no_columns": ([2, 1], 3, 0),
}


@pytest.mark.parametrize("name", SEGMENTS)
def test_segments(name, dtype, rng):
    check_segments(Runner("eager"), rng, *SEGMENTS[name], dtype)


def test_segments_in_graphs(run, dtype, rng):
    check_segments(run, rng, *SEGMENTS["small"], dtype)


@pytest.mark.parametrize("name", ["ragged_tiles", "skewed"])
def test_segments_without_tf32(name, rng, without_tf32):
    check_segments(Runner("eager"), rng, *SEGMENTS[name], tf.float32)


def architecture_of_running_code():
    """The architecture that the running kernels were compiled for, which may predate the GPU."""
    gpu = tf.config.list_physical_devices("GPU")[0]
    major, minor = tf.config.experimental.get_device_details(gpu)["compute_capability"]
    return max(arch for arch in csr.build_info()["cuda_archs"] if arch <= 10 * major + minor)


def test_tf32_follows_tensorflows_setting(device, request):
    x, weights = tf.fill([4, 8], 1 + 2.0**-15), tf.eye(8)[None]
    rounds = device == "GPU" and architecture_of_running_code() >= 80
    assert_exact(csr.segment_matmul(x, [0, 4], weights), tf.ones_like(x) if rounds else x)
    request.getfixturevalue("without_tf32")
    assert_exact(csr.segment_matmul(x, [0, 4], weights), x)


def test_nan_stays_in_its_segment_and_row():
    x = np.ones((5, 3), np.float32)
    x[2, 1] = np.nan
    product = csr.segment_matmul(
        x, np.uint8([0, 1, 4, 5]), [np.eye(3), np.eye(3), np.full((3, 3), np.inf)]
    )
    np.testing.assert_array_equal(product, np.repeat([[1], [1], [np.nan], [1], [np.inf]], 3, 1))


def test_groups_and_their_gradients(run, dtype, rng):
    sizes = [(3, 4, 5), (0, 2, 2), (130, 70, 66), (2, 0, 3), (1, 1500, 2), (1500, 1, 1)]
    xs, ys, incoming = (
        [integer_tensor(rng, (size[i], size[j]), dtype) for size in sizes]
        for i, j in [(0, 1), (1, 2), (0, 2)]
    )

    def products_and_gradients(*operands):
        groups = [list(operands[: len(sizes)]), list(operands[len(sizes) :])]
        with tf.GradientTape() as tape:
            tape.watch(groups)
            products = csr.grouped_matmul(*groups)
        assert run.mode == "relaxed" or [p.shape for p in products] == [g.shape for g in incoming]
        return products, *tape.gradient(products, groups, incoming)

    products, by_xs, by_ys = run(products_and_gradients, *xs, *ys)
    for i, (x, y, g) in enumerate(
        zip(*(map(widened, each) for each in (xs, ys, incoming)), strict=True)
    ):
        assert_exact(products[i], x @ y)
        assert_exact(by_xs[i], g @ y.conj().T)
        assert_exact(by_ys[i], x.conj().T @ g)
    assert csr.grouped_matmul([], []) == []


def test_the_product_and_the_weights_gradient_are_one_op_each():
    @tf.function
    def gradients(x, weights):
        with tf.GradientTape() as tape:
            tape.watch(weights)
            members = tf.unstack(weights)
            products = [
                csr.segment_matmul(x, range(6), weights),
                *csr.grouped_matmul([x] * 5, members),
            ]
        return tape.gradient(products, weights)

    graph = gradients.get_concrete_function(tf.ones([5, 2]), tf.ones([5, 2, 2])).graph
    types = sorted(
        op.type for op in graph.get_operations() if "MatMul" in op.type or "Csr" in op.type
    )
    assert types == [*["TfCsrGroupedMatMul"] * 2, "TfCsrSegmentMatMul", "TfCsrSegmentOuter"]


BAD_POINTERS = {
    r"ptr\[0\] must be 0, not 1": [1, 2, 3, 5],
    r"segment 1 would run from ptr\[1\] = 3 to ptr\[2\] = 2": [0, 3, 2, 5],
    r"segment 0 .* = 4294967297": [0, 2**32 + 1, 2, 5],
    r"ptr\[3\], the last, must be the 5 rows of x, not 4": [0, 1, 2, 4],
    "ptr has 3 elements, but the 3 weights need 4": [0, 1, 5],
}


@pytest.mark.parametrize("message", BAD_POINTERS)
def test_bad_pointers(run, message):
    ptr = tf.constant(BAD_POINTERS[message], tf.int64)
    with pytest.raises((ValueError, Invalid), match=message):
        run(csr.segment_matmul, tf.ones([5, 2]), ptr, tf.ones([3, 2, 2]))


def test_members_that_disagree(run):
    def multiply(*operands):
        return run(lambda *xs: csr.grouped_matmul(xs[:2], xs[2:]), *operands)

    square, mismatch = tf.eye(2), Invalid if run.mode == "relaxed" else ValueError
    with pytest.raises(ValueError, match="member 1 has no partner"):
        multiply(square, square, square)
    with pytest.raises(TypeError, match=r"float32 \(xs\[0\]\) and float64 \(ys\[1\]\)"):
        multiply(square, square, square, tf.eye(2, dtype=tf.float64))
    with pytest.raises(mismatch, match=r"member 1: .* 2 and 3 differ"):
        multiply(square, square, square, tf.eye(3))
    with pytest.raises(ValueError, match=r"ys\[0\] must have rank 2"):
        multiply(square, square, tf.ones(2), square)
    with pytest.raises(TypeError, match=r"xs\[1\] must be dense"):
        multiply(square, csr.eye(2), square, square)
    with pytest.raises(mismatch, match="differ in their inner size"):
        run(csr.segment_matmul, square, tf.constant([0, 2]), tf.ones([1, 3, 3]))
    with pytest.raises(TypeError, match="ptr must be integers"):
        run(csr.segment_matmul, square, tf.constant([0.0, 2.0]), square[None])
