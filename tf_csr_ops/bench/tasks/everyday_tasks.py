"""The operations around a product, eagerly, in our library and in SciPy."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from tf_csr_ops import CSRMatrix
from tf_csr_ops.bench.tasks.checks import find_mistake, find_value_mistake
from tf_csr_ops.bench.tasks.task import Task, TensorFlowTask
from tf_csr_ops.bench.workloads.alignment import aligned
from tf_csr_ops.bench.workloads.everyday import Everyday


class SciPy(Task):
    def __init__(self, case: Everyday, device: str) -> None:
        self._function = case.operation.scipy
        self._arguments = tf.nest.map_structure(aligned, case.arguments())

    def run(self) -> Any:
        return self._function(*self._arguments)

    def find_mistake(self, result: Any, case: Everyday, product: None) -> None:
        """It is the oracle."""


def _on_device(x: Any) -> Any:
    if sp.issparse(x):
        return CSRMatrix.from_scipy(x)
    return tf.identity(x) if isinstance(x, np.ndarray) else x


class Ours(TensorFlowTask):
    def __init__(self, case: Everyday, device: str) -> None:
        super().__init__(case, device)
        self._function, self._arguments = case.operation.ours, case.arguments()
        if case.operation.converts:
            self._arguments = tf.nest.map_structure(_on_device, self._arguments)

    def start(self) -> Any:
        return self._function(*self._arguments)

    def find_mistake(self, result: Any, case: Everyday, product: None) -> str | None:
        expected = SciPy(case, "cpu").run()
        if not isinstance(result, CSRMatrix):
            return find_value_mistake(self.to_numpy(result), expected)
        self.check_device(result.values)
        members = result.to_scipy()
        actual = sp.vstack(members) if isinstance(members, list) else members
        return find_mistake(actual, expected.sorted_indices())
