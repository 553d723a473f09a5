"""Counting the triangles of a graph: the sum of L·L on the pattern of L, its lower triangle."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from tf_csr_ops import CSRMatrix, matmul
from tf_csr_ops.bench.tasks.task import Task, TensorFlowTask
from tf_csr_ops.bench.workloads.alignment import aligned
from tf_csr_ops.bench.workloads.case import Case

_EXACT_IN_FLOAT32 = 2**24


def is_graph(case: Case) -> bool:
    return case.is_plain and not case.batched and case.a is case.b


def _lower_triangle(case: Case) -> sp.csr_array:
    return sp.csr_array(sp.tril(case.a[0] + case.a[0].T, -1) > 0, dtype=np.float32)


def count(case: Case) -> int:
    lower = _lower_triangle(case).astype(np.int64)
    return int((lower @ lower).multiply(lower).sum())


class _Count(Task):
    def find_mistake(self, result: Any, case: Case, product: sp.csr_array) -> str | None:
        expected = count(case)
        tolerance = 0 if expected <= _EXACT_IN_FLOAT32 else 1e-6
        if math.isclose(float(result), expected, rel_tol=tolerance):
            return None
        return f"wrong result: {float(result)} triangles, where SciPy counts {expected}"


class Ours(TensorFlowTask, _Count):
    def __init__(self, case: Case, device: str) -> None:
        super().__init__(case, device)
        self._lower = CSRMatrix.from_scipy(_lower_triangle(case))

    def start(self) -> Any:
        return matmul(self._lower, self._lower, mask=self._lower).sum()


class SciPy(_Count):
    def __init__(self, case: Case, device: str) -> None:
        self._lower = aligned(_lower_triangle(case))

    def run(self) -> Any:
        return (self._lower @ self._lower).multiply(self._lower).sum(dtype=np.float64)


class GraphBlas(_Count):
    """Uses a structural mask and a semiring that counts terms, so that it reads no values."""

    def __init__(self, case: Case, device: str) -> None:
        import graphblas

        self._lower = graphblas.io.from_scipy_sparse(_lower_triangle(case))
        self._right = self._lower
        self._semiring = graphblas.semiring.plus_pair["INT64"]

    def run(self) -> Any:
        product = self._lower.mxm(self._right, self._semiring).new(mask=self._lower.S)
        return product.reduce_scalar(allow_empty=False).new().value


class GraphBlasByDotProducts(GraphBlas):
    """L·Lᵀ on the same mask finds the same triangles, by GraphBLAS's other masked kernel."""

    def __init__(self, case: Case, device: str) -> None:
        super().__init__(case, device)
        self._right = self._lower.T
