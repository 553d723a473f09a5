"""A product through `MatMulPlan`, eagerly: making the plan, calling it, and its gradients."""

from typing import Any

import scipy.sparse as sp

from tf_csr_ops import CSRMatrix, MatMulPlan
from tf_csr_ops.bench.tasks import matrix_tasks
from tf_csr_ops.bench.workloads.case import Case


class Make(matrix_tasks.Product):
    def start(self) -> Any:
        return MatMulPlan(*self._arguments)

    def to_scipy(self, result: Any) -> sp.csr_array:
        return super().to_scipy(result(*self._arguments))


class Product(matrix_tasks.Product):
    def __init__(self, case: Case, device: str) -> None:
        super().__init__(case, device)
        self._function = MatMulPlan(*self._arguments)


class Gradient(matrix_tasks.Gradient):
    def __init__(self, case: Case, device: str) -> None:
        super().__init__(case, device)
        self._plan = MatMulPlan(*self._arguments)

    def multiply(self, a: CSRMatrix, b: CSRMatrix) -> Any:
        return self._plan(a, b)
