"""A step of SGD on a table of embeddings, in a tf.function."""

import abc
from typing import Any

import numpy as np
import tensorflow as tf

from tf_csr_ops import CSRMatrix, embedding_bag
from tf_csr_ops.bench.tasks.task import TensorFlowTask
from tf_csr_ops.bench.workloads.bags import RATE, Bags


class _Step(TensorFlowTask):
    def __init__(self, case: Bags, device: str) -> None:
        super().__init__(case, device)
        self._table = tf.Variable(case.table())
        # Keras's SGD would add its own time to each column. Only the first step, which is the one
        # that is checked, has a rate: later ones would drive the table to infinity.
        self._rate = tf.Variable(RATE)
        self._inputs = self.prepare(CSRMatrix.from_scipy(case.ids))
        self._step = tf.function(self._take_step, autograph=False)

    def prepare(self, ids: CSRMatrix) -> tuple[Any, ...]:
        return (ids,)

    @abc.abstractmethod
    def look_up(self, *inputs: Any) -> tf.Tensor: ...

    def _take_step(self, *inputs: Any) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = tf.nn.l2_loss(self.look_up(*inputs))
        gradient = tape.gradient(loss, self._table)
        if isinstance(gradient, tf.IndexedSlices):
            self._table.scatter_sub(
                tf.IndexedSlices(self._rate * gradient.values, gradient.indices)
            )
        else:
            self._table.assign_sub(self._rate * gradient, read_value=False)
        return loss

    def start(self) -> tf.Tensor:
        return self._step(*self._inputs)

    def find_mistake(self, result: tf.Tensor, case: Bags, product: None) -> str | None:
        self._rate.assign(0)
        self.check_device(result)
        return case.find_mistake(np.asarray(self._table.numpy()))


class Ours(_Step):
    def look_up(self, *inputs: Any) -> tf.Tensor:
        return embedding_bag(inputs[0], self._table)


class Matmul(_Step):
    def look_up(self, *inputs: Any) -> tf.Tensor:
        return inputs[0] @ self._table


class Stock(_Step):
    """With `weighted` off it leaves the weights out, which are all 1, and takes its fused path."""

    def __init__(self, case: Bags, device: str, weighted: bool) -> None:
        self._weighted = weighted
        super().__init__(case, device)

    def prepare(self, ids: CSRMatrix) -> tuple[Any, ...]:
        weights = ids.to_sparse_tensor()
        return weights.with_values(weights.indices[:, 1]), weights if self._weighted else None

    def look_up(self, *inputs: Any) -> tf.Tensor:
        return tf.nn.embedding_lookup_sparse(
            self._table, *inputs, combiner="sum", allow_fast_lookup=True
        )
