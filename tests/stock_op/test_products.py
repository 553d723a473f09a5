"""Generated products against SciPy."""

import numpy as np
import pytest
import tensorflow as tf
from meshes import MESHES
from oracle import FLAG_PAIRS, Batch, assert_is_product, random_batch, random_operands
from row_kinds import MAX_WIDTH, ROW_KINDS
from variants import Op, to_variant

BATCH_PAIRS = [
    ((), ()),
    ((3,), (3,)),
    ((3,), ()),
    ((), (3,)),
    ((1,), (3,)),
    ((3,), (1,)),
    ((1,), ()),
]


@pytest.mark.parametrize("flags", FLAG_PAIRS, ids=str)
def test_flags_and_broadcasting(multiply, algorithm, dtype, flags):
    rng = np.random.default_rng(0)
    for batches in BATCH_PAIRS:
        a, b = random_operands(rng, *batches, flags, dtype)
        assert_is_product(multiply(a, b, **flags), a, b, **flags)


@pytest.mark.parametrize("seed", range(8))
def test_random_products(device, algorithm, dtype, seed):
    rng = np.random.default_rng([seed, np.dtype(dtype).num])
    for _ in range(10):
        flags = FLAG_PAIRS[rng.integers(len(FLAG_PAIRS))]
        batches = BATCH_PAIRS[rng.integers(len(BATCH_PAIRS))]
        canonical, max_size = rng.random() < 0.5, rng.choice([3, 30, 600])
        a, b = random_operands(rng, *batches, flags, dtype, canonical, max_size)
        assert_is_product(Op(device)(a, b, **flags), a, b, **flags)


@pytest.mark.parametrize("kind", ROW_KINDS)
def test_row_kinds(device, dtype, kind):
    a, b = ROW_KINDS[kind](np.random.default_rng(1), dtype)
    assert_is_product(Op(device)(a, b), a, b)


@pytest.mark.parametrize("kind", ["five_points", "batch"])
def test_large_products_of_short_rows(device, kind):
    a, b = MESHES[kind][1](np.random.default_rng(1), np.float32)
    assert_is_product(Op(device)(a, b), a, b)


def test_members_of_very_different_sizes(device, algorithm):
    """A vendor's workspace, sized for an early member, must grow for a later one."""
    rng = np.random.default_rng(2)
    sizes = np.repeat([1, 0, 60, 2, 200, 0], 500)
    a, b = (random_batch(rng, (6, 500, 500), sizes) for _ in "ab")
    assert_is_product(Op(device)(a, b), a, b)


def test_thousands_of_tiny_members(device):
    rng = np.random.default_rng(3)
    a, b = (random_batch(rng, (5000, 3, 3), rng.integers(3, size=15000)) for _ in "ab")
    np.testing.assert_allclose(Op(device)(a, b).dense(), a.dense() @ b.dense(), atol=1e-5)


@pytest.mark.parametrize("batches", BATCH_PAIRS, ids=str)
@pytest.mark.parametrize("row_sizes", [(2, 9), (9, 2), (0, 3), (3, 0)], ids=str)
def test_hypersparse_inner_dimension(device, algorithm, batches, row_sizes):
    rng = np.random.default_rng(4)
    a, b = (
        random_batch(rng, (*batch, rows, 32), size, np.complex64, canonical=False)
        for batch, rows, size in zip(batches, (5, 7), row_sizes, strict=True)
    )
    a, b = (
        Batch.from_csr((*m.shape[:-1], MAX_WIDTH), m.tall.indptr, m.tall.indices << 26, m.tall.data)
        for m in (a, b)
    )
    assert_is_product(Op(device)(a, b, adjoint_b=True), a, b, adjoint_b=True)


def test_stock_ops_take_the_result(multiply, dtype):
    rng = np.random.default_rng(5)
    a, b = (random_batch(rng, (2, 9, 9), 3, dtype) for _ in "ab")

    def chain():
        product = multiply.on_variants(to_variant(a), to_variant(b), dtype)
        product = multiply.on_variants(product, to_variant(a), dtype)
        with tf.device(multiply.device):
            return tf.raw_ops.CSRSparseMatrixToDense(sparse_input=product, type=dtype)

    np.testing.assert_allclose(multiply.run(chain), a.dense() @ b.dense() @ a.dense(), atol=1e-4)
