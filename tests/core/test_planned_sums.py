"""A plan's sums on the CPU have the same bits for any number of threads, and without AVX2."""

import numpy as np
import pytest
import scipy.sparse as sp
from oracle import Batch, random_batch, random_values

from tf_csr_ops import _native

PLAN_ARRAYS = "tile_pointers", "runs", "places", "b_positions"


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
@pytest.mark.parametrize("block", [1, 3])
def test_the_bits_depend_on_neither_threads_nor_vectors(cpu_core, block, dtype):
    rng = np.random.default_rng(0)
    size = 3000 // block**2
    blocks = random_batch(rng, (size, size), rng.integers(40, size=size)).tall
    m = Batch.of(sp.kron(blocks, np.ones((block, block)), "csr"))
    a, b = (m.with_values(random_values(rng, m.tall.nnz, dtype)) for _ in "ab")
    matrices = {"a": a, "b": b, "product": cpu_core.multiply(a, b)}
    patterns = {name: cpu_core.parts(m) for name, m in matrices.items()}
    patterns |= {"transpose_a": False, "transpose_b": False}
    plan = _native.prepare("TfCsrMakePlan", **patterns, max_bytes=2**30, threads=3)()
    inputs = patterns | dict(zip(PLAN_ARRAYS, plan, strict=True))

    x, y, z = (m.tall for m in matrices.values())
    for target, expected in {"a": z @ y.T, "b": x.T @ z, "product": x @ y}.items():
        known = [m.tall.data for name, m in matrices.items() if name != target]
        inputs |= {"target": target, "x": known[0], "y": known[1]}
        first, *others = (
            _native.prepare("TfCsrSumPlanned", **inputs, **settings)()
            for settings in ({}, {"threads": 2}, {"threads": 7}, {"vector_bytes": 16})
        )
        assert all(other.tobytes() == first.tobytes() for other in others)
        right = expected.tocsr()[matrices[target].tall.tocoo().coords]
        np.testing.assert_allclose(first, right, atol=1e-5 * abs(right).max())
