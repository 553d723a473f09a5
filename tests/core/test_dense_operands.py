"""What TensorFlow cannot reach: narrower vector registers, and arrays that are not aligned."""

from itertools import pairwise

import ml_dtypes
import numpy as np
import pytest
from oracle import assert_exact, random_batch, small_integers

from tf_csr_ops import _native

DTYPES = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64, np.complex64, np.complex128]


def check_products(core, dtype, **options):
    rng, wide = np.random.default_rng(0), np.result_type(np.dtype(dtype).type(0).item(), float)
    batch = random_batch(rng, (50, 70), rng.integers(30, size=50))
    batch = batch.with_values(small_integers(rng, batch.tall.nnz, wide))

    def unaligned(array):
        shifted = np.append(0, array).astype(dtype if array.dtype == wide else array.dtype)
        return core.xp.asarray(shifted)[1:].reshape(array.shape)

    def check(expected, op, **inputs):
        result = _native.prepare(op, **inputs, **options)()
        assert_exact(result if core.xp is np else result.get(), expected)

    tall = batch.tall
    arrays = tall.indptr.astype(np.int64), tall.indices.astype(np.int32), tall.data
    m = (batch.shape, *map(unaligned, arrays))
    for width in 1, 2, 5, 8, 19, 48, 150:
        shapes = (50, width), (70, width), (2, width, width + 3)
        dense = by_row, by_column, weights = [small_integers(rng, shape, wide) for shape in shapes]
        x, y, w = map(unaligned, dense)
        check(tall @ by_column, "TfCsrSpmm", a=m, b=y)
        check(tall.T @ by_row, "TfCsrSpmm", a=m, b=x, transpose_a=True)
        check((by_row @ by_column.T)[tall.tocoo().coords], "TfCsrSddmm", x=x, y=y, mask=m)
        products = np.vstack([by_row[:9] @ weights[0], by_row[9:] @ weights[1]])
        check(products, "TfCsrSegmentMatMul", x=x, ptr=[0, 9, 50], weights=w)


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_instruction_set(cpu_core, dtype, vector_bytes):
    check_products(cpu_core, dtype, vector_bytes=vector_bytes)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("semiring", "reduce", "combine"),
    [("max_times", np.max, np.multiply), ("min_plus", np.min, np.add)],
)
def test_a_single_nan_is_kept_wherever_it_lies(dtype, vector_bytes, semiring, reduce, combine):
    """One NaN at a time, since the kernel that notices any of them restores them all."""
    rng = np.random.default_rng(0)
    a = rng.uniform(1, 2, (1, 3)).astype(dtype)
    m = ((1, 3), np.array([0, 3]), np.arange(3, dtype=np.int32), a.ravel())
    for width in 1, 2, 5, 19, 128, 150:
        for position in range(3 * width):
            b = rng.normal(size=(3, width)).astype(dtype)
            b.flat[position] = np.nan
            options = {"semiring": semiring, "vector_bytes": vector_bytes}
            result = _native.prepare("TfCsrSpmm", a=m, b=b, **options)()
            np.testing.assert_array_equal(result[0], reduce(combine(a.T, b), axis=0))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("semiring", "combine"), [("max_times", np.multiply), ("min_plus", np.add)]
)
def test_the_first_winner_is_found(cpu_core, dtype, vector_bytes, semiring, combine):
    """Small integers make many ties. NumPy too takes the first of them, or the first NaN."""
    rng = np.random.default_rng(0)
    batch = random_batch(rng, (20, 70), [0, *rng.integers(30, size=19)])
    batch = batch.with_values(small_integers(rng, batch.tall.nnz, dtype))
    _, pointers, cols, values = a = cpu_core.parts(batch, dtype)
    choose = np.argmax if semiring == "max_times" else np.argmin
    for width in 1, 3, 5, 19, 64, 70, 150:
        b = small_integers(rng, (70, width), dtype)
        b[rng.random(b.shape) < 0.02] = np.nan
        inputs = {"a": a, "b": b, "semiring": semiring, "vector_bytes": vector_bytes}
        product = _native.prepare("TfCsrSpmm", **inputs)()
        in_a, in_b = _native.prepare("TfCsrSpmmWinners", product=product, **inputs)()
        for row, (begin, end) in enumerate(pairwise(pointers)):
            if begin == end:
                assert {*in_a[row], *in_b[row]} == {2**31 - 1}
                continue
            entries = begin + choose(combine(values[begin:end, None], b[cols[begin:end]]), axis=0)
            np.testing.assert_array_equal(in_a[row], entries)
            np.testing.assert_array_equal(in_b[row], cols[entries] * width + np.arange(width))


@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES if dtype is not ml_dtypes.bfloat16])
def test_on_the_gpu(gpu_core, dtype):
    check_products(gpu_core, dtype)
