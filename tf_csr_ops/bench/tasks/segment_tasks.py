"""A product for each segment of rows."""

from typing import Any

import tensorflow as tf

from tf_csr_ops import segment_matmul
from tf_csr_ops.bench.tasks.cupy_task import CuPyTask
from tf_csr_ops.bench.tasks.task import Task, TensorFlowTask
from tf_csr_ops.bench.vendors import cublas
from tf_csr_ops.bench.workloads.segments import Segments
from tf_csr_ops.python.runtime.loader import native


class _Checked(Task):
    def find_mistake(self, result: Any, case: Segments, product: None) -> str | None:
        return case.find_mistake(self.to_numpy(result))


class _InTensorFlow(TensorFlowTask, _Checked):
    def __init__(self, case: Segments, device: str) -> None:
        super().__init__(case, device)
        self._x, self._weights = map(tf.identity, case.operands())


class Ours(_InTensorFlow):
    def __init__(self, case: Segments, device: str) -> None:
        super().__init__(case, device)
        self._ptr = tf.constant(case.ptr)

    def start(self) -> tf.Tensor:
        return segment_matmul(self._x, self._ptr, self._weights)


class SplitMatmulConcat(_InTensorFlow):
    """One tf.matmul for each segment. The weights are unstacked beforehand, untimed."""

    in_function = False

    def __init__(self, case: Segments, device: str) -> None:
        super().__init__(case, device)
        sizes, weights = case.sizes.tolist(), tf.unstack(self._weights)

        def multiply(x: tf.Tensor) -> tf.Tensor:
            return tf.concat(list(map(tf.matmul, tf.split(x, sizes), weights)), 0)

        self._multiply = tf.function(multiply, autograph=False) if self.in_function else multiply

    def start(self) -> tf.Tensor:
        return self._multiply(self._x)


class SplitMatmulConcatInFunction(SplitMatmulConcat):
    in_function = True


class Core(CuPyTask, _Checked):
    def __init__(self, case: Segments, device: str) -> None:
        x, weights = map(self.to_gpu, case.operands())
        inputs = {"x": x, "ptr": case.ptr, "weights": weights}
        self.choose([native.prepare("TfCsrSegmentMatMul", allow_tf32=True, **inputs)])


class CuBlas(CuPyTask, _Checked):
    def __init__(self, case: Segments, device: str) -> None:
        x, weights = map(self.to_gpu, case.operands())
        self.choose([cublas.prepare_grouped_gemm(x, case.ptr, weights)])
