"""Classifies the papers of the Cora citation graph with a GCN (Kipf and Welling, 2017).

--data names a folder with cora.npz, cora_features.npz and cora_meta.npz. Without it, a graph of
communities is generated.
"""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

import tf_csr_ops as csr


class Graph(NamedTuple):
    features: csr.CSRMatrix
    adjacency: csr.CSRMatrix
    labels: np.ndarray
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def load(folder: Path | None) -> Graph:
    if folder:
        words, adjacency = csr.load(folder / "cora_features.npz"), csr.load(folder / "cora.npz")
        meta = np.load(folder / "cora_meta.npz")
        labels, split = meta["labels"], [meta[f"{part}_idx"] for part in ("train", "val", "test")]
    else:
        rng = np.random.default_rng(0)
        labels, topics = rng.integers(4, size=400), rng.integers(4, size=200)
        words = csr.CSRMatrix.from_dense(
            rng.random((400, 200)) < 0.02 + 0.03 * (labels[:, None] == topics)
        )
        cites = rng.random((400, 400)) < 0.001 + 0.02 * (labels[:, None] == labels)
        adjacency = csr.CSRMatrix.from_dense(cites | cites.T)
        split = np.split(np.arange(400), [80, 140])
    return Graph(words / words.sum(-1, keepdims=True), adjacency, labels, *split)


class Gcn(keras.Model):  # type: ignore[misc]
    """A GCN of two layers.

    If the number of `edges` is given, each layer takes two hops, and the edge weights are learned.
    """

    def __init__(self, classes: int, edges: int = 0) -> None:
        super().__init__()
        hops, decay = 2 if edges else 1, keras.regularizers.L2(2.5e-4)
        self.dropout = keras.layers.Dropout(0.5)
        self.hidden = csr.layers.GraphConv(16, hops, activation="relu", kernel_regularizer=decay)
        self.classify = csr.layers.GraphConv(classes, hops)
        self.log_weights = None
        if edges:
            self.log_weights = self.add_weight(
                shape=(edges,), initializer="zeros", regularizer="l2"
            )

    def call(self, inputs: Any, training: bool = False) -> tf.Tensor:
        # Keras traces a model with dense inputs to build it, or to export it.
        features, adjacency = (
            x if isinstance(x, csr.CSRMatrix) else csr.CSRMatrix.from_dense(x) for x in inputs
        )
        if self.log_weights is not None:
            adjacency = adjacency.with_values(tf.exp(self.log_weights))
        features = features.with_values(self.dropout(features.values, training=training))
        hidden = self.dropout(self.hidden([features, adjacency]), training=training)
        return self.classify([hidden, adjacency])


def training_batch(graph: Graph) -> tuple[Any, ...]:
    """The whole graph, with a loss that is the mean over the training nodes."""
    weights = np.zeros(len(graph.labels), np.float32)
    weights[graph.train] = len(graph.labels) / len(graph.train)
    return (graph.features, graph.adjacency), graph.labels, weights


def train_and_test(graph: Graph, two_hops: bool, steps: int) -> float:
    model = Gcn(int(graph.labels.max()) + 1, int(graph.adjacency.nnz) * two_hops)
    model.compile(keras.optimizers.Adam(0.01), keras.losses.SparseCategoricalCrossentropy(True))
    # One graph is one batch: `fit` would cut arrays into batches of rows.
    dataset = tf.data.Dataset.from_tensors(training_batch(graph))
    model.fit(dataset.repeat(steps), shuffle=False, verbose=0)
    predicted = np.argmax(model((graph.features, graph.adjacency)), -1)
    return float(np.mean((predicted == graph.labels)[graph.test]))


def main(argv: list[str] | None = None) -> float:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR")
    parser.add_argument("--two-hops", action="store_true", help="with learned edge weights")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args(argv)
    graph, accuracies = load(options.data), []
    for seed in range(options.seeds):
        keras.utils.set_random_seed(seed)
        accuracies.append(train_and_test(graph, options.two_hops, options.steps))
        print(f"seed {seed}: test accuracy {accuracies[-1]:.1%}")
    print(f"mean: {np.mean(accuracies):.1%}")
    return float(np.mean(accuracies))


if __name__ == "__main__":
    main()
