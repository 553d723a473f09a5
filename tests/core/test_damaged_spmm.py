"""The GPU's SpMM does not validate its matrix. These are large enough to take many blocks."""

import numpy as np
import pytest
from oracle import assert_exact, random_batch, small_integers

from tf_csr_ops import _native

# The shape of the matrix, the size of its rows, and the width of the dense operand.
KINDS = {
    "vector": ((3000, 5000), [0, 1, 5, 5, 5, 900], 1),
    "narrow": ((3000, 5000), [0, 1, 5, 5, 5, 900], 16),
    "wide": ((3000, 50_000), [0, 1, 5, 5, 5, 300], 136),
    "even": ((3000, 5000), [4, 5, 6], 16),
    "pruned": ((4200, 400), [0, 60, 70], 520),
}


@pytest.fixture(params=KINDS)
def operands(request, rng):
    shape, sizes, width = KINDS[request.param]
    a = random_batch(rng, shape, rng.choice(sizes, shape[0])).tall.astype(np.float32)
    a.data = small_integers(rng, a.nnz, np.float32)
    return a, small_integers(rng, (shape[1], width), np.float32)


def multiply(xp, a, b, row_pointers=None, cols=None):
    row_pointers = a.indptr if row_pointers is None else row_pointers
    arrays = row_pointers.astype(np.int64), (a.indices if cols is None else cols).astype(np.int32)
    m = (a.shape, *map(xp.asarray, (*arrays, a.data)))
    return _native.prepare("TfCsrSpmm", a=m, b=xp.asarray(b))().get()


def test_unsorted_and_repeated_columns(gpu_core, rng, operands):
    a, b = operands
    a.indices[rng.integers(a.nnz, size=2000)] = rng.integers(a.shape[1], size=2000)
    assert_exact(multiply(gpu_core.xp, a, b), a @ b)


def test_a_bad_column_makes_its_row_nan_and_no_other(gpu_core, rng, operands):
    a, b = operands
    cols, entries = a.indices.copy(), rng.integers(a.nnz, size=300)
    cols[entries] = rng.choice([-1, -(2**31), a.shape[1], 2**31 - 1], 300)
    expected = a @ b
    expected[a.tocoo().coords[0][entries]] = np.nan
    np.testing.assert_array_equal(multiply(gpu_core.xp, a, b, cols=cols), expected)


@pytest.mark.parametrize("bad", [-1, -(2**63), 2**63 - 1, 2**32])
def test_a_row_pointer_out_of_bounds_makes_its_rows_nan(gpu_core, rng, operands, bad):
    a, b = operands
    for rows in [1234], rng.integers(1, a.shape[0], size=500):
        row_pointers = a.indptr.astype(np.int64)
        row_pointers[rows] = bad
        assert np.isnan(multiply(gpu_core.xp, a, b, row_pointers)[rows]).any()


def test_shuffled_row_pointers_leave_the_gpu_usable(gpu_core, rng, operands):
    a, b = operands
    assert np.isnan(multiply(gpu_core.xp, a, b, rng.permutation(a.indptr))).any()
    assert_exact(multiply(gpu_core.xp, a, b), a @ b)
