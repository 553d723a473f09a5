"""Pruned weights: their product, and a training step of a layer that holds them."""

import abc
from typing import Any

import tensorflow as tf

import tf_csr_ops as csr
from tf_csr_ops.bench.tasks.task import TensorFlowTask
from tf_csr_ops.bench.workloads.pruned import Pruned


class Product(TensorFlowTask):
    def __init__(self, case: Pruned, device: str) -> None:
        super().__init__(case, device)
        self._weights: Any = csr.CSRMatrix.from_scipy(case.weights)
        self._x = tf.identity(case.x())

    def start(self) -> tf.Tensor:
        return self._weights @ self._x

    def find_mistake(self, result: tf.Tensor, case: Pruned, product: None) -> str | None:
        return case.find_mistake(self.to_numpy(result))


class DenseProduct(Product):
    def __init__(self, case: Pruned, device: str) -> None:
        super().__init__(case, device)
        self._weights = tf.identity(case.weights.toarray())


class _Step(TensorFlowTask):
    """A step of Adam on half the sum of the outputs' squares.

    It also gives the gradient by the inputs, as a layer in the middle of a model must.
    """

    def __init__(self, case: Pruned, device: str, jit_compile: bool) -> None:
        import keras

        super().__init__(case, device)
        self._layer, self._optimizer = self.make_layer(case), keras.optimizers.Adam()
        self._optimizer.build(self._layer.trainable_variables)
        self._inputs = tf.transpose(case.x())
        self._step = tf.function(self._take_step, autograph=False, jit_compile=jit_compile)

    @abc.abstractmethod
    def make_layer(self, case: Pruned) -> Any:
        """A built layer with the case's weights."""

    def _take_step(self, inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        variables = self._layer.trainable_variables
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            loss = tf.nn.l2_loss(self._layer(inputs))
        by_inputs, by_variables = tape.gradient(loss, [inputs, variables])
        self._optimizer.apply(by_variables, variables)
        return loss, by_inputs

    def start(self) -> Any:
        return self._step(self._inputs)

    def find_mistake(self, result: Any, case: Pruned, product: None) -> str | None:
        """Takes the result of the first run, and makes the second to see what the step changed."""
        loss, by_inputs = result
        if not self.run()[0] < loss:
            return "wrong result: a step does not lower the loss"
        return case.find_mistake(self.to_numpy(by_inputs).T, back_again=True)


class DenseStep(_Step):
    def make_layer(self, case: Pruned) -> Any:
        import keras

        units, width = case.weights.shape
        layer = keras.layers.Dense(units, kernel_initializer="zeros")
        layer.build((None, width))
        layer.kernel.assign(tf.transpose(case.weights.toarray()))
        return layer


class SparseDenseStep(_Step):
    """`densely` forces the layer to multiply densely or sparsely, unless it is None."""

    def __init__(self, case: Pruned, device: str, jit_compile: bool, densely: bool | None) -> None:
        super().__init__(case, device, jit_compile)
        self._layer._forced_dense_path = densely

    def make_layer(self, case: Pruned) -> Any:
        units, width = case.weights.shape
        layer = csr.layers.SparseDense(units, pattern=case.weights.T, kernel_initializer="zeros")
        layer.build((None, width))
        layer.kernel_values.assign(case.weights.data)
        return layer
