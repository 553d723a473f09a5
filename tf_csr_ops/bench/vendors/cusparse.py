"""cuSPARSE's products with dense operands on CuPy arrays, called directly.

CuPy's own calls would choose no algorithm, and describe and analyse the matrix each time. Here
that is done beforehand, so a call only allocates its result and computes it.
"""

import contextlib
import ctypes
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

_NO_TRANSPOSE, _TRANSPOSE = 0, 1
_INT32, _ZERO_BASED, _FLOAT32, _ROW_MAJOR = 2, 0, 0, 2
_SPMV_ALGORITHMS = (2, 3)  # CUSPARSE_SPMV_CSR_ALG1 and 2.
_SPMM_ALGORITHMS = (4, 6, 12)  # CUSPARSE_SPMM_CSR_ALG1 to 3.
_ONE, _ZERO = ctypes.pointer(ctypes.c_float(1)), ctypes.pointer(ctypes.c_float(0))

Call = Callable[[], Any]


@functools.cache
def _library() -> ctypes.CDLL:
    _handle()  # This makes CuPy find the library and load it.
    return ctypes.CDLL("libcusparse.so.12")


def _handle() -> ctypes.c_void_p:
    import cupy

    return ctypes.c_void_p(cupy.cuda.device.get_cusparse_handle())


def _call(name: str, *arguments: Any) -> None:
    if status := getattr(_library(), f"cusparse{name}")(*arguments):
        raise RuntimeError(f"cusparse{name} returned status {status}")


def use_current_stream() -> None:
    """CuPy's cuSPARSE handle otherwise keeps the stream of its last call."""
    import cupy

    _call("SetStream", _handle(), ctypes.c_void_p(cupy.cuda.get_current_stream().ptr))


def _address(array: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.data.ptr)


class _Operand:
    """A cuSPARSE descriptor. It keeps the arrays that it points to alive."""

    def __init__(self, source: Any) -> None:
        import cupy

        self._as_parameter_ = descriptor = ctypes.c_void_p()
        create = ctypes.byref(descriptor), *map(ctypes.c_int64, source.shape)
        if sp.issparse(source):
            self.kind = "SpMat"
            indices = source.indptr.astype(np.int32), source.indices.astype(np.int32)
            self.arrays = list(map(cupy.asarray, (*indices, source.data)))
            types = _INT32, _INT32, _ZERO_BASED, _FLOAT32
            _call(
                "CreateCsr",
                *create,
                ctypes.c_int64(source.nnz),
                *map(_address, self.arrays),
                *types,
            )
            return
        self.arrays = [source]
        self.kind = "DnVec" if source.ndim == 1 else "DnMat"
        if source.ndim == 1:
            _call("CreateDnVec", *create, _address(source), _FLOAT32)
        else:
            _call("CreateDnMat", *create, create[-1], _address(source), _FLOAT32, _ROW_MAJOR)

    def __del__(self) -> None:
        _call(f"Destroy{self.kind}", self)


def _prepare(name: str, flags: tuple[int, ...], a: Any, b: Any, c: Any, algorithm: int) -> Call:
    import cupy

    use_current_stream()
    result = _Operand(c)
    operands = _ONE, _Operand(a), _Operand(b), _ZERO, result
    arguments = _handle(), *flags, *operands, _FLOAT32, algorithm
    size = ctypes.c_size_t()
    _call(f"{name}_bufferSize", *arguments, ctypes.byref(size))
    workspace = cupy.empty(size.value, np.uint8)
    _call(f"{name}_preprocess", *arguments, _address(workspace))
    shape, set_values = result.arrays[-1].shape, f"{result.kind}SetValues"

    def call() -> Any:
        values = cupy.empty(shape, np.float32)
        use_current_stream()
        _call(set_values, result, _address(values))
        _call(name, *arguments, _address(workspace))
        return values

    return call


def spmm_calls(a: sp.csr_array, b: Any) -> Iterator[Call]:
    """A call for each algorithm that accepts these operands. `b` may be a vector."""
    import cupy

    result = cupy.empty((a.shape[0], *b.shape[1:]), np.float32)
    name, algorithms = ("SpMV", _SPMV_ALGORITHMS) if b.ndim == 1 else ("SpMM", _SPMM_ALGORITHMS)
    for algorithm in algorithms:
        with contextlib.suppress(RuntimeError):
            yield _prepare(name, (_NO_TRANSPOSE,) * b.ndim, a, b, result, algorithm)


def sddmm_call(x: Any, y: Any, mask: sp.csr_array) -> Call:
    """A call that computes x yᵀ at the entries of the mask."""
    return _prepare("SDDMM", (_NO_TRANSPOSE, _TRANSPOSE), x, y, mask, algorithm=0)
