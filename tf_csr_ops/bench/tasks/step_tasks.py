"""A training step in TensorFlow: on our ops, or on `gather` and the segment ops."""

import abc
from typing import Any

import tensorflow as tf

from tf_csr_ops import CSRMatrix, additive_attention, matmul
from tf_csr_ops.bench.tasks import memory
from tf_csr_ops.bench.tasks.task import StepTask, TensorFlowTask
from tf_csr_ops.bench.workloads.training import (
    BETAS,
    EPSILON,
    HEADS,
    LEARNING_RATE,
    NEGATIVE_SLOPE,
    Model,
    Training,
)

# The tensors that describe a graph, by name. A step takes them as an argument, as it would in a
# training loop, so that no compiler can treat them as constants.
_Graph = dict[str, Any]
_Variables = dict[str, tf.Variable]


class _FusedAdam:
    """Adam with one kernel for each variable, as PyTorch has it. Keras's takes many small ops."""

    def __init__(self, variables: list[tf.Variable]) -> None:
        self._variables = variables
        self._moments = [[tf.Variable(tf.zeros_like(v)) for _ in BETAS] for v in variables]
        self._steps = tf.Variable(0.0)

    def apply(self, gradients: list[tf.Tensor]) -> None:
        steps = self._steps.assign_add(1.0)
        beta1_power, beta2_power = (beta**steps for beta in BETAS)
        updates = zip(self._variables, self._moments, gradients, strict=True)
        for variable, (mean, mean_square), gradient in updates:
            tf.raw_ops.ResourceApplyAdam(
                var=variable.handle,
                m=mean.handle,
                v=mean_square.handle,
                beta1_power=beta1_power,
                beta2_power=beta2_power,
                lr=LEARNING_RATE,
                beta1=BETAS[0],
                beta2=BETAS[1],
                epsilon=EPSILON,
                grad=gradient,
            )


class _Step(TensorFlowTask, StepTask):
    """All of a step but the three ways to combine a node's neighbours, which a subclass gives."""

    def __init__(self, case: Training, device: str, jit_compile: bool) -> None:
        super().__init__(case, device)
        self._model = case.model
        if device == "gpu":
            memory.grow_tensorflow_pool()
        self._layers = [
            {name: tf.Variable(value) for name, value in weights.items()}
            for weights in case.first_weights()
        ]
        self._variables = tf.nest.flatten(self._layers)
        self._optimizer = _FusedAdam(self._variables)
        graph = self.as_graph(case)
        self._arguments = graph, tf.identity(case.features()), tf.identity(case.labels())
        self._function = tf.function(self._step, autograph=False, jit_compile=jit_compile)

    @abc.abstractmethod
    def as_graph(self, case: Training) -> _Graph:
        """What the model needs of the graph, and no more, since each argument costs time."""

    @abc.abstractmethod
    def weighted_sum(self, graph: _Graph, z: tf.Tensor) -> tf.Tensor:
        """Sums the neighbours' rows of z, times the edge weights."""

    @abc.abstractmethod
    def attend(self, graph: _Graph, query: tf.Tensor, key: tf.Tensor, z: tf.Tensor) -> tf.Tensor:
        """GAT's weighted mean of the neighbours' rows of z, which is [nodes, heads, width]."""

    @abc.abstractmethod
    def largest(self, graph: _Graph, h: tf.Tensor) -> tf.Tensor:
        """Takes the maximum of the neighbours' rows of h."""

    def _layer(self, graph: _Graph, h: tf.Tensor, weights: _Variables) -> tf.Tensor:
        if self._model is Model.SAGE:
            return self.largest(graph, h) @ weights["kernel"] + h @ weights["self_kernel"]
        z = h @ weights["kernel"]
        if self._model is Model.GCN:
            return self.weighted_sum(graph, z)
        heads = tf.reshape(z, [z.shape[0], HEADS, -1])
        query, key = (tf.reduce_sum(heads * weights[name], -1) for name in ("query", "key"))
        return tf.reshape(self.attend(graph, query, key, heads), z.shape)

    def _step(self, graph: _Graph, features: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            h = features
            for index, weights in enumerate(self._layers):
                h = self._layer(graph, tf.nn.relu(h) if index else h, weights)
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, h))
        self._optimizer.apply(tape.gradient(loss, self._variables))
        return loss

    def start(self) -> tf.Tensor:
        return self._function(*self._arguments)

    def run(self) -> float:
        return float(self.to_numpy(super().run()))


class Ours(_Step):
    def as_graph(self, case: Training) -> _Graph:
        # SAGE's maximum takes no edge weights.
        adjacency = case.adjacency.sign() if case.model is Model.SAGE else case.adjacency
        return {"adjacency": CSRMatrix.from_scipy(adjacency)}

    def weighted_sum(self, graph: _Graph, z: tf.Tensor) -> tf.Tensor:
        return graph["adjacency"] @ z

    def attend(self, graph: _Graph, query: tf.Tensor, key: tf.Tensor, z: tf.Tensor) -> tf.Tensor:
        return additive_attention(query, key, z, graph["adjacency"], negative_slope=NEGATIVE_SLOPE)

    def largest(self, graph: _Graph, h: tf.Tensor) -> tf.Tensor:
        return matmul(graph["adjacency"], h, reduce="max")


class GatherAndSegments(_Step):
    def as_graph(self, case: Training) -> _Graph:
        """The indices are int64, since int32 would stay on the host and be copied in every step."""
        edges = dict(zip(("rows", "cols"), map(tf.identity, case.edges()), strict=True))
        weights = {"weights": tf.identity(case.adjacency.data)} if case.model is Model.GCN else {}
        return edges | weights

    def weighted_sum(self, graph: _Graph, z: tf.Tensor) -> tf.Tensor:
        return _sum_messages(graph, graph["weights"], z)

    def attend(self, graph: _Graph, query: tf.Tensor, key: tf.Tensor, z: tf.Tensor) -> tf.Tensor:
        rows, cols, nodes = graph["rows"], graph["cols"], z.shape[0]
        scores = tf.nn.leaky_relu(tf.gather(query, rows) + tf.gather(key, cols), NEGATIVE_SLOPE)
        # The shift does not change the softmax, so its gradient would be wasted work.
        largest = tf.math.unsorted_segment_max(tf.stop_gradient(scores), rows, nodes)
        powers = tf.exp(scores - tf.gather(largest, rows))
        shares = powers / tf.gather(tf.math.unsorted_segment_sum(powers, rows, nodes), rows)
        return _sum_messages(graph, shares, z)

    def largest(self, graph: _Graph, h: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_max(tf.gather(h, graph["cols"]), graph["rows"], h.shape[0])


def _sum_messages(graph: _Graph, weights: tf.Tensor, z: tf.Tensor) -> tf.Tensor:
    messages = weights[..., None] * tf.gather(z, graph["cols"])
    return tf.math.unsorted_segment_sum(messages, graph["rows"], z.shape[0])
