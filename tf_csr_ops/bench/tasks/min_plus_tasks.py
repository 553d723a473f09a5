"""The min-plus product of two sparse matrices: the shortest paths of two steps."""

from typing import Any

import scipy.sparse as sp

from tf_csr_ops import CSRMatrix, matmul
from tf_csr_ops.bench.tasks import matrix_tasks, peer_tasks
from tf_csr_ops.bench.tasks.checks import find_min_plus_mistake
from tf_csr_ops.bench.tasks.task import ProductTask
from tf_csr_ops.bench.workloads.case import Case


class _MinPlus(ProductTask):
    def find_mistake(self, result: Any, case: Case, product: sp.csr_array) -> str | None:
        return find_min_plus_mistake(self.to_scipy(result), case, product)


class Ours(matrix_tasks.Product, _MinPlus):
    def compute(self, a: CSRMatrix, b: CSRMatrix) -> Any:
        return matmul(a, b, reduce="min", combine="add")


class GraphBlas(peer_tasks.GraphBlas, _MinPlus):
    semiring = "min_plus"
