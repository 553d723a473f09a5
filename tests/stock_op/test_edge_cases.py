"""Small inputs on which sparse libraries have been known to go wrong."""

import numpy as np
import pytest
import scipy.sparse as sp
from oracle import FLAG_PAIRS, Batch, assert_is_product
from variants import Op


def matrix(rows, dtype):
    return Batch.of(np.array(rows, dtype))


def test_a_matrix_broadcasts_against_a_batch(multiply, algorithm, dtype):
    batch = matrix(np.arange(1, 13).reshape(3, 2, 2), dtype)
    single = matrix([[1, 2], [0, 3]], dtype)
    np.testing.assert_array_equal(multiply(batch, single).dense(), batch.dense() @ single.dense())
    np.testing.assert_array_equal(multiply(single, batch).dense(), single.dense() @ batch.dense())


def test_a_cancelled_entry_stays(multiply, algorithm, dtype):
    product = multiply(matrix([[1, -1]], dtype), matrix([[1, 2], [1, 3]], dtype))
    assert product.tall.indices.tolist() == [0, 1]
    assert product.tall.data.tolist() == [0, -1]


def test_entries_that_never_meet(multiply, algorithm, dtype):
    product = multiply(matrix([[1, 0], [0, 0]], dtype), matrix([[0, 0], [0, 1]], dtype))
    assert (product.shape, product.tall.nnz) == ((2, 2), 0)


@pytest.mark.parametrize("batch", [(), (2,)])
@pytest.mark.parametrize(("rows", "inner", "cols"), [(0, 3, 2), (2, 3, 0), (2, 0, 3), (0, 0, 0)])
def test_empty_dimensions(multiply, algorithm, batch, rows, inner, cols):
    for flags in ({}, {"transpose_a": True, "adjoint_b": True}):
        dims = [(inner, rows), (cols, inner)] if flags else [(rows, inner), (inner, cols)]
        a, b = (matrix(np.ones((*batch, *shape)), np.float32) for shape in dims)
        product = multiply(a, b, **flags)
        assert (product.shape, product.tall.nnz) == ((*batch, rows, cols), 0)


@pytest.mark.parametrize("flags", FLAG_PAIRS, ids=str)
def test_empty_batch_members(multiply, algorithm, flags):
    full, empty = [[1, 2], [3, 4]], np.zeros((2, 2))
    a = matrix([empty, full, full, full, empty], np.float32)
    b = matrix([full, full, empty, full, empty], np.float32)
    assert_is_product(multiply(a, b, **flags), a, b, **flags)


def test_unsorted_and_repeated_columns(multiply, algorithm, dtype):
    messy = Batch.from_csr((1, 2), [0, 3], [1, 0, 1], np.array([1, 2, 3], dtype))
    for product in (
        multiply(messy, matrix(np.eye(2), dtype)),
        multiply(matrix([[1]], dtype), messy),
    ):
        assert product.tall.indices.tolist() == [0, 1]
        assert product.tall.data.tolist() == [2, 4]


@pytest.mark.parametrize("width", [4, 300, 20_000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_nan_and_infinity_spread_through_stored_entries_only(multiply, algorithm, dtype, width):
    values = np.array([0, 1, 1, np.nan, 1, 1], dtype)
    a = Batch.from_csr((3, 4), [0, 2, 4, 6], [0, 1, 2, 3, 0, 1], values)
    b = np.zeros((4, width), dtype)
    b[0, 0], b[1:3, 1:], b[3, 1] = np.inf, 1, 1
    expected = np.ones((3, width), dtype)
    expected[:, 0] = [np.nan, 0, np.inf]  # A stored zero times infinity, no entry, and infinity.
    expected[1, 1] = np.nan
    np.testing.assert_array_equal(multiply(a, Batch.of(b)).dense(), expected)


def test_billions_of_terms(device, algorithm):
    """Too many for cuSPARSE's first algorithm, so this also tests the fallback to the others."""
    size, reach = 100_000, 80
    ones = [1.0] * (2 * reach + 1)
    band = sp.diags_array(ones, offsets=range(-reach, reach + 1), shape=(size, size), format="csr")
    band = Batch.of(band.astype(np.float32))
    product = Op(device)(band, band).tall

    def within(distance, index):
        return np.maximum(index - distance, 0), np.minimum(index + distance, size - 1)

    first, last = within(2 * reach, np.arange(size))
    sizes = last - first + 1
    np.testing.assert_array_equal(np.diff(product.indptr), sizes)
    cols = np.arange(product.nnz) - np.repeat(product.indptr[:-1] - first, sizes)
    np.testing.assert_array_equal(product.indices, cols)
    # Each entry counts the indices within reach of both its row and its column.
    rows = np.repeat(np.arange(size), sizes)
    lowest, highest = (
        within(reach, np.maximum(rows, cols))[0],
        within(reach, np.minimum(rows, cols))[1],
    )
    np.testing.assert_array_equal(product.data, highest - lowest + 1)
