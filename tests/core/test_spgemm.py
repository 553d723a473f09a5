"""What the core offers beyond the variant: half types, any batch axes, and a choice of threads."""

from collections import Counter

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse as sp
from oracle import (
    FLAG_PAIRS,
    Batch,
    assert_is_product,
    random_batch,
    random_operands,
    random_values,
)
from row_kinds import ROW_KINDS

from tf_csr_ops import _native

HALVES = [np.float16, ml_dtypes.bfloat16]


def assert_identical(x, y):
    for part in ("indptr", "indices", "data"):
        assert getattr(x.tall, part).tobytes() == getattr(y.tall, part).tobytes()


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex128])
def test_the_kinds_of_row_reach_every_accumulator(core, dtype):
    if core.xp is np and _native.VECTOR_BYTES < 32:
        pytest.skip("some of the CPU's accumulators need AVX2")
    tally = Counter()
    for make in ROW_KINDS.values():
        core.multiply(*make(np.random.default_rng(0), dtype), threads=2, tally=tally)
    assert len(tally) >= 7 and [way for way, rows in tally.items() if rows == 0] == []


@pytest.mark.parametrize("kind", ROW_KINDS)
@pytest.mark.parametrize("half", HALVES)
def test_half_types(core, half, kind):
    operands = ROW_KINDS[kind](np.random.default_rng(0), np.float32)
    a, b = (m.with_values(m.tall.data.astype(half).astype(np.float32)) for m in operands)
    assert_is_product(core.multiply(a, b, half), a, b, half)


@pytest.mark.parametrize("half", HALVES)
def test_half_types_are_summed_in_float32(core, half):
    ones = np.ones((1, 4096), np.float32)
    assert core.multiply(Batch.of(ones), Batch.of(ones.T), half).dense() == [[4096]]


@pytest.mark.parametrize("half", HALVES)
def test_every_half_value_rounds_as_in_numpy(core, half):
    scales = np.array([[1], [1.5], [0.3], [2**-9], [777]]).astype(half).astype(np.float32)
    with np.errstate(all="ignore"):
        values = np.arange(2**16, dtype=np.uint16).view(half).astype(np.float32)
        row = Batch.from_csr((1, 2**16), [0, 2**16], np.arange(2**16), values)
        actual = core.multiply(Batch.of(scales), row, half)
        expected = (scales * values).astype(half).astype(np.float32)
    np.testing.assert_array_equal(actual.tall.data, expected.ravel())


@pytest.mark.parametrize("flags", FLAG_PAIRS, ids=str)
@pytest.mark.parametrize(
    ("a_batch", "b_batch"),
    [((3, 1), (1, 4)), ((2, 1, 3), (2, 1)), ((), (2, 2)), ((2, 3), (2, 3)), ((0, 2), (2,))],
)
def test_any_batch_axes_broadcast(core, a_batch, b_batch, flags):
    a, b = random_operands(np.random.default_rng(1), a_batch, b_batch, flags, np.complex64)
    assert_is_product(core.multiply(a, b, **flags), a, b, **flags)


def test_hypersparse_transpose_with_both_sides_broadcast(core):
    rng = np.random.default_rng(2)
    a, b = (random_batch(rng, (*batch, 5, 30), 6) for batch in [(3, 1), (2,)])
    a, b = (
        Batch.from_csr((*m.shape[:-1], 2**31 - 1), m.tall.indptr, m.tall.indices << 26, m.tall.data)
        for m in (a, b)
    )
    assert_is_product(core.multiply(a, b, transpose_b=True), a, b, transpose_b=True)


@pytest.mark.parametrize("kind", ROW_KINDS)
def test_cpu_result_is_the_same_for_any_thread_count(cpu_core, kind):
    a, b = ROW_KINDS[kind](np.random.default_rng(3), np.float32)
    single = cpu_core.multiply(a, b, threads=1)
    for threads in (2, 7):
        assert_identical(cpu_core.multiply(a, b, threads=threads), single)


@pytest.mark.parametrize("kind", ROW_KINDS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
def test_cpu_result_is_the_same_without_avx2(cpu_core, dtype, kind):
    rng = np.random.default_rng(6)
    a, b = ROW_KINDS[kind](rng, dtype)
    b.tall.data[rng.random(b.tall.nnz) < 0.1] = 0  # For products of -0.
    assert_identical(cpu_core.multiply(a, b, vector_bytes=16), cpu_core.multiply(a, b))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_infinities_stay_in_their_own_columns_of_a_block(core, dtype):
    rng = np.random.default_rng(7)
    a, b = ROW_KINDS["dense_blocks"](rng, dtype)
    for m in a, b:
        m.tall.data[rng.choice(m.tall.nnz, 40)] = np.tile([np.inf, np.nan], 20)
    assert_is_product(core.multiply(a, b), a, b)


@pytest.mark.parametrize("kind", ["narrow", "crowded_rows", "one_huge_row"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
def test_entries_whose_products_are_all_negative_zero_stay(core, dtype, kind):
    a, b = ROW_KINDS[kind](np.random.default_rng(9), dtype)
    tiny = np.finfo(dtype).tiny
    a.tall.data[:] = -tiny
    b.tall.data[:] = np.where(b.tall.indices % 2, tiny, 0)  # By underflow, and exactly.
    assert_is_product(core.multiply(a, b), a, b)


@pytest.mark.parametrize("hubs", [2, 32, 33])
def test_huge_rows_in_several_members(core, hubs):
    rng = np.random.default_rng(10)
    a = random_batch(rng, (hubs, 3, 100), np.tile([2, 1000, 0], hubs))
    b = random_batch(rng, (100, 20_000), 1500)
    assert_is_product(core.multiply(a, b), a, b)


@pytest.mark.parametrize("size", [8, 16, 32, 64, 128, 256, 512, 1024])
@pytest.mark.parametrize("excess", [0, 1])
def test_columns_that_just_fit_beside_their_places_in_32_bits(core, size, excess):
    rng = np.random.default_rng(8)
    width = 2**32 // size + excess
    cols = np.append(np.arange(size // 2 - 1) * (width // size), width - 1)
    values = random_values(rng, size, np.float32)
    b = Batch.from_csr((2, width), [0, size // 2, size], np.tile(cols, 2), values)
    a = Batch.of(np.array([[2, 3]], np.float32))
    assert_is_product(core.multiply(a, b), a, b)


@pytest.mark.parametrize("shape", [(4000, 300), (3, 2000, 100), (500, 40, 30)])
def test_cpu_transpose_and_sort_on_many_threads(cpu_core, shape):
    rng = np.random.default_rng(4)
    a = random_batch(rng, shape, 50, np.complex64, canonical=False)
    b = random_batch(rng, (shape[-2], 20), 1, np.complex64)
    assert_is_product(cpu_core.multiply(a, b, adjoint_a=True, threads=7), a, b, adjoint_a=True)


@pytest.mark.parametrize("kind", ROW_KINDS)
@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_gpu_result_repeats_when_deterministic(gpu_core, dtype, kind):
    a, b = ROW_KINDS[kind](np.random.default_rng(5), dtype)
    first = gpu_core.multiply(a, b, deterministic=True)
    assert_is_product(first, a, b)
    for _ in range(3):
        assert_identical(gpu_core.multiply(a, b, deterministic=True), first)


@pytest.mark.parametrize(
    ("row_pointers", "cols", "message"),
    [
        ([1, 1, 2], [0, 1], "row pointers of b must start at 0, not 1"),
        ([0, 2**40, 2], [0, 1], f"row pointers of b fall from {2**40} to 2"),
        ([0, 1, 3], [0, 1], "row pointers of b end at 3, but there are 2 entries"),
        ([0, 1, 2], [0, 2], r"entry 1 of b has column 2, outside its shape \[2,2\]"),
    ],
)
def test_running_row_pointers_are_checked(core, row_pointers, cols, message):
    a = core.parts(Batch.of(sp.eye_array(2, dtype=np.float32)))
    b = ((2, 2), core.xp.array(row_pointers, np.int64), core.xp.array(cols, np.int32), a[3])
    with pytest.raises(ValueError, match=message):
        _native.spgemm(a, b)


def test_arrays_of_the_wrong_kind_are_refused(core):
    shape, row_pointers, cols, values = a = core.parts(Batch.of(np.eye(2, dtype=np.float32)))
    for b, message in [
        ((shape, row_pointers[:2], cols, values), "b has 2 row pointers, but .* needs 3"),
        ((shape, row_pointers, cols.astype(np.int64), values), "b_col_indices must be .* int32"),
        ((shape, row_pointers, cols, values[::-1]), "b_values must be a contiguous"),
        ((shape, row_pointers, cols, values.astype(np.float64)), "b_values must be .* float32"),
    ]:
        with pytest.raises(ValueError, match=message):
            _native.spgemm(a, b)
    with pytest.raises(ValueError, match="values cannot have dtype int32"):
        _native.spgemm((shape, row_pointers, cols, cols), a)
