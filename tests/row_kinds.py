"""Products whose rows, between them, reach each accumulator and each team size on both devices.

A test in core/test_spgemm.py checks that they do.
"""

import numpy as np
import scipy.sparse as sp
from oracle import Batch, random_batch, random_values

MAX_WIDTH = 2**31 - 1


def _ladder(width, b_row_size, longest):
    """Rows of A from empty to `longest`, in steps small enough to meet both sides of each limit."""

    def make(rng, dtype):
        inner = 4 * longest
        sizes = np.concatenate([np.arange(40), np.geomspace(40, longest, 50).astype(int)])
        a = random_batch(rng, (len(sizes), inner), rng.permutation(sizes), dtype)
        b_sizes = rng.integers(2 * b_row_size + 1, size=inner)
        return a, random_batch(rng, (inner, width), b_sizes, dtype)

    return make


def _few_columns_far_apart(rng, dtype):
    """Many terms on few entries, over a span too wide for a bitmap."""
    a, b = _ladder(150, 20, 3000)(rng, dtype)
    far_apart = np.sort(rng.choice(MAX_WIDTH, 150, replace=False))[b.tall.indices]
    return a, Batch.from_csr((b.shape[0], MAX_WIDTH), b.tall.indptr, far_apart, b.tall.data)


def _clusters_far_apart(rng, dtype):
    """Huge rows whose density changes abruptly, out to the last column there can be."""
    a, b = _ladder(150_000, 20, 5000)(rng, dtype)
    starts = np.array([0, 2**30, MAX_WIDTH - 150_000])
    cols = b.tall.indices + starts[b.tall.indices // 50_000]
    cols[-1] = MAX_WIDTH - 1
    return a, Batch.from_csr((b.shape[0], MAX_WIDTH), b.tall.indptr, cols, b.tall.data)


def _evenly_spaced_columns(rng, dtype):
    """Columns a Fibonacci number apart, the worst spacing for the usual multiplicative hash."""
    a, b = _ladder(20_000, 20, 1500)(rng, dtype)
    return a, Batch.from_csr(
        (b.shape[0], MAX_WIDTH), b.tall.indptr, 75_025 * b.tall.indices, b.tall.data
    )


def _hub_rows_in_b(rng, dtype):
    sizes = np.where(np.arange(200) % 50 == 0, 120_000, 2)
    a = random_batch(rng, (60, 200), np.arange(60), dtype)
    return a, random_batch(rng, (200, 300_000), sizes, dtype)


def _mostly_empty_b(rng, dtype):
    a = random_batch(rng, (30, 100_000), np.geomspace(1, 60_000, 30).astype(int), dtype)
    return a, random_batch(rng, (100_000, 500), 3 * (rng.random(100_000) < 0.002), dtype)


def _band(rng, dtype):
    band = sp.diags_array([1.0] * 41, offsets=range(-20, 21), shape=(3000, 3000), format="csr")
    return [Batch.of(band).with_values(random_values(rng, band.nnz, dtype)) for _ in "ab"]


def _many_short_rows(rng, dtype):
    shape = (300_000, 300_000)
    return [random_batch(rng, shape, rng.integers(4, size=shape[0]), dtype) for _ in "ab"]


def _dense_blocks(rng, dtype):
    """Blocks that start at any column, and in every other row one more that is far away."""
    blocks = [sp.coo_array(np.ones((size, size))) for size in rng.integers(10, 50, 30)]
    near = sp.block_diag(blocks, "csr")
    every_other = sp.diags_array(np.arange(near.shape[0]) % 2.0).tocsr() @ near
    gap = sp.csr_array((near.shape[0], 40_000))
    patterns = Batch.of(near), Batch.of(sp.hstack([near, gap, every_other.sorted_indices()]))
    return [m.with_values(random_values(rng, m.tall.nnz, dtype)) for m in patterns]


def _one_huge_row(rng, dtype):
    """One row that has nearly all the terms, between rows that have none."""
    a = random_batch(rng, (5, 300), [0, 1, 400, 0, 2], dtype)
    return a, random_batch(rng, (300, 100_000), 1200, dtype)


def _one_very_long_row(rng, dtype):
    """A hub in A alone, which meets many short rows of B."""
    a = random_batch(rng, (400, 60_000), np.where(np.arange(400) == 150, 50_000, 3), dtype)
    return a, random_batch(rng, (60_000, 30_000), 6, dtype)


def _crowded_rows(rng, dtype):
    """Rows whose terms cover most of their span of columns many times over."""
    a = random_batch(rng, (70, 3000), np.geomspace(4, 2500, 70).astype(int), dtype)
    return a, random_batch(rng, (3000, 250), 60, dtype)


ROW_KINDS = {
    "one_column": _ladder(1, 1, 20_000),
    "three_columns": _ladder(3, 1, 5000),
    "very_narrow": _ladder(12, 3, 20_000),
    "narrow": _ladder(700, 3, 20_000),
    "medium": _ladder(9000, 10, 6000),
    "wide": _ladder(200_000, 10, 20_000),
    "several_windows": _ladder(3_000_000, 30, 6000),
    "widest": _ladder(MAX_WIDTH, 8, 12_000),
    "few_columns_far_apart": _few_columns_far_apart,
    "clusters_far_apart": _clusters_far_apart,
    "evenly_spaced_columns": _evenly_spaced_columns,
    "hub_rows_in_b": _hub_rows_in_b,
    "mostly_empty_b": _mostly_empty_b,
    "band": _band,
    "many_short_rows": _many_short_rows,
    "dense_blocks": _dense_blocks,
    "one_huge_row": _one_huge_row,
    "one_very_long_row": _one_very_long_row,
    "crowded_rows": _crowded_rows,
}


def _sizes_around(limit):
    return np.concatenate([np.arange(70), np.geomspace(70, limit, 60).astype(int)])


# Row sizes for the products with a dense operand, whose work is cut in its own way.
ROW_SIZES = {
    "ladder": lambda rng: rng.permutation(_sizes_around(3000)),
    "hubs_side_by_side": lambda rng: np.repeat([2, 5000, 0, 1, 5000], [50, 3, 700, 300, 1]),
    "mostly_empty": lambda rng: 2 * (rng.random(5000) < 0.01),
    "short": lambda rng: rng.integers(4, size=5000),
    "one_row": lambda rng: np.array([40_000]),
}
