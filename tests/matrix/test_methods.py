"""Methods and operators, against dense algebra."""

import itertools

import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from matrices import assert_close, assert_matrix, random_sparse, storage_dtype, stored, to_matrix
from oracle import Batch, random_batch

import tf_csr_ops as csr
from tf_csr_ops import CSRMatrix

SHAPES = [(5, 7), (3, 6, 4), (2, 1, 3, 4), (0, 3), (2, 3, 0), (0, 2, 2)]


def test_transposes_and_diagonal(run, dtype, rng):
    for shape in SHAPES:
        batch = random_sparse(rng, shape, dtype)
        t, h, diagonal = run(lambda m: (m.T, m.H, m.diagonal()), to_matrix(batch, dtype))
        dense, pattern = batch.dense().swapaxes(-1, -2), stored(batch).swapaxes(-1, -2)
        assert_matrix(t, dense, pattern, dtype)
        assert_matrix(h, dense.conj(), pattern, dtype)
        assert_close(diagonal, np.diagonal(dense, axis1=-2, axis2=-1), dtype)


def test_sums_over_any_axes(run, dtype, rng):
    for shape in SHAPES:
        batch = random_sparse(rng, shape, dtype)
        subsets = (itertools.combinations(range(len(shape)), n) for n in range(len(shape) + 1))
        axes = [None, -1, -2, *itertools.chain(*subsets)]

        def sums(m, axes=axes):
            return [m.sum(axis) for axis in axes], m.sum(0, keepdims=True)

        results, kept = run(sums, to_matrix(batch, dtype))
        for axis, result in zip(axes, results, strict=True):
            assert result.dtype == dtype
            assert_close(result, batch.dense().sum(axis), dtype)
        assert_close(kept, batch.dense().sum(0, keepdims=True), dtype)


def test_sums_of_long_rows(rng):
    sizes = [0, 1, 31, 32, 33, 1023, 1025, 0, 40_000, 5, 70_000, 64]
    batch = random_batch(rng, (2, 6, 300_000), sizes, np.float64)
    for axis in None, 0, 1, 2, (1, 2), (0, 2):
        np.testing.assert_allclose(to_matrix(batch).sum(axis), batch.dense().sum(axis), atol=1e-10)


@pytest.mark.parametrize("half", [tf.float16, tf.bfloat16])
def test_halves_are_summed_in_float32(half):
    row = CSRMatrix.from_dense(np.ones((1, 4096)), half)
    repeated = CSRMatrix.from_coo(np.zeros((4096, 2), int), np.ones(4096), [1, 1], half)
    one = csr.eye(1, half)
    for total in row.sum(), row.T.sum(0), repeated.values, (row @ row.T).values:
        assert np.float32(total.numpy()) == 4096
    assert np.float32(csr.matmul(row, row, transpose_b=True, mask=one).values.numpy()) == 4096


def test_prune_with_values_and_astype(run, dtype, rng):
    for shape in (40, 9), *SHAPES:
        batch = random_sparse(rng, shape, dtype)
        zeroed = batch.with_values(batch.tall.data * (rng.random(batch.tall.nnz) < 0.5))

        def change(m, values):
            changed = m.with_values(values)
            return changed, changed.prune(), changed.astype(tf.complex128)

        values = tf.constant(zeroed.tall.data.astype(dtype.as_numpy_dtype))
        changed, pruned, widened = run(change, to_matrix(batch, dtype), values)
        assert_matrix(changed, zeroed.dense(), stored(batch), dtype)
        assert_matrix(pruned, zeroed.dense(), zeroed.dense() != 0, dtype)
        assert_matrix(widened, zeroed.dense(), stored(batch), tf.complex128)


def test_sums_and_differences(run, dtype, rng):
    for batches in [((), ()), ((3,), (3,)), ((3,), ()), ((2, 1), (3,)), ((0,), ())]:
        a, b = (random_sparse(rng, (*batch, 5, 6), dtype) for batch in batches)
        operands = to_matrix(a, dtype), to_matrix(b, dtype)
        total, difference, zero = run(lambda m, n: (m + n, m - n, m + -m), *operands)
        assert_matrix(total, a.dense() + b.dense(), stored(a) | stored(b), dtype)
        assert_matrix(difference, a.dense() - b.dense(), stored(a) | stored(b), dtype)
        assert_matrix(zero, 0 * a.dense(), stored(a), dtype)


def test_a_sum_with_hub_rows(rng):
    a, b = (
        random_batch(rng, (4, 200_000), n, np.float64) for n in ([90_000, 0, 3, 9], [50_000] * 4)
    )
    assert_matrix(to_matrix(a) + to_matrix(b), a.dense() + b.dense(), stored(a) | stored(b))


def test_sums_with_other_sparse_types():
    m = csr.eye(2)
    assert sum([m, m]).values.numpy().tolist() == [2, 2]
    for other in sp.csr_array([[0, 2.0], [0, 0]]), tf.SparseTensor([[0, 1]], [2.0], [2, 2]):
        assert (other + m).to_dense().numpy().tolist() == [[1, 2], [0, 1]]
        assert (other - m).to_dense().numpy().tolist() == [[-1, 2], [0, -1]]
        assert (m - other).to_dense().numpy().tolist() == [[1, -2], [0, 1]]


def test_scaling(run, dtype, rng):
    batch = random_sparse(rng, (3, 4, 5), dtype)
    for shape in (), (5,), (4, 1), (3, 1, 1), (3, 1, 5), (3, 4, 5), (1, 1):
        scale = rng.integers(1, 5, shape).astype(storage_dtype(dtype))
        operands = to_matrix(batch, dtype), tf.constant(scale.astype(dtype.as_numpy_dtype))
        right, left, quotient = run(lambda m, s: (m * s, s * m, m / s), *operands)
        assert_matrix(right, batch.dense() * scale, stored(batch), dtype)
        assert_matrix(left, batch.dense() * scale, stored(batch), dtype)
        assert_matrix(quotient, batch.dense() / scale, stored(batch), dtype)


def test_scales_of_other_types(dtype):
    m = csr.eye(2, dtype)
    variable = tf.Variable(tf.cast([2, 2], dtype))
    for scale in 2, 2.0, np.float64(2), np.array([[2], [2]]), [2, 2], variable:
        for scaled in m * scale, scale * m:
            assert_matrix(scaled, 2 * np.eye(2), np.eye(2, dtype=bool), dtype)


def test_scaling_touches_stored_entries_only():
    m = CSRMatrix.from_dense([[1.0, 0], [0, 0]])
    assert (m / m.sum(1, keepdims=True)).to_dense().numpy().tolist() == [[1, 0], [0, 0]]


@pytest.mark.parametrize("shape", [(5, 4), (5, 3, 4), (5, 2, 3, 4)], ids=str)
def test_indexing(run, rng, shape, soft_placement):
    batch = random_sparse(rng, shape)
    keys = [0, 4, -2, np.int32(1), *np.s_[:, 1:3, :-1, -2:, 3:1, 2:99, -99:2, 1:4:1, 2**40 :]]
    results = run(lambda m: [m[key] for key in keys], to_matrix(batch))
    results += run(
        lambda m, i, j: [m[i], m[i:j]], to_matrix(batch), tf.constant(-3), tf.constant(9)
    )
    for key, result in zip([*keys, -3, np.s_[-3:9]], results, strict=True):
        dense, pattern = (np.atleast_2d(x[key]) for x in (batch.dense(), stored(batch)))
        assert_matrix(result, dense, pattern)


def test_iteration(rng):
    batch = random_sparse(rng, (3, 2, 2))
    assert_close([m.to_dense() for m in to_matrix(batch)], batch.dense())


def test_the_widest_matrix():
    width = 2**31 - 1
    m = to_matrix(Batch.from_csr((2, width), [0, 1, 2], [width - 1, 0], np.array([2.0, 0.0])))
    result = (3 * m + m).prune()[0]
    assert (result.indices.numpy().tolist(), result.sum(1).numpy()) == ([[0, width - 1]], [8])


def test_static_shapes():
    @tf.function(input_signature=[CSRMatrix.Spec([None, 4, 5]), CSRMatrix.Spec([2, 1, 5, None])])
    def trace(m, n):
        assert m.T.shape.as_list() == [None, 5, 4]
        assert (m @ n).shape.as_list() == [2, None, 4, None]
        assert csr.matmul(m, n, mask=csr.eye(4)).shape.as_list() == [2, None, 4, 4]
        assert (m + n.T).shape.as_list() == [2, None, 4, 5]
        assert (m[0].shape, m[1:].shape.as_list()) == ((4, 5), [None, 4, 5])
        assert m.sum(1).shape.as_list() == [None, 5] and m.sum().shape == ()
        assert m.diagonal().shape.as_list() == [None, 4]
        assert m.indices.shape.as_list() == [None, 3] and tf.shape(m).shape == [3]
        assert m.to_dense().shape.as_list() == m.to_sparse_tensor().shape.as_list() == [None, 4, 5]
        assert csr.stack([m, m]).shape.as_list() == [2, None, 4, 5]
        assert csr.block_diag([m[0], csr.eye(2)]).shape == (6, 7)
        assert CSRMatrix.from_coo(m.indices, m.values, [tf.shape(m)[0], 4, 5]).shape[1:] == (4, 5)
        assert repr(m) == "<CSRMatrix shape=(None, 4, 5) dtype=float32 nnz=None>"

    trace.get_concrete_function()


def test_combining_matrices_in_a_session():
    """There, `==` on two tensors tells whether they are one object."""
    with tf.Graph().as_default(), tf.device("CPU"), tf.compat.v1.Session() as session:
        m = csr.eye(2)
        stacked, blocks = session.run([f([m, m]).to_dense() for f in (csr.stack, csr.block_diag)])
    np.testing.assert_array_equal(stacked, [np.eye(2)] * 2)
    np.testing.assert_array_equal(blocks, np.eye(4))
