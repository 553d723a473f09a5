"""Products of a case's left operand with dense ones: SpMM, SpMV (a width of None) and SDDMM."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from tf_csr_ops import CSRMatrix, matmul, matvec
from tf_csr_ops.bench.tasks import variant_tasks
from tf_csr_ops.bench.tasks.checks import find_value_mistake, rows_to_check
from tf_csr_ops.bench.tasks.task import CuPyTask, Task, TensorFlowTask, fastest
from tf_csr_ops.bench.vendors import cusparse, mkl
from tf_csr_ops.bench.workloads.case import Case, block_diagonal
from tf_csr_ops.python.runtime.loader import native

# Up to this many evenly spaced rows of a dense result, or entries of a sparse one, are checked.
# More would catch rarer mistakes, and take longer.
_CHECKED = 20_000
# A dense operand repeats this many random rows, since drawing all would take longer than the
# timing. With fewer, a kernel that reads the wrong row would more often get the right numbers.
_DISTINCT_ROWS = 4099


def _dense(case: Case, axis: int, width: int | None) -> np.ndarray:
    """A dense operand with a row for each row (axis 0) or each column (axis 1) of all members."""
    rows = len(case.a) * case.a[0].shape[axis]
    shape = (_DISTINCT_ROWS, width) if width else _DISTINCT_ROWS
    distinct = 0.5 + np.random.default_rng(axis).random(shape, np.float32)
    return np.asarray(distinct[np.arange(rows) % _DISTINCT_ROWS])


def _as_tensor(case: Case, dense: np.ndarray) -> tf.Tensor:
    return tf.identity(dense.reshape(len(case.a), -1, *dense.shape[1:]) if case.batched else dense)


def _as_matrix(case: Case) -> CSRMatrix:
    return CSRMatrix.from_scipy(case.a if case.batched else case.a[0])


def _for_core(case: Case) -> tuple[tuple[int, ...], Any, Any, Any]:
    a = block_diagonal(case.a)
    arrays = a.indptr.astype(np.int64), a.indices.astype(np.int32), a.data
    pointers, cols, values = map(CuPyTask.to_gpu, arrays)
    return a.shape, pointers, cols, values


def _find_row_mistake(actual: np.ndarray, a: sp.csr_array, b: np.ndarray) -> str | None:
    some = slice(None, None, a.shape[0] // _CHECKED + 1)
    return find_value_mistake(actual.reshape(a.shape[0], *b.shape[1:])[some], a[some] @ b)


def _find_dot_mistake(
    actual: np.ndarray, mask: sp.csr_array, x: np.ndarray, y: np.ndarray
) -> str | None:
    if actual.shape != mask.data.shape:
        return f"wrong result: {actual.size} values for {mask.nnz} entries"
    some = slice(None, None, mask.nnz // _CHECKED + 1)
    rows, cols = (indices[some] for indices in mask.tocoo().coords)
    return find_value_mistake(actual[some], (x[rows] * y[cols]).sum(1, np.float64))


class _Spmm(Task):
    _width: int | None

    def find_mistake(self, result: Any, case: Case, product: Any) -> str | None:
        b = _dense(case, 1, self._width)
        return _find_row_mistake(self.to_numpy(result), block_diagonal(case.a), b)


class Ours(TensorFlowTask, _Spmm):
    def __init__(self, case: Case, device: str, width: int | None) -> None:
        super().__init__(case, device)
        self._width, self._a = width, _as_matrix(case)
        self._b = _as_tensor(case, _dense(case, 1, width))

    def start(self) -> Any:
        return matmul(self._a, self._b) if self._width else matvec(self._a, self._b)


class OurMax(Ours):
    def start(self) -> Any:
        return matmul(self._a, self._b, reduce="max")

    def find_mistake(self, result: Any, case: Case, product: Any) -> str | None:
        a, b = block_diagonal(case.a), _dense(case, 1, self._width)
        rows = rows_to_check(a)
        # All terms are positive, so the initial zero shows only in an empty row.
        expected = [(row.data[:, None] * b[row.indices]).max(0, initial=0) for row in a[rows]]
        actual = self.to_numpy(result).reshape(a.shape[0], -1)
        return find_value_mistake(actual[rows], np.array(expected))


class Stock(TensorFlowTask, _Spmm):
    def __init__(self, case: Case, device: str, width: int | None) -> None:
        super().__init__(case, device)
        self._width, self._a = width, variant_tasks.as_variant(case.a, case.batched)
        self._b = _as_tensor(case, _dense(case, 1, width or 1))

    def start(self) -> Any:
        return tf.raw_ops.SparseMatrixMatMul(a=self._a, b=self._b)


class Mkl(_Spmm):
    """The faster of a plain matrix and one that MKL has optimised beforehand."""

    def __init__(self, case: Case, device: str, width: int | None) -> None:
        self._width, b = width, _dense(case, 1, width)
        plain, optimised = (mkl.Matrix.from_scipy(block_diagonal(case.a)) for _ in range(2))
        optimised.optimise_for(b)
        self._call = fastest([plain.prepare_product(b), optimised.prepare_product(b)])

    def run(self) -> Any:
        return self._call()


class Core(CuPyTask, _Spmm):
    def __init__(self, case: Case, device: str, width: int | None) -> None:
        self._width, b = width, self.to_gpu(_dense(case, 1, width or 1))
        self.choose([native.prepare("TfCsrSpmm", a=_for_core(case), b=b)])


class CuSparse(CuPyTask, _Spmm):
    def __init__(self, case: Case, device: str, width: int | None) -> None:
        self._width, b = width, self.to_gpu(_dense(case, 1, width))
        self.choose(cusparse.spmm_calls(block_diagonal(case.a), b))


class Gradient(Ours):
    """Times the product and one of its gradients. The incoming gradient is made beforehand."""

    def __init__(self, case: Case, device: str, width: int, by_values: bool) -> None:
        super().__init__(case, device, width)
        self._incoming = _as_tensor(case, _dense(case, 0, width))
        self._by_values = by_values

    def start(self) -> Any:
        source = self._a.values if self._by_values else self._b
        with tf.GradientTape() as tape:
            tape.watch(source)
            product = super().start()
        return tape.gradient(product, source, self._incoming)

    def find_mistake(self, result: Any, case: Case, product: Any) -> str | None:
        a, incoming = block_diagonal(case.a), _dense(case, 0, self._width)
        if self._by_values:
            return _find_dot_mistake(
                self.to_numpy(result), a, incoming, _dense(case, 1, self._width)
            )
        return _find_row_mistake(self.to_numpy(result), a.T.tocsr(), incoming)


class _Sddmm(Task):
    _width: int

    def factors(self, case: Case) -> tuple[np.ndarray, np.ndarray]:
        return _dense(case, 0, self._width), _dense(case, 1, self._width)

    def find_mistake(self, result: Any, case: Case, product: Any) -> str | None:
        return _find_dot_mistake(self.to_numpy(result), block_diagonal(case.a), *self.factors(case))


class OurSddmm(TensorFlowTask, _Sddmm):
    def __init__(self, case: Case, device: str, width: int) -> None:
        super().__init__(case, device)
        self._width, self._mask = width, _as_matrix(case)
        self._x, self._y = (_as_tensor(case, factor) for factor in self.factors(case))

    def start(self) -> Any:
        return matmul(self._x, self._y, transpose_b=True, mask=self._mask).values


class CoreSddmm(CuPyTask, _Sddmm):
    def __init__(self, case: Case, device: str, width: int) -> None:
        self._width = width
        x, y = map(self.to_gpu, self.factors(case))
        self.choose([native.prepare("TfCsrSddmm", mask=_for_core(case), x=x, y=y)])


class CuSparseSddmm(CuPyTask, _Sddmm):
    def __init__(self, case: Case, device: str, width: int) -> None:
        self._width = width
        x, y = map(self.to_gpu, self.factors(case))
        self.choose([cusparse.sddmm_call(x, y, block_diagonal(case.a))])
