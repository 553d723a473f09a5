"""Batches of SciPy matrices, and what their products must be."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

FLAG_PAIRS = [
    {f"{flag}_{operand}": True for flag, operand in zip(pair, "ab", strict=True) if flag}
    for pair in itertools.product([None, "transpose", "adjoint"], repeat=2)
]
_TOLERANCES = {"float16": 1e-3, "bfloat16": 8e-3, "float32": 2e-5, "complex64": 2e-5}


@dataclass
class Batch:
    """`tall` holds the members one below the other. Its rows may be unsorted or repeat columns."""

    shape: tuple
    tall: sp.csr_array

    @classmethod
    def of(cls, matrix):
        """Makes a Batch from one SciPy matrix, or from a dense array of any rank."""
        if sp.issparse(matrix):
            return cls(matrix.shape, sp.csr_array(matrix))
        dense = np.asarray(matrix)
        tall = dense.reshape(math.prod(dense.shape[:-1]), dense.shape[-1])
        return cls(dense.shape, sp.csr_array(tall))

    @classmethod
    def from_csr(cls, shape, row_pointers, cols, values):
        tall_shape = (math.prod(shape[:-1]), shape[-1])
        return cls(tuple(shape), sp.csr_array((values, cols, row_pointers), tall_shape))

    def member(self, index):
        rows = self.shape[-2]
        pointers = self.tall.indptr[index * rows : (index + 1) * rows + 1]
        entries = slice(pointers[0], pointers[-1])
        parts = (self.tall.data[entries], self.tall.indices[entries], pointers - pointers[0])
        return sp.csr_array(parts, self.shape[-2:])

    def with_values(self, values):
        return Batch.from_csr(self.shape, self.tall.indptr, self.tall.indices, values)

    def dense(self):
        return self.tall.toarray().reshape(self.shape)


def random_values(rng, count, dtype):
    values = rng.uniform(-1, 1, count)
    if np.issubdtype(dtype, np.complexfloating):
        values = values + 1j * rng.uniform(-1, 1, count)
    return values.astype(dtype)


def small_integers(rng, shape, dtype):
    """Integers that every dtype holds. float32 holds their sums of terms, so results are exact."""
    real, imag = rng.integers(-3, 4, size=(2, *np.atleast_1d(shape)))
    return (real + 1j * imag if np.issubdtype(dtype, np.complexfloating) else real).astype(dtype)


def assert_exact(actual, expected):
    """`actual` must equal `expected`, after that is rounded once to its dtype."""
    actual = np.asarray(actual.numpy() if hasattr(actual, "numpy") else actual)
    rounded = np.asarray(expected).astype(actual.dtype)
    np.testing.assert_array_equal(actual.astype(complex), rounded.astype(complex), strict=True)


def random_batch(rng, shape, row_sizes, dtype=np.float32, canonical=True):
    """Draws `row_sizes` columns for each tall row, with repeats."""
    sizes = np.broadcast_to(row_sizes if shape[-1] else 0, math.prod(shape[:-1]))
    cols = rng.integers(max(shape[-1], 1), size=sizes.sum())
    values = random_values(rng, len(cols), dtype)
    batch = Batch.from_csr(shape, np.append(0, np.cumsum(sizes)), cols, values)
    if canonical:
        batch.tall.sum_duplicates()
    return batch


def random_operands(rng, a_batch, b_batch, flags, dtype, canonical=True, max_size=40):
    """Operands of random sizes, with empty rows, that multiply under `flags`."""
    rows, inner, cols = rng.integers(1, max_size, size=3).tolist()
    operands = []
    for name, batch, dims in (("a", a_batch, (rows, inner)), ("b", b_batch, (inner, cols))):
        shape = (*batch, *(dims[::-1] if any(flag.endswith(name) for flag in flags) else dims))
        sizes = rng.integers(-3, rng.integers(2, 20), size=math.prod(shape[:-1])).clip(0)
        operands.append(random_batch(rng, shape, sizes, dtype, canonical))
    return operands


def _entries(member, name, flags):
    """The (rows, columns, values) of an operand after its flag, and its shape."""
    rows = np.repeat(np.arange(member.shape[0]), np.diff(member.indptr))
    values = member.data.astype(np.complex128 if np.iscomplexobj(member.data) else np.float64)
    if flags.get(f"adjoint_{name}"):
        return member.indices, rows, values.conj(), member.shape[::-1]
    if flags.get(f"transpose_{name}"):
        return member.indices, rows, values, member.shape[::-1]
    return rows, member.indices, values, member.shape


def _member_product(a, b, flags):
    """Row sizes, columns, values, and the sum of magnitudes that bounds each value's rounding."""
    a_rows, a_inner, a_values, (height, _) = _entries(a, "a", flags)
    b_inner, b_cols, b_values, _ = _entries(b, "b", flags)
    # SciPy's cost follows the dimensions, so they are first cut down to the indices in use.
    inner, inner_labels = np.unique(np.append(a_inner, b_inner), return_inverse=True)
    cols, col_labels = np.unique(b_cols, return_inverse=True)

    def product(left, right):
        a_indices, b_indices = np.split(inner_labels, [len(left)])
        result = sp.csr_array((left, (a_rows, a_indices)), (height, len(inner))) @ sp.csr_array(
            (right, (b_indices, col_labels)), (len(inner), len(cols))
        )
        result.sort_indices()
        return result

    # SciPy drops zeros, so the pattern is that of a product in which nothing can cancel.
    tiny = 1e-100
    scale = product(np.abs(a_values) + tiny, np.abs(b_values) + tiny)
    sparse_values = product(a_values, b_values)

    def keys(matrix):
        return np.repeat(np.arange(height), np.diff(matrix.indptr)) * len(cols) + matrix.indices

    values = np.zeros(scale.nnz, sparse_values.dtype)
    values[np.searchsorted(keys(scale), keys(sparse_values))] = sparse_values.data
    return np.diff(scale.indptr), cols[scale.indices], values, scale.data


def assert_is_product(actual, a, b, dtype=None, **flags):
    """`actual` must have the structural pattern, sorted, and SciPy's float64 values on it."""
    a_members, b_members = np.broadcast_arrays(
        *(np.arange(math.prod(m.shape[:-2])).reshape(m.shape[:-2]) for m in (a, b))
    )
    rows = a.shape[-1 if flags.get("transpose_a") or flags.get("adjoint_a") else -2]
    cols = b.shape[-2 if flags.get("transpose_b") or flags.get("adjoint_b") else -1]
    assert actual.shape == (*a_members.shape, rows, cols)
    assert actual.tall.dtype == a.tall.dtype
    tolerance = _TOLERANCES.get(np.dtype(dtype or a.tall.dtype).name, 1e-13)
    # TensorFlow's CPU threads flush subnormal operands and terms to zero.
    underflow = 2**-24 if dtype == np.float16 else 1e-30
    for index, (i, j) in enumerate(zip(a_members.flat, b_members.flat, strict=True)):
        sizes, columns, values, scale = _member_product(a.member(i), b.member(j), flags)
        member = actual.member(index)
        np.testing.assert_array_equal(np.diff(member.indptr), sizes)
        np.testing.assert_array_equal(member.indices, columns)
        with np.errstate(invalid="ignore"):
            close = np.isfinite(values) & (
                abs(member.data - values) <= tolerance * scale + underflow
            )
        right = close | (member.data == values) | (np.isnan(member.data) & np.isnan(values))
        assert right.all(), f"member {index}: {member.data[~right]} != {values[~right]}"
