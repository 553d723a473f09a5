"""Each method of the GPU's one-pass product is reached, and the general path takes over from it."""

from collections import Counter

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse as sp
from meshes import MESHES
from oracle import Batch, assert_is_product, random_batch

from tf_csr_ops import _native


def check(core, a, b, dtype=None, **flags):
    """Returns the ways in which rows were formed."""
    tally = Counter()
    assert_is_product(core.multiply(a, b, dtype, tally=tally, **flags), a, b, dtype, **flags)
    return {way for way, rows in tally.items() if rows}


@pytest.mark.parametrize("kind", MESHES)
@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_each_kind_takes_its_method(gpu_core, rng, kind, dtype):
    method, make = MESHES[kind]
    assert check(gpu_core, *make(rng, dtype)) == {f"one pass, {method}"}


@pytest.mark.parametrize("kind", ["nine_points", "twenty_seven_points", "widest"])
@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_half_types(gpu_core, rng, kind, half):
    method, make = MESHES[kind]
    operands = make(rng, np.float32)
    a, b = (m.with_values(m.tall.data.astype(half).astype(np.float32)) for m in operands)
    assert check(gpu_core, a, b, half) == {f"one pass, {method}"}


def test_operands_that_are_sorted_or_transposed_first(gpu_core, rng):
    a, b = MESHES["seven_points"][1](rng, np.complex64)
    assert check(gpu_core, a, b, adjoint_a=True) == {"one pass, merged in 7 ways"}
    a, b = (random_batch(rng, (90_000, 90_000), 8, np.float64, canonical=False) for _ in "ab")
    assert check(gpu_core, a, b) == {"one pass, sorted"}


def test_a_bad_column_is_named(gpu_core, rng):
    a, b = MESHES["five_points"][1](rng, np.float32)
    a.tall.indices[-1] = 2**30
    with pytest.raises(ValueError, match=f"of a has column {2**30}"):
        gpu_core.multiply(a, b)


def test_one_long_row_leaves_all_to_the_general_path(gpu_core, rng):
    a = random_batch(rng, (90_000, 90_000), np.where(np.arange(90_000) == 7, 97, 8))
    b = random_batch(rng, (90_000, 90_000), 8)
    assert not any(way.startswith("one pass") for way in check(gpu_core, a, b))


def with_rare_rows(rows, rare, common_b, rare_b):
    """Each row of A meets the 16 rows of `common_b`, except that the `rare` ones meet `rare_b`."""
    b = sp.vstack([common_b, rare_b], "csr")
    cols = np.ravel(16 * np.isin(np.arange(rows), rare)[:, None] + np.arange(16))
    values = np.ones(len(cols), np.float32)
    return Batch.from_csr((rows, b.shape[0]), 16 * np.arange(rows + 1), cols, values), Batch.of(b)


def test_a_row_that_overflows_the_table(gpu_core, rng):
    """The row has 320 entries, and is not in the sample."""
    one_row, others = (random_batch(rng, (rows, 10**6), 20).tall for rows in (1, 16))
    ways = check(gpu_core, *with_rare_rows(50_000, [12_345], sp.vstack([one_row] * 16), others))
    assert "one pass in vain" in ways and len(ways) > 1


def test_an_estimate_that_falls_short(gpu_core, rng):
    """Fifty rows have 256 entries and the others one. They add 3%, which most samples miss."""
    # A selects only 16 of these rows. The rest raise the mean, by which the product looks large.
    rows, others = 400_000, random_batch(rng, (300, 10**6), 16).tall
    one_column = sp.csr_array((np.ones(16, np.float32), (range(16), [0] * 16)), (16, 10**6))
    trials = (with_rare_rows(rows, rng.choice(rows, 50), one_column, others) for _ in range(8))
    assert any("one pass in vain" in check(gpu_core, a, b) for a, b in trials)


def test_without_room_for_the_margin(gpu_core, rng, monkeypatch):
    a, b = MESHES["five_points"][1](rng, np.float64)
    exact_bytes = gpu_core.multiply(a, b).tall.data.nbytes
    operands, allocate = [gpu_core.parts(m) for m in (a, b)], gpu_core.xp.cuda.alloc

    def allocate_at_most_the_values(size):
        if size > exact_bytes:
            raise MemoryError
        return allocate(size)

    monkeypatch.setattr(gpu_core.xp.cuda, "alloc", allocate_at_most_the_values)
    assert not any(way.startswith("one pass") for way in check(gpu_core, a, b))
    with pytest.raises(MemoryError, match="cannot allocate"):
        _native.spgemm(*operands, deterministic=True)
