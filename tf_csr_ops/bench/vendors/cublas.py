"""cuBLAS's grouped product on CuPy arrays. CuPy does not wrap it."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

_FLOAT32 = 0
_NO_TRANSPOSE = 0
_COMPUTE_IN_TF32 = 77


def prepare_grouped_gemm(x: Any, ptr: np.ndarray, weights: Any) -> Callable[[], Any]:
    """A call that does what `segment_matmul` does. It reuses its result and its pointer tables."""
    import cupy

    handle = ctypes.c_void_p(cupy.cuda.device.get_cublas_handle())
    library = ctypes.CDLL(f"libcublas.so.{cupy.cuda.runtime.runtimeGetVersion() // 1000}")
    _, depth, cols = weights.shape
    result = cupy.empty((len(x), cols), x.dtype)
    used = np.flatnonzero(np.diff(ptr))
    tables = [
        cupy.asarray([array[index].data.ptr for index in indices.tolist()], np.uint64)
        for array, indices in ((weights, used), (x, ptr[used]), (result, ptr[used]))
    ]

    def each(value: Any, dtype: Any = np.int32) -> Any:
        return np.ctypeslib.as_ctypes(np.full(len(used), value, dtype))

    # cuBLAS is column-major, so it computes the transposed result, as weightsᵀ xᵀ.
    a, b, c = (ctypes.c_void_p(table.data.ptr) for table in tables)
    arguments = (
        *(handle, each(_NO_TRANSPOSE), each(_NO_TRANSPOSE)),
        *(each(cols), each(np.diff(ptr)[used]), each(depth)),
        *(each(1, np.float32), a, _FLOAT32, each(cols), b, _FLOAT32, each(depth)),
        *(each(0, np.float32), c, _FLOAT32, each(cols)),
        *(len(used), each(1), _COMPUTE_IN_TF32),
    )

    def call(_kept_alive: Any = (x, weights, tables)) -> Any:
        if status := library.cublasGemmGroupedBatchedEx(*arguments):
            raise RuntimeError(f"cublasGemmGroupedBatchedEx returned status {status}")
        return result

    return call
