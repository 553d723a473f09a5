"""Classifies the papers of the Cora citation graph with a GAT (Veličković and others, 2018).

--data names a folder with cora.npz, cora_features.npz and cora_meta.npz. Without it, a graph of
communities is generated.
"""

import argparse
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from cora_gcn import Graph, load

import tf_csr_ops as csr

DROPOUT = 0.6


class Gat(keras.Model):  # type: ignore[misc]
    """Eight heads of eight units, and then one head for the classes."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        options = {
            "self_loops": False,
            "dropout": DROPOUT,
            "kernel_regularizer": keras.regularizers.L2(2.5e-4),
        }
        self.dropout = keras.layers.Dropout(DROPOUT)
        self.hidden = csr.layers.GraphAttention(8, heads=8, activation="elu", **options)
        self.classify = csr.layers.GraphAttention(classes, **options)

    def call(self, inputs: Any, training: bool = False) -> tf.Tensor:
        features, adjacency = inputs
        features = features.with_values(self.dropout(features.values, training=training))
        hidden = self.hidden([features, adjacency], training=training)
        return self.classify(
            [self.dropout(hidden, training=training), adjacency], training=training
        )


def train_and_test(graph: Graph, steps: int) -> float:
    """The test accuracy at the step where the validation loss was lowest."""
    model, optimizer = Gat(int(graph.labels.max()) + 1), keras.optimizers.Adam(0.005)
    # The graph is fixed, so its self-loops are added once and not by each layer.
    inputs = graph.features, graph.adjacency + csr.eye(len(graph.labels))
    cross_entropy = keras.losses.SparseCategoricalCrossentropy(from_logits=True)

    def loss_on(nodes: np.ndarray, scores: tf.Tensor) -> tf.Tensor:
        return cross_entropy(graph.labels[nodes], tf.gather(scores, nodes))

    def step() -> tuple[tf.Tensor, tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = loss_on(graph.train, model(inputs, training=True)) + sum(model.losses)
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        scores = model(inputs)
        return loss_on(graph.validation, scores), tf.argmax(scores, -1)

    traced = tf.function(step)
    _, predicted = min((traced() for _ in range(steps)), key=lambda outcome: float(outcome[0]))
    return float(np.mean((predicted.numpy() == graph.labels)[graph.test]))


def main(argv: list[str] | None = None) -> float:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=1000)
    options = parser.parse_args(argv)
    graph, accuracies = load(options.data), []
    for seed in range(options.seeds):
        keras.utils.set_random_seed(seed)
        accuracies.append(train_and_test(graph, options.steps))
        print(f"seed {seed}: test accuracy {accuracies[-1]:.1%}")
    print(f"mean: {np.mean(accuracies):.1%}")
    return float(np.mean(accuracies))


if __name__ == "__main__":
    main()
