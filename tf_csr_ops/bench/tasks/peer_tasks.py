"""The product in other libraries."""

import abc
from collections.abc import Callable
from typing import Any

import scipy.sparse as sp

from tf_csr_ops.bench.tasks.task import ProductTask, fastest
from tf_csr_ops.bench.vendors import cusparse, mkl
from tf_csr_ops.bench.workloads.case import Case, sorted_product


class _Peer(ProductTask):
    """Another library's product.

    Where an operand must be transposed, it takes the faster of two ways: forming the transpose
    first, or passing a flag to the product.
    """

    has_transpose_flags = True

    def __init__(self, case: Case, device: str) -> None:
        self._operands = list(map(self.convert, case.block_diagonal()))
        self._transposes = case.transposes
        ways = [lambda: self.multiply(*self.operands(self.transpose))]
        if any(case.transposes) and self.has_transpose_flags:
            ways.append(self.multiply_with_flags)
        self._call = fastest(ways)

    @abc.abstractmethod
    def convert(self, matrix: sp.csr_array) -> Any: ...

    @abc.abstractmethod
    def transpose(self, matrix: Any) -> Any:
        """Forms the transpose as a new matrix, stored by rows."""

    @abc.abstractmethod
    def multiply(self, a: Any, b: Any) -> Any: ...

    def operands(self, transpose: Callable[[Any], Any]) -> list[Any]:
        pairs = zip(self._operands, self._transposes, strict=True)
        return [transpose(matrix) if flag else matrix for matrix, flag in pairs]

    def multiply_with_flags(self) -> Any:
        return self.multiply(*self.operands(lambda matrix: matrix.T))

    def run(self) -> Any:
        return self._call()


class SciPy(_Peer):
    def convert(self, matrix: sp.csr_array) -> sp.csr_array:
        return matrix

    def transpose(self, matrix: sp.csr_array) -> sp.csr_array:
        return matrix.T.tocsr()

    def multiply(self, a: sp.sparray, b: sp.sparray) -> sp.csr_array:
        return sorted_product(a, b)

    def to_scipy(self, result: sp.csr_array) -> sp.csr_array:
        return result


class Mkl(_Peer):
    def convert(self, matrix: sp.csr_array) -> mkl.Matrix:
        return mkl.Matrix.from_scipy(matrix)

    def transpose(self, matrix: mkl.Matrix) -> mkl.Matrix:
        return matrix.transposed()

    def multiply(self, a: mkl.Matrix, b: mkl.Matrix, *transposes: bool) -> mkl.Matrix:
        return a.product(b, *transposes).sort()

    def multiply_with_flags(self) -> mkl.Matrix:
        a, b = self._operands
        return self.multiply(a, b, *self._transposes)

    def to_scipy(self, result: mkl.Matrix) -> sp.csr_array:
        return result.to_scipy()


class MklUnsorted(Mkl):
    """MKL's product with its rows left unsorted. They are sorted for the check, untimed."""

    def multiply(self, a: mkl.Matrix, b: mkl.Matrix, *transposes: bool) -> mkl.Matrix:
        return a.product(b, *transposes)

    def to_scipy(self, result: mkl.Matrix) -> sp.csr_array:
        return result.sort().to_scipy()


class GraphBlas(_Peer):
    semiring = "plus_times"

    def convert(self, matrix: sp.csr_array) -> Any:
        import graphblas

        return graphblas.io.from_scipy_sparse(matrix)

    def transpose(self, matrix: Any) -> Any:
        return matrix.T.new()

    def multiply(self, a: Any, b: Any) -> Any:
        # GraphBLAS defers sorting until the wait.
        return a.mxm(b, self.semiring).new().wait("materialize")

    def to_scipy(self, result: Any) -> sp.csr_array:
        pointers, cols, values = result.to_csr(sort=False)
        return sp.csr_array((values, cols, pointers), result.shape)


class CuPy(_Peer):
    has_transpose_flags = False

    def __init__(self, case: Case, device: str) -> None:
        import cupy

        # CuPy's product does not do this itself, and an earlier task's stream may be gone.
        cusparse.use_current_stream()
        self._stream = cupy.cuda.get_current_stream()
        self._pool = cupy.get_default_memory_pool()
        super().__init__(case, device)

    def convert(self, matrix: sp.csr_array) -> Any:
        import cupyx.scipy.sparse

        return cupyx.scipy.sparse.csr_matrix(matrix)

    def transpose(self, matrix: Any) -> Any:
        transposed = matrix.T.tocsr()
        transposed.has_canonical_format = True  # Otherwise each product would check it.
        return transposed

    def multiply(self, a: Any, b: Any) -> Any:
        product = a @ b
        self._stream.synchronize()
        return product

    def to_scipy(self, result: Any) -> sp.csr_array:
        return sp.csr_array(result.get())

    def peak_bytes(self) -> int:
        self._pool.free_all_blocks()
        before = self._pool.total_bytes()
        self.run()
        return int(self._pool.total_bytes() - before)
