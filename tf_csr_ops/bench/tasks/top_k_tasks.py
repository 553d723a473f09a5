"""The nearest neighbours of each document."""

import os
from typing import Any

import numpy as np
import scipy.sparse as sp

from tf_csr_ops import CSRMatrix, matmul
from tf_csr_ops.bench.tasks.checks import find_value_mistake, rows_to_check
from tf_csr_ops.bench.tasks.task import Task, TensorFlowTask
from tf_csr_ops.bench.workloads.case import Documents

TOP_K = 10


def _find_mistake(actual: sp.csr_array, case: Documents) -> str | None:
    """Compares the kept values and not their columns, since rounding decides between near ties."""
    (a,), (b,) = case.a, case.b
    rows = rows_to_check(a)
    for kept, whole in zip(actual[rows].toarray(), (a[rows] @ b).toarray(), strict=True):
        largest = np.sort(whole[whole > 0])[-TOP_K:]
        for values, expected in (
            (kept[kept > 0], whole[kept > 0]),
            (np.sort(kept[kept > 0]), largest),
        ):
            if mistake := find_value_mistake(values, expected):
                return mistake
    return None


class Ours(TensorFlowTask):
    def __init__(self, case: Documents, device: str) -> None:
        super().__init__(case, device)
        self._a, self._b = (CSRMatrix.from_scipy(m) for (m,) in (case.a, case.b))

    def start(self) -> Any:
        return matmul(self._a, self._b, top_k=TOP_K)

    def find_mistake(self, result: CSRMatrix, case: Documents, product: None) -> str | None:
        self.check_device(result.values)
        return _find_mistake(result.to_scipy(), case)


class SparseDotTopn(Task):
    """The library sparse_dot_topn, with as many threads as TensorFlow uses."""

    def __init__(self, case: Documents, device: str) -> None:
        self._a, self._b = map(sp.csr_matrix, case.block_diagonal())

    def run(self) -> Any:
        from sparse_dot_topn import sp_matmul_topn

        return sp_matmul_topn(self._a, self._b, TOP_K, n_threads=len(os.sched_getaffinity(0)))

    def find_mistake(self, result: Any, case: Documents, product: None) -> str | None:
        return _find_mistake(sp.csr_array(result), case)
