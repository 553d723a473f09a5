"""tf.data slices a matrix of rank 2 into rows, and batches the rows to a matrix again."""

import pickle

import keras
import numpy as np
import pytest
import tensorflow as tf
from matrices import assert_close, assert_matrix, random_sparse, stored, to_matrix

import tf_csr_ops as csr
from tf_csr_ops import CSRMatrix

pytestmark = pytest.mark.usefixtures("soft_placement")
Dataset = tf.data.Dataset


@pytest.fixture
def matrix(rng):
    return random_sparse(rng, (7, 5))


def assert_batches(dataset, dense, size):
    for start, m in zip(range(0, len(dense), size), dataset, strict=True):
        assert type(m) is CSRMatrix
        assert_matrix(m, dense[start : start + size], dense[start : start + size] != 0)


def test_a_row_is_a_matrix_of_one_row(matrix):
    m = to_matrix(matrix)
    rows = Dataset.from_tensor_slices(m)
    assert len(rows) == 7 and rows.element_spec.shape == (1, 5)
    square = tf.function(lambda x: x @ x.T, [CSRMatrix.Spec([None, 5], tf.float64)])
    for i, row in enumerate(rows):
        dense = matrix.dense()[i : i + 1]
        assert isinstance(row, CSRMatrix)
        assert_matrix(row, dense, dense != 0)
        assert row == m[i] and m[i] == row and row != m
        assert pickle.loads(pickle.dumps(row)) == row
        assert_close(square(row).to_dense(), dense @ dense.T)


@pytest.mark.parametrize("size", [1, 2, 3, 9])
def test_rows_are_batched_to_rank_two(matrix, size):
    batches = Dataset.from_tensor_slices(to_matrix(matrix)).batch(size)
    assert batches.element_spec == CSRMatrix.Spec([None, 5], tf.float64)
    assert_batches(batches, matrix.dense(), size)


def test_shuffled_rows_stay_with_their_labels(rng, dtype):
    matrix = random_sparse(rng, (7, 5), dtype)
    rows = Dataset.from_tensor_slices((to_matrix(matrix, dtype), np.arange(7)))
    rows = rows.shuffle(7, seed=0).map(lambda row, i: (row, -i)).repeat(2)
    batches = rows.batch(3, drop_remainder=True).prefetch(1)
    assert batches.element_spec[0] == CSRMatrix.Spec([3, 5], dtype) and len(batches) == 4
    for m, labels in batches:
        assert_matrix(m, matrix.dense()[-labels], stored(matrix)[-labels], dtype)


@pytest.mark.parametrize(
    ("change", "oracle"),
    [
        (lambda row: 2 * abs(row) + row, lambda x: 2 * abs(x) + x),
        (lambda row: row.filter(row.values > 0), lambda x: x * (x > 0)),
        (lambda row: row[:, 1:4], lambda x: x[:, 1:4]),
        (lambda row: row @ csr.eye(5, 3, tf.float64), lambda x: x[:, :3]),
        (lambda row: tf.cast(row, tf.float64), lambda x: x),
        (lambda row: tf.cond(row.nnz > 1, lambda: -row, lambda: -row.prune()), lambda x: -x),
        (tf.function(lambda row: row.map_values(tf.sin)), np.sin),
    ],
    ids=["arithmetic", "filter", "columns", "product", "cast", "cond", "function"],
)
def test_a_changed_row_is_still_a_row(matrix, change, oracle):
    rows = Dataset.from_tensor_slices(to_matrix(matrix)).map(change)
    assert_batches(rows.batch(4), oracle(matrix.dense()), 4)


def test_other_matrices_of_one_row_are_still_stacked(rng):
    batch = random_sparse(rng, (4, 1, 5))
    assert_batches(Dataset.from_tensor_slices(to_matrix(batch)).batch(2), batch.dense(), 2)


def test_unbatch_and_rebatch(matrix):
    whole = Dataset.from_tensors((to_matrix(matrix), np.arange(7)))
    for batches in whole.unbatch().batch(3).unbatch().batch(2), whole.rebatch(2):
        assert_batches(batches.map(lambda m, _: m), matrix.dense(), 2)


def test_batches_of_rows_are_batched_again(rng):
    matrix = random_sparse(rng, (12, 5))
    batches = Dataset.from_tensor_slices(to_matrix(matrix)).batch(3).batch(2)
    assert_batches(batches, matrix.dense().reshape(4, 3, 5), 2)


def test_rows_of_unequal_length_are_padded():
    matrices = Dataset.range(1, 4).map(lambda n: csr.eye(n, dtype=tf.float64))
    dense = np.eye(3)[[0, 0, 1, 0, 1, 2]]
    assert_batches(matrices.unbatch().batch(6), dense, 6)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (3, 2)], ids=str)
def test_matrices_without_entries(shape):
    rows = Dataset.from_tensor_slices(CSRMatrix.from_dense(np.zeros(shape)))
    assert_batches(rows.batch(2), np.zeros(shape), 2)


def test_rows_and_their_batches_can_be_saved(matrix, tmp_path):
    rows = Dataset.from_tensor_slices(to_matrix(matrix))
    rows.save(str(tmp_path / "rows"))
    rows.batch(3).save(str(tmp_path / "batches"))
    assert_batches(Dataset.load(str(tmp_path / "rows")).batch(3), matrix.dense(), 3)
    assert_batches(Dataset.load(str(tmp_path / "batches")), matrix.dense(), 3)


def test_a_row_cannot_be_sliced_again():
    with pytest.raises(ValueError, match=r"single row, of shape \(1, 2\)"):
        Dataset.from_tensor_slices(csr.eye(2)).unbatch()


def test_map_fn_over_rows(matrix):
    doubled = tf.map_fn(lambda row: 2 * row, to_matrix(matrix))
    assert_matrix(doubled, 2 * matrix.dense(), stored(matrix))


def test_fit_on_rows_is_fit_on_dense_rows(rng):
    matrix, targets = random_sparse(rng, (10, 6), tf.float32), rng.normal(size=(10, 2))
    losses = []
    for x in to_matrix(matrix), matrix.dense().astype(np.float32):
        layer = csr.layers.SparseDense(2, density=1.0, kernel_initializer="ones")
        model = keras.Sequential([keras.Input((6,), sparse=isinstance(x, CSRMatrix)), layer])
        model.compile("sgd", "mse")
        batches = Dataset.from_tensor_slices((x, targets)).batch(4)
        losses.append(model.fit(batches, epochs=2, shuffle=False, verbose=0).history["loss"])
    np.testing.assert_allclose(*losses, rtol=1e-4)


def test_a_row_stays_one_on_either_side_of_an_operator():
    plain, identity = csr.CSRMatrix.from_dense([[1, 1, 1]]), csr.eye(3)

    def combine(row):
        return plain * row, plain + row, plain - row, row @ identity, tf.matmul(row, identity)

    with tf.device("CPU"):
        rows = tf.data.Dataset.from_tensor_slices(identity)
        assert [m.shape for m in next(iter(rows.map(combine).batch(2)))] == [(2, 3)] * 5
        row = next(iter(rows))
    assert "row" in repr(row) and type(csr.concat([row], 0)) is csr.CSRMatrix
