"""Classifies the papers of PubMed with GraphSAGE (Hamilton et al., 2017), in sampled mini-batches.

--data names a folder with pubmed.npz, pubmed_features.npz and pubmed_meta.npz, which has `labels`,
`val_idx` and `test_idx`. All other papers are used for training. Without it, a graph of communities
is generated.
"""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

import tf_csr_ops as csr

WIDTH, FANOUT, BATCH_SIZE = 64, 10, 256


class Graph(NamedTuple):
    features: tf.Tensor
    adjacency: csr.CSRMatrix
    labels: np.ndarray
    train: np.ndarray
    test: np.ndarray


def load(folder: Path | None, name: str = "pubmed") -> Graph:
    if folder:
        features = csr.load(folder / f"{name}_features.npz").to_dense()
        adjacency, meta = csr.load(folder / f"{name}.npz"), np.load(folder / f"{name}_meta.npz")
        labels, test = meta["labels"], meta["test_idx"]
        train = np.setdiff1d(np.arange(len(labels)), np.union1d(meta["val_idx"], test))
        return Graph(features, adjacency, labels, train, test)
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=2000)
    features = tf.constant(rng.normal(size=(2000, 16)) + np.eye(3, 16)[labels], tf.float32)
    cites = rng.random((2000, 2000)) < 0.0005 + 0.005 * (labels[:, None] == labels)
    adjacency = csr.CSRMatrix.from_dense(cites | cites.T)
    return Graph(features, adjacency, labels, *np.split(np.arange(2000), [1600]))


def sampled_batches(graph: Graph) -> tf.data.Dataset:
    def sample(nodes: tf.Tensor) -> Any:
        near, nodes_in_one_hop = csr.sample_neighbors(graph.adjacency, nodes, FANOUT)
        far, nodes_in_two_hops = csr.sample_neighbors(graph.adjacency, nodes_in_one_hop, FANOUT)
        features = tf.gather(graph.features, nodes_in_two_hops)
        return (features, far, near), tf.gather(graph.labels, nodes)

    nodes = tf.data.Dataset.from_tensor_slices(graph.train).shuffle(len(graph.train))
    return nodes.batch(BATCH_SIZE, drop_remainder=True).map(sample).prefetch(2)


def make_model(graph: Graph, supports_jit: bool = False) -> keras.Model:
    """Messages pass inward: from the far block's columns to the near block's rows."""
    features = keras.Input(graph.features.shape[1:])
    far, near = keras.Input((None,), sparse=True), keras.Input((None,), sparse=True)
    x = csr.layers.GraphSAGE(WIDTH, activation="relu", supports_jit=supports_jit)([features, far])
    x = keras.layers.Dropout(0.5)(x)
    x = csr.layers.GraphSAGE(int(graph.labels.max()) + 1, supports_jit=supports_jit)([x, near])
    return keras.Model((features, far, near), x)


def main(argv: list[str] | None = None) -> float:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR")
    parser.add_argument("--name", default="pubmed", help="how the files' names start, such as cora")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(argv)
    keras.utils.set_random_seed(options.seed)
    graph = load(options.data, options.name)

    model = make_model(graph)
    model.compile(keras.optimizers.Adam(0.01), keras.losses.SparseCategoricalCrossentropy(True))
    model.fit(sampled_batches(graph), epochs=options.epochs, shuffle=False, verbose=0)
    # The whole graph is a block too, so the test uses all neighbours.
    predicted = np.argmax(model((graph.features, graph.adjacency, graph.adjacency)), -1)
    accuracy = float(np.mean((predicted == graph.labels)[graph.test]))
    print(f"test accuracy {accuracy:.1%}, from {len(graph.train)} labelled papers")
    return accuracy


if __name__ == "__main__":
    main()
