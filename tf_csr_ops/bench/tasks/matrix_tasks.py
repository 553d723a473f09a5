"""`matmul` on a CSRMatrix, eagerly or in a tf.function that takes the matrices as arguments."""

import abc
from typing import Any

import scipy.sparse as sp
import tensorflow as tf

from tf_csr_ops import CSRMatrix, matmul
from tf_csr_ops.bench.tasks.checks import find_gradient_mistake
from tf_csr_ops.bench.tasks.task import ProductTask, TensorFlowTask
from tf_csr_ops.bench.workloads.case import Case, block_diagonal


class _OnMatrices(TensorFlowTask):
    in_function = False

    def __init__(self, case: Case, device: str) -> None:
        super().__init__(case, device)
        self._function = (
            tf.function(self.compute, autograph=False) if self.in_function else self.compute
        )
        self._arguments = [
            CSRMatrix.from_scipy(m if case.batched else m[0]) for m in (case.a, case.b)
        ]

    @abc.abstractmethod
    def compute(self, a: CSRMatrix, b: CSRMatrix) -> Any: ...

    def start(self) -> Any:
        return self._function(*self._arguments)


class Product(_OnMatrices, ProductTask):
    def compute(self, a: CSRMatrix, b: CSRMatrix) -> Any:
        return matmul(a, b)

    def to_scipy(self, result: CSRMatrix) -> sp.csr_array:
        self.check_device(result.values)
        members = result.to_scipy()
        return block_diagonal(members if isinstance(members, list) else [members])


class ProductInFunction(Product):
    in_function = True


class PatternReuse(Product):
    def __init__(self, case: Case, device: str) -> None:
        super().__init__(case, device)
        self._mask = 0 * super().start()

    def start(self) -> Any:
        return matmul(*self._arguments, mask=self._mask)


class GradientInFunction(_OnMatrices):
    in_function = True

    def compute(self, a: CSRMatrix, b: CSRMatrix) -> Any:
        with tf.GradientTape() as tape:
            tape.watch([a.values, b.values])
            loss = tf.reduce_sum(tf.square((a @ b).values))
        return loss, tape.gradient(loss, [a.values, b.values])

    def find_mistake(self, result: Any, case: Case, product: sp.csr_array) -> str | None:
        _, (by_a, by_b) = result
        self.check_device(by_a)
        return find_gradient_mistake(by_a.numpy(), by_b.numpy(), case, product)


class _Empty(_OnMatrices):
    """Times the call of a tf.function, which on a GPU's host outlasts most products."""

    in_function = True

    def find_mistake(self, result: Any, case: Case, product: sp.csr_array) -> None:
        """It computes nothing."""


class EmptyForward(_Empty):
    def compute(self, a: CSRMatrix, b: CSRMatrix) -> Any:
        return a


class EmptyGradient(_Empty):
    def compute(self, a: CSRMatrix, b: CSRMatrix) -> Any:
        return tf.zeros([]), [a.values, b.values]


class Gradient(_OnMatrices):
    """Times the gradients without a loss, whose eager ops would outlast a small product."""

    def multiply(self, a: CSRMatrix, b: CSRMatrix) -> Any:
        return a @ b

    def compute(self, a: CSRMatrix, b: CSRMatrix) -> Any:
        with tf.GradientTape() as tape:
            tape.watch([a.values, b.values])
            values = self.multiply(a, b).values
        return tape.gradient(values, [a.values, b.values], output_gradients=values)

    def find_mistake(self, result: Any, case: Case, product: sp.csr_array) -> str | None:
        self.check_device(result[0])
        by_a, by_b = (2 * half.numpy() for half in result)
        return find_gradient_mistake(by_a, by_b, case, product)
