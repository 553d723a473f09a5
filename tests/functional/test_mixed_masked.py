"""A mask on one sparse and one dense operand, with dot products of very different lengths.

Most tests use small integers, whose sums are exact in any order. So a single term that is lost or
counted twice shows in each dtype that can hold the sum.
"""

import numpy as np
import pytest
import tensorflow as tf
from matrices import integer_tensor, ones, storage_dtype, stored, to_matrix, widened
from oracle import Batch, assert_exact, random_values, small_integers

import tf_csr_ops as csr

# These lie around the lengths at which a device takes a dot product for long, or cuts it in parts.
ROW_SIZES = [0, 1, 3, 4, 5, 64, 65, 128, 129, 1024, 1025, 2048, 2049, 8192, 8193, 20_000]


def rows_of(rng, shape, sizes, dtype=tf.float64):
    """A Batch of small integers, whose tall rows have exactly these sizes."""
    cols = np.concatenate([np.sort(rng.choice(shape[-1], size, replace=False)) for size in sizes])
    values = small_integers(rng, len(cols), storage_dtype(dtype))
    return Batch.from_csr(shape, np.append(0, np.cumsum(sizes)), cols, values)


def multiply(m, x, mask, sparse_is_left=True, flip_sparse=False, flip_dense=False):
    """The entries of `m @ x` that `mask` stores, from a call with the operands laid out as asked.

    With the sparse operand on the right, that call computes the transpose.
    """
    transpose_m, transpose_x = flip_sparse == sparse_is_left, flip_dense == sparse_is_left
    m, x = m.T if flip_sparse else m, tf.linalg.matrix_transpose(x) if flip_dense else x
    if sparse_is_left:
        return csr.matmul(m, x, transpose_a=transpose_m, transpose_b=transpose_x, mask=mask).values
    product = csr.matmul(x, m, transpose_a=transpose_x, transpose_b=transpose_m, mask=mask.T)
    return product.T.values


@pytest.mark.parametrize("sparse_is_left", [True, False], ids=["left", "right"])
def test_long_rows_among_short_ones(run, dtype, rng, sparse_is_left):
    sizes = rng.permutation(ROW_SIZES + [2] * 3000)
    a = rows_of(rng, (len(sizes), 20_000), sizes, dtype)
    x = integer_tensor(rng, (20_000, 3), dtype)
    mask = rows_of(rng, (len(sizes), 3), np.where(sizes == 2, rng.integers(3, size=len(sizes)), 3))
    expected = (a.tall @ widened(x))[stored(mask)]
    operands = to_matrix(a, dtype), x, to_matrix(mask)
    for flips in [(0, 0), (0, 1), (1, 0), (1, 1)] if run.mode == "eager" else [(0, 0)]:
        layout = sparse_is_left, *map(bool, flips)
        assert_exact(run(lambda *xs, layout=layout: multiply(*xs, *layout), *operands), expected)


@pytest.mark.parametrize("mean", [1, 7, 15, 30, 60, 200])
def test_each_size_of_a_gpus_groups(rng, mean):
    a = rows_of(rng, (1001, 2100), [*rng.integers(2 * mean, size=1000), 2100])
    x, mask = integer_tensor(rng, (2100, 9), tf.float64), rows_of(rng, (1001, 9), [9] * 1001)
    for sparse_is_left in True, False:
        values = multiply(to_matrix(a), x, to_matrix(mask), sparse_is_left)
        assert_exact(values, (a.tall @ widened(x)).ravel())


@pytest.mark.parametrize(("size", "entries"), [(1_000_000, 1), (9000, 2000)])
def test_one_long_row_that_few_or_many_entries_meet(rng, size, entries):
    a = rows_of(rng, (500, size), [size] + [1] * 499, tf.float32)
    x = tf.constant(rng.integers(-3, 4, (size, entries), np.int8).astype(np.float32))
    mask = rows_of(rng, (500, entries), [entries] + [1] * 499)
    values = multiply(to_matrix(a), x, to_matrix(mask))
    assert_exact(values, (a.tall @ x.numpy())[stored(mask)])


@pytest.mark.parametrize("sparse_is_left", [True, False], ids=["left", "right"])
def test_gradients_through_long_rows(rng, sparse_is_left):
    """The gradient of the sparse operand is a dot product along a row of the mask."""
    a = rows_of(rng, (40, 200), [200, 0, 150] + [2] * 37)
    mask = rows_of(rng, (40, 9000), [9000, 1500, 0, 700] + [1] * 36)
    m, x = to_matrix(a), integer_tensor(rng, (200, 9000), tf.float64)
    with tf.GradientTape() as tape:
        tape.watch([m, x])
        values = multiply(m, x, to_matrix(mask), sparse_is_left)
    by_m, by_x = tape.gradient(values, [m, x], tf.constant(mask.tall.data))
    assert_exact(values, (a.dense() @ widened(x))[stored(mask)])
    assert_exact(by_m.values, (mask.dense() @ widened(x).T)[stored(a)])
    assert_exact(by_x, a.dense().T @ mask.dense())


@pytest.mark.parametrize("members", [3, 37, 200])
def test_a_gradient_that_sums_over_a_batch(dtype, rng, members):
    """Each entry of the one sparse matrix takes a row of each member of the mask."""
    sizes = rng.integers(4, size=members * 4)
    sizes[[1, 5, -2, -3]] = 9000, 700, 8500, 1500
    mask = rows_of(rng, (members, 4, 9000), sizes, dtype)
    a = rows_of(rng, (4, 3), [3, 2, 3, 1], dtype)
    m, x = to_matrix(a, dtype), integer_tensor(rng, (members, 3, 9000), dtype)
    incoming = to_matrix(mask, dtype)
    with tf.GradientTape() as tape:
        tape.watch(m)
        values = csr.matmul(m, x, mask=incoming).values
    by_m = tape.gradient(values, m, incoming.values)
    assert_exact(values, (widened(a) @ widened(x))[stored(mask)])
    assert_exact(by_m.values, (widened(mask) @ widened(x).conj().swapaxes(1, 2)).sum(0)[stored(a)])


def test_an_empty_batch_gives_a_gradient_of_zeros(rng):
    m = to_matrix(rows_of(rng, (2, 3), [3, 1]))
    with tf.GradientTape() as tape:
        tape.watch(m)
        product = csr.matmul(m, tf.zeros([0, 3, 2], tf.float64), mask=ones(2, 2))
    assert_exact(tape.gradient(product.values, m).values, np.zeros(4))


def test_the_bits_repeat(rng):
    sizes = ROW_SIZES * 4 + [2] * 3000
    a = rows_of(rng, (len(sizes), 20_000), sizes)
    m = to_matrix(a.with_values(random_values(rng, a.tall.nnz, np.float32)))
    x = tf.constant(rng.normal(size=(20_000, 5)), tf.float32)
    mask = ones(len(sizes), 5)
    assert len({multiply(m, x, mask).numpy().tobytes() for _ in range(4)}) == 1
