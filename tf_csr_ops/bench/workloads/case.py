"""One product to time, and its right answer."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from tf_csr_ops.bench.workloads.alignment import aligned
from tf_csr_ops.bench.workloads.bags import Bags
from tf_csr_ops.bench.workloads.everyday import Everyday
from tf_csr_ops.bench.workloads.pruned import Pruned
from tf_csr_ops.bench.workloads.segments import Segments
from tf_csr_ops.bench.workloads.training import Training

# A B with more columns than this, and than rows, is "wide". A higher limit would let more cases
# into the tables whose tasks take memory for each column, at the cost of that memory.
_WIDE = 2**24


@dataclass(frozen=True)
class Case:
    """Two operands, each as the list of its members. Unless `batched`, each has one member."""

    name: str
    a: list[sp.csr_array]
    b: list[sp.csr_array]
    batched: bool
    # Whether the libraries are given the operand's transpose, and so must transpose it back.
    transpose_a: bool = False
    transpose_b: bool = False

    @classmethod
    def from_patterns(cls, name: str, patterns: Sequence[sp.sparray], batched: bool) -> "Case":
        """The case A·A, or A·Aᵀ if A is not square, with random values on these patterns."""
        a = [*_with_values(patterns)]
        rows, cols = a[0].shape
        return cls(name, a, a if rows == cols else _transposed(a), batched)

    @classmethod
    def from_pair(cls, name: str, *patterns: sp.sparray) -> "Case":
        a, b = _with_values(patterns)
        return cls(name, [a], [b], batched=False)

    @property
    def transposes(self) -> tuple[bool, bool]:
        return self.transpose_a, self.transpose_b

    @property
    def is_wide(self) -> bool:
        """Whether B has so many columns that an array over all of them is too large."""
        return bool(self.b[0].shape[1] > max(_WIDE, self.b[0].shape[0]))

    @property
    def is_plain(self) -> bool:
        return self.a[0].dtype == np.float32 and not any(self.transposes) and not self.is_wide

    def given(self) -> tuple[list[sp.csr_array], list[sp.csr_array]]:
        """The operands as the libraries get them: transposed, where `transposes` says so."""
        return (
            _transposed(self.a) if self.transpose_a else self.a,
            _transposed(self.b) if self.transpose_b else self.b,
        )

    def block_diagonal(self) -> tuple[sp.csr_array, sp.csr_array]:
        """The operands for a library that has no batches. Like ours, they are aligned copies."""
        a, b = (aligned(block_diagonal(members)) for members in self.given())
        return a, b

    def terms(self) -> int:
        """The number of scalar multiplications a[i, k] * b[k, j] in the product."""
        pairs = zip(self.a, self.b, strict=True)
        return sum(int(np.diff(b.indptr)[a.indices].sum(dtype=np.int64)) for a, b in pairs)

    def expected(self) -> sp.csr_array:
        a, b = block_diagonal(self.a), block_diagonal(self.b)
        if not self.is_wide:
            return _product_on_all_cores(a, b)
        # SciPy takes memory for each column, so it is given only the columns that are in use.
        used, labels = np.unique(b.indices, return_inverse=True)
        narrow = sp.csr_array((b.data, labels, b.indptr), (b.shape[0], len(used)))
        c = _product_on_all_cores(a, narrow)
        return sp.csr_array((c.data, used[c.indices], c.indptr), (a.shape[0], b.shape[1]))


class Documents(Case):
    """A matrix of word weights with a row for each document, times its transpose.

    The whole product may be too large to form.
    """


Workload = Case | Segments | Training | Everyday | Bags | Pruned


def _with_values(patterns: Sequence[sp.sparray]) -> Iterator[sp.csr_array]:
    """Gives each pattern random values. They are positive, so no entry of a product can cancel."""
    rng = np.random.default_rng(0)
    for pattern in patterns:
        matrix = sp.csr_array(pattern, copy=True)
        matrix.sum_duplicates()
        matrix.data = rng.uniform(0.5, 1.5, matrix.nnz).astype(np.float32)
        yield matrix


def _transposed(members: Sequence[sp.csr_array]) -> list[sp.csr_array]:
    return [member.T.tocsr() for member in members]


def sorted_product(a: sp.sparray, b: sp.sparray) -> sp.csr_array:
    product = (a @ b).tocsr()
    product.sort_indices()
    return product


def _product_on_all_cores(a: sp.csr_array, b: sp.csr_array) -> sp.csr_array:
    """SciPy's product, with a thread for each block of rows. SciPy releases the GIL."""
    threads = len(os.sched_getaffinity(0))
    strips = pairwise(np.linspace(0, a.shape[0], threads + 1, dtype=int))
    with ThreadPoolExecutor(threads) as pool:
        return sp.vstack(list(pool.map(lambda ends: sorted_product(a[slice(*ends)], b), strips)))


def block_diagonal(members: Sequence[sp.csr_array]) -> sp.csr_array:
    """Joins a batch into one matrix. Entries keep their order. Indices are 32-bit if they fit."""
    if len(members) == 1 and members[0].indices.dtype == np.int32:
        return members[0]
    rows, cols = members[0].shape
    starts = np.cumsum([0, *(member.nnz for member in members)])
    shape = (len(members) * rows, len(members) * cols)
    index = sp.get_index_dtype(maxval=max(*shape, starts[-1]))
    indices = [member.indices.astype(index) + index(i * cols) for i, member in enumerate(members)]
    pointers = [member.indptr[1:] + starts[i] for i, member in enumerate(members)]
    values = np.concatenate([member.data for member in members])
    return sp.csr_array(
        (values, np.concatenate(indices), np.concatenate([[0], *pointers]).astype(index)), shape
    )
