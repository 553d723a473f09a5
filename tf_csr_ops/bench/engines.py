"""The libraries that are timed, each behind the same three steps."""

import abc
import importlib.util
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from tf_csr_ops.bench import memory, mkl
from tf_csr_ops.bench.case import Case, block_diagonal


class Multiplier(abc.ABC):
    """Holds a case's operands on the device, in the library's own form."""

    @abc.abstractmethod
    def __init__(self, case: Case, device: str) -> None: ...

    @abc.abstractmethod
    def multiply(self) -> Any:
        """What is timed: it allocates, computes and sorts the product, and waits for the device."""

    @abc.abstractmethod
    def to_scipy(self, product: Any) -> sp.csr_array:
        """As one block-diagonal matrix, in the stored order."""

    def peak_bytes(self) -> int | None:
        return memory.host_peak(self.multiply)


class _TensorFlow(Multiplier):
    def __init__(self, case: Case, device: str) -> None:
        self._device = device
        self._members = len(case.a)
        self._shape = (case.a[0].shape[0], case.b[0].shape[1])
        self._a, self._b = (self._to_variant(m, case.batched) for m in (case.a, case.b))

    def _to_variant(self, members: list[sp.csr_array], batched: bool) -> tf.Tensor:
        rows, cols = members[0].shape
        tall = sp.vstack(members, format="csr").tocoo()
        indices, shape = [tall.row, tall.col], [rows, cols]
        if batched:
            indices, shape = [*divmod(tall.row, rows), tall.col], [len(members), rows, cols]
        with tf.device(self._device):
            return tf.raw_ops.SparseTensorToCSRSparseMatrix(
                indices=np.stack(indices, axis=1, dtype=np.int64),
                values=tall.data,
                dense_shape=np.array(shape, np.int64),
            )

    def multiply(self) -> tf.Tensor:
        # The worker's default device is the right one; entering a scope would be timed too.
        product = tf.raw_ops.SparseMatrixSparseMatMul(a=self._a, b=self._b, type=tf.float32)
        if self._device == "gpu":
            tf.raw_ops.SyncDevice()
        return product

    def to_scipy(self, product: tf.Tensor) -> sp.csr_array:
        if self._device.upper() not in product.device:
            raise RuntimeError(f"the product ran on {product.device}")
        members = []
        with tf.device("cpu"):
            product = tf.identity(product)
            for i in range(self._members):
                pointers, cols, values = tf.raw_ops.CSRSparseMatrixComponents(
                    csr_sparse_matrix=product, index=i, type=tf.float32
                )
                members.append(
                    sp.csr_array((values.numpy(), cols.numpy(), pointers.numpy()), self._shape)
                )
        return block_diagonal(members)

    def peak_bytes(self) -> int | None:
        # Memory from a pool is resident already, so only the pool can count it.
        pooled = memory.tensorflow_peak(self.multiply, f"{self._device.upper()}:0")
        return super().peak_bytes() if pooled is None else pooled


class _SciPy(Multiplier):
    def __init__(self, case: Case, device: str) -> None:
        self._a, self._b = case.block_diagonal()

    def multiply(self) -> sp.csr_array:
        product = self._a @ self._b
        product.sort_indices()
        return product

    def to_scipy(self, product: sp.csr_array) -> sp.csr_array:
        return product


class _Mkl(Multiplier):
    def __init__(self, case: Case, device: str) -> None:
        self._a, self._b = map(mkl.Matrix.from_scipy, case.block_diagonal())

    def multiply(self) -> mkl.Matrix:
        return self._a.sorted_product(self._b)

    def to_scipy(self, product: mkl.Matrix) -> sp.csr_array:
        return product.to_scipy()


class _GraphBlas(Multiplier):
    def __init__(self, case: Case, device: str) -> None:
        import graphblas

        self._a, self._b = map(graphblas.io.from_scipy_sparse, case.block_diagonal())

    def multiply(self) -> Any:
        return self._a.mxm(self._b).new().wait("materialize")  # Sorting is deferred until then.

    def to_scipy(self, product: Any) -> sp.csr_array:
        pointers, cols, values = product.to_csr(sort=False)
        return sp.csr_array((values, cols, pointers), product.shape)


class _CuPy(Multiplier):
    def __init__(self, case: Case, device: str) -> None:
        import cupy
        import cupyx.scipy.sparse

        self._stream = cupy.cuda.get_current_stream()
        self._pool = cupy.get_default_memory_pool()
        self._a, self._b = map(cupyx.scipy.sparse.csr_matrix, case.block_diagonal())

    def multiply(self) -> Any:
        product = self._a @ self._b
        self._stream.synchronize()
        return product

    def to_scipy(self, product: Any) -> sp.csr_array:
        return sp.csr_array(product.get())

    def peak_bytes(self) -> int:
        self._pool.free_all_blocks()
        before = self._pool.total_bytes()
        self.multiply()
        return int(self._pool.total_bytes() - before)


@dataclass(frozen=True)
class Engine:
    multiplier: type[Multiplier]
    devices: tuple[str, ...]
    # Settings for the engine's own process.
    environment: dict[str, str] = field(default_factory=dict)
    installed: bool = True
    by_default: bool = True


def _ours(algorithm: str) -> dict[str, str]:
    return {"TF_CSR_OPS_OVERRIDE": "1", "TF_CSR_OPS_ALGORITHM": algorithm}


OURS = "ours"
ENGINES = {
    OURS: Engine(_TensorFlow, ("cpu", "gpu"), _ours("auto")),
    "stock": Engine(_TensorFlow, ("cpu", "gpu"), {"TF_CSR_OPS_OVERRIDE": "0"}),
    "scipy": Engine(_SciPy, ("cpu",)),
    "mkl": Engine(_Mkl, ("cpu",), installed=mkl.library_path() is not None),
    "graphblas": Engine(
        _GraphBlas, ("cpu",), installed=bool(importlib.util.find_spec("graphblas"))
    ),
    "cupy": Engine(_CuPy, ("gpu",), installed=bool(importlib.util.find_spec("cupy"))),
    "eigen": Engine(_TensorFlow, ("cpu",), _ours("eigen"), by_default=False),
    "cusparse": Engine(_TensorFlow, ("gpu",), _ours("cusparse"), by_default=False),
}
