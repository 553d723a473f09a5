"""Products that a GPU forms in one pass: large ones, whose operands have only short rows.

Each has over five million terms, which is large enough for a GPU of up to 150 multiprocessors.
"""

import functools

import numpy as np
import scipy.sparse as sp
from oracle import Batch, random_batch, random_values


def _line(size):
    return sp.diags_array([1.0] * 3, offsets=[-1, 0, 1], shape=(size, size), format="csr")


def _cross(*sides):
    """The stencil of a point and its two neighbours along each axis."""
    return functools.reduce(sp.kronsum, map(_line, sides)).tocsr()


def _box(*sides):
    """The stencil of all points within one step along every axis."""
    return functools.reduce(lambda x, y: sp.kron(x, y, "csr"), map(_line, sides))


def _with_gaps(rng, pattern):
    """Empties some rows, singly and in long runs, so that rows and whole tiles have no entries."""
    rows = np.arange(pattern.shape[0])
    kept = (rng.random(len(rows)) > 0.03) & (rows % 20_000 > 600)
    return (sp.diags_array(kept * 1.0).tocsr() @ pattern).sorted_indices()


def _squared(make_pattern):
    def make(rng, dtype):
        patterns = [Batch.of(_with_gaps(rng, make_pattern())) for _ in "ab"]
        return [m.with_values(random_values(rng, m.tall.nnz, dtype)) for m in patterns]

    return make


def _random(rows, a_row, b_row, width):
    def make(rng, dtype):
        a_sizes, b_sizes = (size * (rng.random(rows) > 0.05) for size in (a_row, b_row))
        a = random_batch(rng, (rows, rows), a_sizes, dtype)
        return a, random_batch(rng, (rows, width), b_sizes, dtype)

    return make


def _batch_by_one(rng, dtype):
    a = random_batch(rng, (3, 30_001, 5000), 8, dtype)
    return a, random_batch(rng, (5000, 70_000), 8, dtype)


# For each kind, the method that forms it, and its operands.
MESHES = {
    "five_points": ("merged in 5 ways", _squared(lambda: _cross(499, 511))),
    "seven_points": ("merged in 7 ways", _squared(lambda: _cross(51, 52, 53))),
    "nine_points": ("merged in 9 ways", _squared(lambda: _box(281, 283))),
    "twenty_seven_points": ("hashed", _squared(lambda: _box(23, 23, 23))),
    "several_steps_for_each_row_of_b": ("hashed", _random(4001, 36, 50, 230)),
    "few_random_columns": ("sorted", _random(730_001, 4, 2, 1000)),
    "widest": ("sorted", _random(23_001, 16, 16, 2**31 - 1)),
    "batch": ("sorted", _batch_by_one),
}
