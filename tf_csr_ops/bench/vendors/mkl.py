"""MKL's sparse products, called directly so that no conversion is timed with them."""

import ctypes
import functools
from collections.abc import Callable
from importlib import metadata
from typing import Any

import numpy as np
import scipy.sparse as sp

from tf_csr_ops.bench.workloads.alignment import aligned_empty

_ZERO_BASED = 0
_NO_TRANSPOSE, _TRANSPOSE = 10, 11
_FULL_PRODUCT = 90  # SPARSE_STAGE_FULL_MULT: the symbolic and the numeric phase in one call.
_ROW_MAJOR = 101
# MKL weighs the cost of converting a matrix against this many products. The conversion is not
# timed, so a large number lets it do its best.
_EXPECTED_CALLS = 10_000
_ONE, _ZERO = ctypes.c_float(1), ctypes.c_float(0)


class _Description(ctypes.Structure):
    _fields_ = (("type", ctypes.c_int), ("fill", ctypes.c_int), ("diagonal", ctypes.c_int))


_GENERAL = _Description(20, 42, 50)


def library_path() -> str | None:
    for distribution in metadata.distributions(name="mkl"):
        for file in distribution.files or []:
            if file.name.startswith("libmkl_rt.so"):
                return str(file.locate())
    return None


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(library_path())


def _call(name: str, *arguments: Any) -> None:
    if status := getattr(_library(), name)(*arguments):
        raise RuntimeError(f"{name} returned status {status}")


class Matrix:
    """A CSR matrix behind an MKL handle. Products with dense operands are in float32 only."""

    def __init__(self, dtype: np.dtype, source: sp.csr_array | None = None) -> None:
        self._handle = ctypes.c_void_p()
        self._dtype = dtype
        self._source = source  # MKL reads these arrays in place, so they must stay alive.

    def __del__(self) -> None:
        _library().mkl_sparse_destroy(self._handle)

    @property
    def _precision(self) -> str:
        return "d" if self._dtype == np.float64 else "s"

    @classmethod
    def from_scipy(cls, source: sp.csr_array) -> "Matrix":
        if source.indices.dtype != np.int32:
            raise ValueError("the matrix is too large for MKL's 32-bit interface")
        matrix = cls(source.dtype, source)
        arrays = (source.indptr, source.indptr[1:], source.indices, source.data)
        _call(
            f"mkl_sparse_{matrix._precision}_create_csr",
            ctypes.byref(matrix._handle),
            _ZERO_BASED,
            *map(int, source.shape),
            *(ctypes.c_void_p(array.ctypes.data) for array in arrays),
        )
        return matrix

    def _result_of(self, name: str, *arguments: Any) -> "Matrix":
        result = Matrix(self._dtype)
        _call(name, *arguments, ctypes.byref(result._handle))
        return result

    def transposed(self) -> "Matrix":
        return self._result_of("mkl_sparse_convert_csr", self._handle, _TRANSPOSE)

    def product(
        self, other: "Matrix", transpose_a: bool = False, transpose_b: bool = False
    ) -> "Matrix":
        """The product with another sparse matrix. Its rows are not sorted."""
        on_a = _TRANSPOSE if transpose_a else _NO_TRANSPOSE
        if not transpose_b:
            return self._result_of("mkl_sparse_spmm", on_a, self._handle, other._handle)
        operands = on_a, _GENERAL, self._handle, _TRANSPOSE, _GENERAL, other._handle
        return self._result_of("mkl_sparse_sp2m", *operands, _FULL_PRODUCT)

    def sort(self) -> "Matrix":
        _call("mkl_sparse_order", self._handle)
        return self

    def optimise_for(self, b: np.ndarray) -> None:
        """Lets MKL analyse and convert the matrix, for many products with such a `b`."""
        kind, layout = ("mv", ()) if b.ndim == 1 else ("mm", (_ROW_MAJOR, b.shape[1]))
        _call(
            f"mkl_sparse_set_{kind}_hint",
            self._handle,
            _NO_TRANSPOSE,
            _GENERAL,
            *layout,
            _EXPECTED_CALLS,
        )
        _call("mkl_sparse_optimize", self._handle)

    def prepare_product(self, b: np.ndarray) -> Callable[[], np.ndarray]:
        """A call that allocates and computes the product with a dense matrix or vector."""
        assert self._source is not None
        shape, width = (self._source.shape[0], *b.shape[1:]), b.shape[-1]
        a, b_data = (_NO_TRANSPOSE, _ONE, self._handle, _GENERAL), b.ctypes.data_as(ctypes.c_void_p)

        def call(_kept_alive: Matrix = self) -> np.ndarray:
            c, address = aligned_empty(shape, b.dtype)
            c_data = ctypes.c_void_p(address)
            if b.ndim == 1:
                _call("mkl_sparse_s_mv", *a, b_data, _ZERO, c_data)
            else:
                _call("mkl_sparse_s_mm", *a, _ROW_MAJOR, b_data, width, width, _ZERO, c_data, width)
            return c

        return call

    def to_scipy(self) -> sp.csr_array:
        base, rows, cols = (ctypes.c_int() for _ in range(3))
        begins, ends, indices = (ctypes.POINTER(ctypes.c_int)() for _ in range(3))
        values = ctypes.POINTER(np.ctypeslib.as_ctypes_type(self._dtype))()
        outputs = (base, rows, cols, begins, ends, indices, values)
        _call(f"mkl_sparse_{self._precision}_export_csr", self._handle, *map(ctypes.byref, outputs))
        pointers = np.append(0, np.ctypeslib.as_array(ends, (rows.value,)))
        entries = (np.ctypeslib.as_array(array, (pointers[-1],)) for array in (values, indices))
        return sp.csr_array((*entries, pointers), (rows.value, cols.value), copy=True)
