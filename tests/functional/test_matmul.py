"""The unmasked product of two sparse matrices."""

import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from matrices import (
    from_matrix,
    random_sparse,
    representable,
    storage_dtype,
    to_matrix,
)
from oracle import FLAG_PAIRS, assert_is_product, random_batch, random_operands

import tf_csr_ops as csr

BATCH_PAIRS = [((), ()), ((3,), (3,)), ((3,), ()), ((1,), (3,)), ((2, 1, 3), (4, 1)), ((0,), ())]


def check_product(run, rng, batches, flags, dtype, algorithm="auto"):
    operands = random_operands(rng, *batches, flags, storage_dtype(dtype), max_size=20)
    a, b = (representable(operand, dtype) for operand in operands)
    product = run(
        lambda a, b: csr.matmul(a, b, **flags, algorithm=algorithm),
        to_matrix(a, dtype),
        to_matrix(b, dtype),
    )
    assert product.dtype == dtype
    assert_is_product(from_matrix(product), a, b, dtype.as_numpy_dtype, **flags)
    return product


def test_flags_and_broadcasting(run, device, dtype, rng):
    for index, flags in enumerate(FLAG_PAIRS):
        batches = BATCH_PAIRS if run.mode == "eager" else [BATCH_PAIRS[index % len(BATCH_PAIRS)]]
        for pair in batches:
            assert device in check_product(run, rng, pair, flags, dtype).values.device


def test_vendor_algorithms(run, device, dtype, rng):
    algorithm = {"CPU": "eigen", "GPU": "cusparse"}[device]
    if algorithm not in csr.build_info()["algorithms"]:
        pytest.skip(f"built without {algorithm}")
    check_product(run, rng, ((2, 1), (3,)), {"adjoint_a": True}, dtype, algorithm)


def test_eigen_runs_on_the_cpu_wherever_it_is_asked_for(run, rng):
    check_product(run, rng, ((), ()), {}, tf.float32, "eigen")


def test_operands_of_other_sparse_types(rng):
    batch = random_sparse(rng, (4, 4), tf.float32)
    m, wide = to_matrix(batch), batch.tall.astype(np.float64)
    others = [m.to_sparse_tensor(), wide, sp.csc_matrix(wide)]
    products = [*(m @ x for x in others), *(x @ m for x in others), csr.matmul(others[0], wide)]
    for product in products:
        assert_is_product(from_matrix(product), batch, batch)
    assert csr.matmul(wide, batch.tall).dtype == tf.float64
    assert csr.matmul(m, [wide, wide]).shape == (2, 4, 4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_result_that_is_too_large_for_the_cache(rng, dtype):
    """The CPU writes it in whole cache lines, within which its rows start anywhere."""
    a = random_batch(rng, (700, 50), rng.integers(3, size=700), dtype)
    b = random_batch(rng, (50, 100_000), 7000, dtype)
    product = to_matrix(a) @ to_matrix(b)
    assert product.nnz > 2**22
    assert_is_product(from_matrix(product), a, b)


def test_cancelled_and_stored_zeros_stay():
    product = csr.CSRMatrix.from_dense([[1, -1]]) @ csr.CSRMatrix.from_dense([[1, 2], [1, 3]])
    assert product.values.numpy().tolist() == [0, -1]
    assert (product @ csr.eye(2)).nnz == 2
