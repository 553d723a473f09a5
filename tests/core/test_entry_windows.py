"""The CPU's SpMV and transposed SpMM, which take a matrix in windows of entries."""

import numpy as np
import pytest
import scipy.sparse as sp
from oracle import assert_exact

from tf_csr_ops import _native

COLUMNS = 3000
# Lengths on both sides of a vector, of a window, and of the most terms that are held at once.
EDGES = [0, 1, 7, 8, 9, 15, 16, 17, 32, 33, 511, 512, 513, 1023, 1024, 1025, 2047, 2048, 2049, 5000]
PRODUCTS = pytest.mark.parametrize(
    ("width", "transpose_a"), [(1, False), (1, True), (3, True), (16, True), (21, True), (80, True)]
)


def matrix(kind, draw):
    """It is large enough for several threads. Its rows are not sorted, and repeat columns."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(20, size=9001)
    if kind == "uneven":
        lengths[rng.choice(3000, 3 * len(EDGES), replace=False)] = 3 * EDGES
        lengths[4000:5000] = 0
    pointers = np.append(0, lengths.cumsum())
    cols = rng.integers(COLUMNS, size=pointers[-1])
    if kind == "banded":  # A thread owns all of most windows, or nothing.
        cols = np.arange(len(cols)) * (COLUMNS - 5) // len(cols) + cols % 5
    if kind == "one column":  # Some threads own nothing at all.
        cols[:] = 7
    return (len(lengths), COLUMNS), pointers, cols.astype(np.int32), draw(len(cols))


def multiply(a, b, transpose_a, **options):
    return _native.prepare("TfCsrSpmm", a=a, b=b, transpose_a=transpose_a, **options)()


@PRODUCTS
@pytest.mark.parametrize("kind", ["uneven", "banded", "one column"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sums_are_exact(vector_bytes, dtype, kind, width, transpose_a):
    rng = np.random.default_rng(1)
    shape, pointers, cols, values = a = matrix(kind, lambda n: rng.integers(-3, 4, n).astype(dtype))
    b = rng.integers(-3, 4, (shape[not transpose_a], width)).astype(dtype)
    oracle = sp.csr_array((values, cols, pointers), shape)
    expected = (oracle.T if transpose_a else oracle) @ b
    for threads in 1, 3:
        options = {"threads": threads, "vector_bytes": vector_bytes}
        assert_exact(multiply(a, b, transpose_a, **options), expected)


@PRODUCTS
def test_bits_do_not_depend_on_the_threads(vector_bytes, width, transpose_a):
    rng = np.random.default_rng(1)
    a = matrix("uneven", lambda n: rng.standard_normal(n, np.float32))
    b = rng.standard_normal((a[0][not transpose_a], width), np.float32)
    first, *others = (
        multiply(a, b, transpose_a, threads=threads, vector_bytes=vector_bytes)
        for threads in (1, 2, 5, 16)
    )
    assert all(other.tobytes() == first.tobytes() for other in others)


@pytest.mark.parametrize("result_batch", [(), (3,), (2, 1), (2, 3)])
def test_threads_share_a_transposed_batch(result_batch):
    rng = np.random.default_rng(1)
    dense = rng.integers(-3, 4, (3, 300, 200)) * (rng.random((3, 300, 200)) < 0.3)
    tall = sp.csr_array(dense.reshape(900, 200).astype(np.float32))
    a = dense.shape, tall.indptr.astype(np.int64), tall.indices.astype(np.int32), tall.data
    b = rng.integers(-3, 4, (2, 3, 300, 8)).astype(np.float32)
    shape = np.array([*result_batch, 200, 8], np.int32)
    summed = tuple(axis for axis, size in enumerate((1, 1, *result_batch)[-2:]) if size == 1)
    expected = (dense.transpose(0, 2, 1) @ b).sum(summed).reshape(shape)
    for threads in 1, 4:
        inputs = {"a": a, "b": b, "shape": shape, "transpose_a": True, "threads": threads}
        assert_exact(_native.prepare("TfCsrSpmmToShape", **inputs)(), expected)


def test_nan_stays_in_its_row(vector_bytes):
    """A vector of terms reaches into the next rows."""
    shape, pointers, _, values = a = matrix("uneven", lambda n: np.ones(n, np.float32))
    lengths = np.diff(pointers)
    poisoned = (np.arange(shape[0]) % 2 == 1) & (lengths > 0)
    values[np.repeat(poisoned, lengths)] = np.nan
    result = multiply(a, np.ones((COLUMNS, 1), np.float32), False, vector_bytes=vector_bytes)
    np.testing.assert_array_equal(result[:, 0], np.where(poisoned, np.nan, lengths))


@PRODUCTS
@pytest.mark.parametrize(
    ("part", "damage", "message"),
    [(1, damage, "row pointers") for damage in (-1, 2**31, 2**63 - 1, -(2**63))]
    + [(2, damage, "column") for damage in (-1, COLUMNS, -(2**31))],
)
def test_a_bad_index_is_found_wherever_it_lies(width, transpose_a, part, damage, message):
    a = matrix("uneven", lambda n: np.ones(n, np.float32))
    b, indices = np.ones((a[0][not transpose_a], width), np.float32), a[part]
    for place in 1, 8, len(indices) // 2, len(indices) - 2, len(indices) - 1:
        sound, indices[place] = indices[place], damage
        for threads in 1, 3:
            with pytest.raises(ValueError, match=message):
                multiply(a, b, transpose_a, threads=threads)
        indices[place] = sound
