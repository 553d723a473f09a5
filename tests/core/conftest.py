import numpy as np
import pytest
from oracle import Batch

from tf_csr_ops import _native


class Core:
    """The TensorFlow-free core on NumPy or CuPy arrays."""

    def __init__(self, xp):
        self.xp = xp

    def parts(self, batch, dtype=None):
        tall = batch.tall
        arrays = (tall.indptr.astype(np.int64), tall.indices.astype(np.int32), tall.data)
        row_pointers, cols, values = map(self.xp.asarray, arrays)
        return batch.shape, row_pointers, cols, values.astype(dtype or tall.dtype)

    def multiply(self, a, b, dtype=None, **options):
        """SciPy has no half types: operands are cast to `dtype`, and the result is cast back."""
        shape, *arrays = _native.spgemm(self.parts(a, dtype), self.parts(b, dtype), **options)
        assert arrays[2].dtype == (dtype or a.tall.dtype)
        row_pointers, cols, values = (x if self.xp is np else x.get() for x in arrays)
        return Batch.from_csr(shape, row_pointers, cols, values.astype(a.tall.dtype))


@pytest.fixture
def rng():
    """`make sanitize` runs this folder without tests/conftest.py, which imports TensorFlow."""
    return np.random.default_rng(0)


@pytest.fixture
def cpu_core():
    return Core(np)


@pytest.fixture
def gpu_core():
    if reason := _native.why_gpu_unusable(0):
        pytest.skip(f"no usable GPU: {reason}")
    return Core(pytest.importorskip("cupy"))


@pytest.fixture(params=["cpu", "gpu"])
def core(request):
    return request.getfixturevalue(f"{request.param}_core")


@pytest.fixture(params=[16, 32, 64])
def vector_bytes(request):
    if request.param > _native.VECTOR_BYTES:
        pytest.skip(f"this processor has no vectors of {request.param} bytes")
    return request.param
