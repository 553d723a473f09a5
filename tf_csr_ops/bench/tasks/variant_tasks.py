"""TensorFlow's own op, with whichever kernel and gradient the process has."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from tf_csr_ops.bench.tasks.checks import find_gradient_mistake
from tf_csr_ops.bench.tasks.task import ProductTask, TensorFlowTask
from tf_csr_ops.bench.workloads.case import Case, block_diagonal
from tf_csr_ops.python.matrix import scipy_arrays
from tf_csr_ops.python.runtime import tf_private


def _to_coo(members: list[sp.csr_array], batched: bool) -> tuple[tf.Tensor, tf.Tensor, list[int]]:
    indices, values, shape = scipy_arrays.to_coo(members if batched else members[0])
    return tf.identity(indices), tf.identity(values), list(shape)


def _to_variant(indices: tf.Tensor, values: tf.Tensor, shape: list[int]) -> tf.Tensor:
    return tf.raw_ops.SparseTensorToCSRSparseMatrix(
        indices=indices, values=values, dense_shape=np.array(shape, np.int64)
    )


def as_variant(members: list[sp.csr_array], batched: bool) -> tf.Tensor:
    indices, values, shape = _to_coo(members, batched)
    variant = _to_variant(indices, values, shape)
    # A tf.function refuses a variant that has no static shape attached.
    tf_private.set_variant_shape(variant, tf.TensorShape(shape), values.dtype)
    return variant


def _multiplication(case: Case) -> Callable[[tf.Tensor, tf.Tensor], tf.Tensor]:
    dtype = tf.as_dtype(case.a[0].dtype)
    return lambda a, b: tf.raw_ops.SparseMatrixSparseMatMul(
        a=a, b=b, type=dtype, transpose_a=case.transpose_a, transpose_b=case.transpose_b
    )


class Product(TensorFlowTask, ProductTask):
    def __init__(self, case: Case, device: str) -> None:
        super().__init__(case, device)
        self._members = len(case.a)
        self._shape = (case.a[0].shape[0], case.b[0].shape[1])
        self._type = tf.as_dtype(case.a[0].dtype)
        self._operands = [as_variant(members, case.batched) for members in case.given()]
        self._multiply = _multiplication(case)

    def start(self) -> tf.Tensor:
        return self._multiply(*self._operands)

    def to_scipy(self, result: tf.Tensor) -> sp.csr_array:
        self.check_device(result)
        members = []
        with tf.device("cpu"):
            result = tf.identity(result)
            for i in range(self._members):
                pointers, cols, values = tf.raw_ops.CSRSparseMatrixComponents(
                    csr_sparse_matrix=result, index=i, type=self._type
                )
                members.append(
                    sp.csr_array((values.numpy(), cols.numpy(), pointers.numpy()), self._shape)
                )
        return block_diagonal(members)


class ProductInFunction(Product):
    """Takes the operands as arguments and returns the product, so Grappler cannot remove it."""

    def __init__(self, case: Case, device: str) -> None:
        super().__init__(case, device)
        self._multiply = tf.function(self._multiply, autograph=False)


class ProductsInGraph(Product):
    """Runs many products in one tf.function, whose call takes far longer than a small product."""

    repeats = 100

    def __init__(self, case: Case, device: str) -> None:
        super().__init__(case, device)
        self._function = tf.function(self._multiply_in_turn, autograph=False)

    def _multiply_in_turn(self, a: tf.Tensor, b: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        # Grappler would merge products with the same inputs, and drop those that nothing reads.
        sizes: list[tf.Tensor] = []
        for _ in range(self.repeats):
            with tf.control_dependencies(sizes[-1:]):
                product = self._multiply(a, b)
            sizes.append(tf.raw_ops.SparseMatrixNNZ(sparse_matrix=product))
        return product, tf.stack(sizes)

    def start(self) -> tf.Tensor:
        return self._function(*self._operands)[0]


class Gradient(TensorFlowTask):
    """Includes the COO conversions, which are the only way to and from a variant's values."""

    def __init__(self, case: Case, device: str) -> None:
        super().__init__(case, device)
        indices, values, shapes = zip(
            *(_to_coo(m, case.batched) for m in (case.a, case.b)), strict=True
        )
        self._arguments = indices, values

        def gradients(indices: Any, values: Any) -> Any:
            with tf.GradientTape() as tape:
                tape.watch(values)
                product = _multiplication(case)(*map(_to_variant, indices, values, shapes))
                coo = tf.raw_ops.CSRSparseMatrixToSparseTensor(
                    sparse_matrix=product, type=tf.float32
                )
                loss = tf.reduce_sum(tf.square(coo.values))
            return loss, tape.gradient(loss, values)

        self._function = tf.function(gradients, autograph=False)

    def start(self) -> Any:
        return self._function(*self._arguments)

    def find_mistake(self, result: Any, case: Case, product: sp.csr_array) -> str | None:
        _, (by_a, by_b) = result
        self.check_device(by_a)
        return find_gradient_mistake(by_a.numpy(), by_b.numpy(), case, product)
