"""Workloads for the operations around a product: indexing, joining, filtering and the like."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

import tf_csr_ops as csr

# These numbers define the workloads. Changing one makes results incomparable with earlier ones.
_MINI_BATCH = 1024
_BLOCKS, _MEMBERS = 32, 2000
_TOP_K = 3
_DIAGONALS = 9
_PADDED_ROWS = 1000


class Operation(NamedTuple):
    """`arguments` makes NumPy and SciPy arrays from a matrix, and the others take those."""

    arguments: Callable[[sp.csr_array], tuple[Any, ...]]
    ours: Callable[..., Any]
    scipy: Callable[..., Any]
    converts: bool = True  # Whether ours gets the arguments as tensors and matrices.


def _alone(m: sp.csr_array) -> tuple[Any, ...]:
    return (m,)


def _with_indices(m: sp.csr_array, count: int | None = None) -> tuple[Any, ...]:
    """Half of the indices by default, in a random order."""
    size = min(m.shape)
    return m, np.random.default_rng(0).permutation(size)[: count or size // 2]


def _with_positions(m: sp.csr_array) -> tuple[Any, ...]:
    """As many as the matrix has entries, of which half are stored, in a random order."""
    rng = np.random.default_rng(0)
    stored = np.stack(m.tocoo().coords, 1)[rng.integers(m.nnz, size=m.nnz // 2)]
    return m, rng.permutation(np.concatenate([stored, rng.integers(m.shape, size=stored.shape)]))


def _with_pairs(m: sp.csr_array) -> tuple[Any, ...]:
    return m, *_with_positions(m)[1].T.copy()


def _with_neighbor(m: sp.csr_array) -> tuple[Any, ...]:
    """The second matrix has the same rows, one further down."""
    return m, m[np.roll(np.arange(m.shape[0]), 1)]


def _halves(m: sp.csr_array) -> tuple[Any, ...]:
    half = m.shape[0] // 2
    return ([m[:half], m[half : 2 * half]],)


def _blocks(m: sp.csr_array) -> tuple[Any, ...]:
    return ([m[i:j] for i, j in pairwise(np.linspace(0, m.shape[0], _BLOCKS + 1, dtype=int))],)


def _members(m: sp.csr_array) -> tuple[Any, ...]:
    rows = max(m.shape[0] // _MEMBERS, 1)
    return ([m[i : i + rows] for i in range(0, min(_MEMBERS * rows, m.shape[0]), rows)],)


def _diagonals(m: sp.csr_array) -> tuple[Any, ...]:
    size = m.nnz // _DIAGONALS
    offsets = range(-(_DIAGONALS // 2), _DIAGONALS // 2 + 1)
    return [m.data[: size - abs(offset)] for offset in offsets], list(offsets)


def _middle(m: Any) -> Any:
    rows, cols = m.shape
    return m[rows // 4 : 3 * rows // 4, cols // 4 : 3 * cols // 4]


def _scipy_filter(m: sp.csr_array, keep: np.ndarray) -> sp.csr_array:
    kept = sp.csr_array((m.data * keep, m.indices.copy(), m.indptr.copy()), m.shape)
    kept.eliminate_zeros()
    return kept


def _scipy_top_k(m: sp.csr_array) -> sp.csr_array:
    """SciPy has none, so this sorts all entries by row and value at once."""
    sizes = np.diff(m.indptr)
    order = np.lexsort((-m.data, np.repeat(np.arange(m.shape[0]), sizes)))
    keep = np.empty(m.nnz, bool)
    keep[order] = np.arange(m.nnz) - np.repeat(m.indptr[:-1], sizes) < _TOP_K
    return _scipy_filter(m, keep)


def _scipy_find(m: sp.csr_array, positions: np.ndarray) -> np.ndarray:
    numbered = sp.csr_array((np.arange(1, m.nnz + 1), m.indices, m.indptr), m.shape)
    return np.asarray(numbered[positions[:, 0], positions[:, 1]] - 1)


def _padded_shape(m: Any) -> tuple[int, int]:
    return m.shape[0] + _PADDED_ROWS, m.shape[1] + 1


def _scipy_pad(m: sp.csr_array) -> sp.csr_array:
    """SciPy has none. This appends a row with one stored zero, for each added row."""
    values = np.append(m.data, np.zeros(_PADDED_ROWS, m.dtype))
    cols = np.append(m.indices, np.full(_PADDED_ROWS, m.shape[1], m.indices.dtype))
    ends = m.nnz + np.arange(1, _PADDED_ROWS + 1, dtype=m.indptr.dtype)
    return sp.csr_array((values, cols, np.append(m.indptr, ends)), _padded_shape(m))


def _both(arguments: Callable[..., Any], function: Callable[..., Any]) -> Operation:
    """For one that is written alike in both libraries."""
    return Operation(arguments, function, function)


OPERATIONS = {
    "rows": _both(_with_indices, lambda m, rows: m[rows]),
    "minibatch": _both(
        functools.partial(_with_indices, count=_MINI_BATCH), lambda m, rows: m[rows]
    ),
    "row": _both(_alone, lambda m: m[5:6]),
    "columns": _both(_with_indices, lambda m, cols: m[:, cols]),
    "slice": _both(_alone, _middle),
    "elements": _both(_with_pairs, lambda m, rows, cols: m[rows, cols]),
    "find": Operation(_with_positions, csr.CSRMatrix.find, _scipy_find),
    "diagonal": _both(_alone, lambda m: m.diagonal(1)),
    "multiply": _both(_with_neighbor, lambda m, n: m * n),
    "add": _both(_with_neighbor, lambda m, n: m + n),
    "map_values": _both(_alone, abs),
    "filter": Operation(lambda m: (m, m.data > 1), csr.CSRMatrix.filter, _scipy_filter),
    "top_k": Operation(_alone, lambda m: m.top_k(_TOP_K), _scipy_top_k),
    "triu": Operation(_alone, csr.triu, lambda m: sp.triu(m, format="csr")),
    "pad": Operation(
        _alone, lambda m: m.pad(_padded_shape(m), m.values.shape[0] + _PADDED_ROWS), _scipy_pad
    ),
    "vstack": Operation(_halves, lambda ms: csr.concat(ms, 0), sp.vstack),
    "hstack": Operation(_halves, lambda ms: csr.concat(ms, 1), sp.hstack),
    "block_diag": Operation(_blocks, csr.block_diag, lambda ms: sp.block_diag(ms, "csr")),
    "stack": Operation(_members, csr.stack, sp.vstack),
    "diags": Operation(
        _diagonals, csr.diags, lambda x, k: sp.diags_array(x, offsets=k, format="csr")
    ),
    "column_sums": _both(_alone, lambda m: m.sum(0)),
    "from_csc": Operation(
        lambda m: (m.tocsc(),), csr.CSRMatrix.from_scipy, sp.csr_array, converts=False
    ),
}


@dataclass(frozen=True)
class Everyday:
    """One of `OPERATIONS`, on one matrix."""

    name: str
    operation_name: str
    matrix: sp.csr_array

    @property
    def operation(self) -> Operation:
        return OPERATIONS[self.operation_name]

    def arguments(self) -> tuple[Any, ...]:
        return self.operation.arguments(self.matrix)
