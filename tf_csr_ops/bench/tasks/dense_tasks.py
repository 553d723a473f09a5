"""Products of a case's left operand with dense ones: SpMM, SpMV (a width of None) and SDDMM."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from tf_csr_ops import CSRMatrix, matmul, matvec
from tf_csr_ops.bench.tasks import matrix_tasks, variant_tasks
from tf_csr_ops.bench.tasks.checks import find_mistake, find_value_mistake, rows_to_check
from tf_csr_ops.bench.tasks.cupy_task import CuPyTask
from tf_csr_ops.bench.tasks.task import Task, TensorFlowTask, fastest
from tf_csr_ops.bench.vendors import cusparse, mkl
from tf_csr_ops.bench.workloads.alignment import aligned
from tf_csr_ops.bench.workloads.case import Case, block_diagonal
from tf_csr_ops.python.runtime.loader import native

# Up to this many evenly spaced rows of a dense result, or entries of a sparse one, are checked.
# More would catch rarer mistakes, and take longer.
_CHECKED = 20_000
# A dense operand repeats this many random rows, since drawing all would take longer than the
# timing. With fewer, a kernel that reads the wrong row would more often get the right numbers.
_DISTINCT_ROWS = 4099
# A task on CuPy arrays repeats its call until it has about this many multiplications, which take a
# GPU a millisecond or two. With fewer the wait would count for more, and more would take longer.
_MULTIPLICATIONS_PER_WAIT = 2 * 10**9
_REPEATS = 2, 100  # The fewest and the most.
MASKED_PER_ROW = 8


def _distinct_rows(axis: int, width: int | None) -> np.ndarray:
    shape = (_DISTINCT_ROWS, width) if width else _DISTINCT_ROWS
    return np.asarray(0.5 + np.random.default_rng(axis).random(shape, np.float32))


def _dense(case: Case, axis: int, width: int | None, convert: Any = np.asarray) -> Any:
    """A dense operand with a row for each row (axis 0) or each column (axis 1) of all members.

    `convert` makes an array of NumPy or CuPy, so that only the distinct rows need go to a GPU.
    """
    return convert(_distinct_rows(axis, width))[convert(_choices(case, axis))]


def _choices(case: Case, axis: int) -> np.ndarray:
    return np.arange(len(case.a) * case.a[0].shape[axis]) % _DISTINCT_ROWS


def _dense_tensor(case: Case, axis: int, width: int | None) -> tf.Tensor:
    choices = _choices(case, axis)
    choices = choices.reshape(len(case.a), -1) if case.batched else choices
    return tf.gather(_distinct_rows(axis, width), choices)


def _repeats(case: Case, width: int | None) -> int:
    multiplications = sum(member.nnz for member in case.a) * (width or 1)
    return int(np.clip(_MULTIPLICATIONS_PER_WAIT // max(multiplications, 1), *_REPEATS))


def _as_matrix(case: Case) -> CSRMatrix:
    return CSRMatrix.from_scipy(case.a if case.batched else case.a[0])


def _for_core(case: Case) -> tuple[tuple[int, ...], Any, Any, Any]:
    a = block_diagonal(case.a)
    arrays = a.indptr.astype(np.int64), a.indices.astype(np.int32), a.data
    pointers, cols, values = map(CuPyTask.to_gpu, arrays)
    return a.shape, pointers, cols, values


def _times_dense(a: sp.csr_array, distinct_rows: np.ndarray) -> np.ndarray:
    """The product in float64 with the operand that repeats these rows."""
    arrays = a.data.astype(np.float64), a.indices % _DISTINCT_ROWS, a.indptr
    return np.asarray(sp.csr_array(arrays, (a.shape[0], _DISTINCT_ROWS)) @ distinct_rows)


def _some_rows(a: sp.csr_array) -> np.ndarray:
    """Evenly spaced rows, and the longest."""
    spaced = np.arange(0, a.shape[0], a.shape[0] // _CHECKED + 1)
    return np.append(spaced, np.diff(a.indptr).argmax())


def _find_row_mistake(
    actual: np.ndarray, case: Case, width: int | None, transpose_a: bool
) -> str | None:
    a = block_diagonal(case.a).T.tocsr() if transpose_a else block_diagonal(case.a)
    some, b = _some_rows(a), _distinct_rows(0 if transpose_a else 1, width)
    actual = actual.reshape(a.shape[0], *b.shape[1:])
    return find_value_mistake(actual[some], _times_dense(a[some], b))


def _find_dot_mistake(actual: np.ndarray, case: Case, width: int | None) -> str | None:
    mask = block_diagonal(case.a)
    if actual.shape != mask.data.shape:
        return f"wrong result: {actual.size} values for {mask.nnz} entries"
    some = slice(None, None, mask.nnz // _CHECKED + 1)
    x, y = (
        _distinct_rows(axis, width)[indices[some] % _DISTINCT_ROWS]
        for axis, indices in enumerate(mask.tocoo().coords)
    )
    return find_value_mistake(actual[some], (x * y).sum(1, np.float64))


class _Spmm(Task):
    _width: int | None
    _transpose_a = False

    def find_mistake(self, result: Any, case: Case, product: Any) -> str | None:
        return _find_row_mistake(self.to_numpy(result), case, self._width, self._transpose_a)


class Ours(TensorFlowTask, _Spmm):
    def __init__(self, case: Case, device: str, width: int | None) -> None:
        super().__init__(case, device)
        self._width, self._a = width, _as_matrix(case)
        self._b = _dense_tensor(case, 0 if self._transpose_a else 1, width)

    def start(self) -> Any:
        return matmul(self._a, self._b) if self._width else matvec(self._a, self._b)


class OurTransposed(Ours):
    _transpose_a = True

    def start(self) -> Any:
        return matmul(self._a, self._b, transpose_a=True)


class Transposition(matrix_tasks.Product):
    def compute(self, a: CSRMatrix, b: CSRMatrix) -> Any:
        return a.T

    def find_mistake(self, result: Any, case: Case, product: Any) -> str | None:
        expected = block_diagonal([member.T.tocsr() for member in case.a])
        return find_mistake(self.to_scipy(result), expected)


class OurMixedMask(TensorFlowTask):
    """The mask has evenly spaced columns in each row, from a random first one."""

    def __init__(self, case: Case, device: str, width: int) -> None:
        super().__init__(case, device)
        a = block_diagonal(case.a)
        rows, spacing = a.shape[0], width // MASKED_PER_ROW
        first = np.random.default_rng(0).integers(spacing, size=(rows, 1))
        self._width, self._cols = width, first + spacing * np.arange(MASKED_PER_ROW)
        pointers, ones = MASKED_PER_ROW * np.arange(rows + 1), np.ones(self._cols.size, np.float32)
        self._mask = CSRMatrix.from_csr(pointers, self._cols.ravel(), ones, [rows, width])
        self._a = CSRMatrix.from_scipy(a)
        self._b = tf.reshape(_dense_tensor(case, 1, width), [-1, width])

    def start(self) -> Any:
        return matmul(self._a, self._b, mask=self._mask).values

    def find_mistake(self, result: Any, case: Case, product: Any) -> str | None:
        a = block_diagonal(case.a)
        some = _some_rows(a)
        whole = _times_dense(a[some], _distinct_rows(1, self._width))
        actual = self.to_numpy(result).reshape(self._cols.shape)
        return find_value_mistake(actual[some], np.take_along_axis(whole, self._cols[some], 1))


class OurMax(Ours):
    def start(self) -> Any:
        return matmul(self._a, self._b, reduce="max")

    def find_mistake(self, result: Any, case: Case, product: Any) -> str | None:
        a, b = block_diagonal(case.a), _distinct_rows(1, self._width)
        rows = rows_to_check(a)
        # All terms are positive, so the initial zero shows only in an empty row.
        expected = [
            (row.data[:, None] * b[row.indices % _DISTINCT_ROWS]).max(0, initial=0)
            for row in a[rows]
        ]
        actual = self.to_numpy(result).reshape(a.shape[0], -1)
        return find_value_mistake(actual[rows], np.array(expected))


class Stock(TensorFlowTask, _Spmm):
    def __init__(self, case: Case, device: str, width: int | None) -> None:
        super().__init__(case, device)
        self._width, self._a = width, variant_tasks.as_variant(case.a, case.batched)
        self._b = _dense_tensor(case, 1, width or 1)

    def start(self) -> Any:
        return tf.raw_ops.SparseMatrixMatMul(a=self._a, b=self._b)


class Mkl(_Spmm):
    """The faster of a plain matrix and one that MKL has optimised beforehand."""

    def __init__(self, case: Case, device: str, width: int | None) -> None:
        self._width, b = width, aligned(_dense(case, 1, width))
        a = aligned(block_diagonal(case.a))
        plain, optimised = (mkl.Matrix.from_scipy(a) for _ in range(2))
        optimised.optimise_for(b)
        self._call = fastest([plain.prepare_product(b), optimised.prepare_product(b)])

    def run(self) -> Any:
        return self._call()


class Core(CuPyTask, _Spmm):
    def __init__(self, case: Case, device: str, width: int | None) -> None:
        self._width, b = width, _dense(case, 1, width or 1, self.to_gpu)
        call = native.prepare("TfCsrSpmm", a=_for_core(case), b=b)
        self.choose_captured([call], _repeats(case, width))


class QueuedCore(CuPyTask, _Spmm):
    """The transposed product may wait for the GPU, so a CUDA graph cannot hold it."""

    def __init__(self, case: Case, device: str, width: int, transpose_a: bool) -> None:
        self._width, self._transpose_a = width, transpose_a
        b = _dense(case, 0 if transpose_a else 1, width, self.to_gpu)
        call = native.prepare("TfCsrSpmm", a=_for_core(case), b=b, transpose_a=transpose_a)
        self.choose([call], _repeats(case, width))


class CuSparse(CuPyTask, _Spmm):
    def __init__(self, case: Case, device: str, width: int | None) -> None:
        self._width, b = width, _dense(case, 1, width, self.to_gpu)
        self.choose_captured(cusparse.spmm_calls(block_diagonal(case.a), b), _repeats(case, width))


class Gradient(Ours):
    """Times the product and one of its gradients. The incoming gradient is made beforehand."""

    def __init__(self, case: Case, device: str, width: int, by_values: bool) -> None:
        super().__init__(case, device, width)
        self._incoming = _dense_tensor(case, 0, width)
        self._by_values = by_values

    def start(self) -> Any:
        source = self._a.values if self._by_values else self._b
        with tf.GradientTape() as tape:
            tape.watch(source)
            product = super().start()
        return tape.gradient(product, source, self._incoming)

    def find_mistake(self, result: Any, case: Case, product: Any) -> str | None:
        if self._by_values:
            return _find_dot_mistake(self.to_numpy(result), case, self._width)
        return _find_row_mistake(self.to_numpy(result), case, self._width, transpose_a=True)


class _Sddmm(Task):
    _width: int

    def find_mistake(self, result: Any, case: Case, product: Any) -> str | None:
        return _find_dot_mistake(self.to_numpy(result), case, self._width)


class OurSddmm(TensorFlowTask, _Sddmm):
    def __init__(self, case: Case, device: str, width: int) -> None:
        super().__init__(case, device)
        self._width, self._mask = width, _as_matrix(case)
        self._x, self._y = (_dense_tensor(case, axis, width) for axis in (0, 1))

    def start(self) -> Any:
        return matmul(self._x, self._y, transpose_b=True, mask=self._mask).values


class CoreSddmm(CuPyTask, _Sddmm):
    def __init__(self, case: Case, device: str, width: int) -> None:
        self._width = width
        x, y = (_dense(case, axis, width, self.to_gpu) for axis in (0, 1))
        call = native.prepare("TfCsrSddmm", mask=_for_core(case), x=x, y=y)
        self.choose_captured([call], _repeats(case, width))


class CuSparseSddmm(CuPyTask, _Sddmm):
    def __init__(self, case: Case, device: str, width: int) -> None:
        self._width = width
        x, y = (_dense(case, axis, width, self.to_gpu) for axis in (0, 1))
        call = cusparse.sddmm_call(x, y, block_diagonal(case.a))
        self.choose_captured([call], _repeats(case, width))
