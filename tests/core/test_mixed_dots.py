"""What TensorFlow cannot vary within a process: the threads of a mask on mixed operands."""

import numpy as np
import pytest
from oracle import random_batch

from tf_csr_ops import _native


def for_core(batch):
    tall = batch.tall
    return batch.shape, tall.indptr.astype(np.int64), tall.indices.astype(np.int32), tall.data


@pytest.mark.parametrize("members", [1, 3, 70])
def test_the_bits_do_not_depend_on_the_threads(rng, members):
    rows, inner = 2100 // members, 50_000
    sizes = rng.integers(9, size=members * rows)
    sizes[rng.choice(len(sizes), 30)] = np.geomspace(100, 100_000, 30)
    a, mask = random_batch(rng, (members, rows, inner), sizes), random_batch(rng, (rows, 6), 5)
    x = rng.uniform(-1, 1, (inner, 6)).astype(np.float32)
    inputs = {"m": for_core(a), "dense": x, "mask": for_core(mask), "sparse_is_a": True}
    first, *others = (
        _native.prepare("TfCsrMixedMaskedMatMul", **inputs, threads=threads)()
        for threads in (1, 2, 3, 7)
    )
    expected = (a.tall.astype(float) @ x).reshape(members, rows, 6).sum(0)
    np.testing.assert_allclose(first, expected[mask.tall.tocoo().coords], atol=1e-3)
    assert all(other.tobytes() == first.tobytes() for other in others)
