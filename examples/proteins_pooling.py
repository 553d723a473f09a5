"""Classifies the PROTEINS graphs, in padded batches, with a learned coarsening.

--data names a folder with proteins.npz and proteins_meta.npz. Without it, rings with few or many
chords are generated.
"""

import argparse
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import scipy.sparse as sp
import tensorflow as tf

import tf_csr_ops as csr

NODE_KINDS, WIDTH, CLUSTERS, BATCH_SIZE = 3, 64, 8, 64


class Graph(NamedTuple):
    kinds: np.ndarray
    adjacency: sp.csr_array
    label: int


def load(folder: Path | None) -> list[Graph]:
    if folder:
        whole, meta = (
            csr.load(folder / "proteins.npz").to_scipy(),
            dict(np.load(folder / "proteins_meta.npz")),
        )
        spans = zip(pairwise(meta["node_offsets"]), meta["graph_labels"], strict=True)
        return [Graph(meta["node_labels"][i:j], whole[i:j, i:j], label) for (i, j), label in spans]
    rng, graphs = np.random.default_rng(0), []
    for size, label in zip(rng.integers(10, 30, 300), rng.integers(2, size=300), strict=True):
        edges = np.roll(np.eye(size, dtype=bool), 1, 1) | (rng.random((size, size)) < 0.2 * label)
        kinds = np.minimum(edges.sum(1), NODE_KINDS) - 1
        graphs.append(Graph(kinds, sp.csr_array(edges | edges.T, dtype=np.float32), label))
    return graphs


def padded_batch(graphs: list[Graph]) -> tuple[Any, np.ndarray]:
    """Pads the graphs to one size, with nodes that have no edges and no features."""
    size = max(len(graph.kinds) for graph in graphs)
    features = np.zeros((len(graphs), size, NODE_KINDS), np.float32)
    members = [graph.adjacency.copy() for graph in graphs]
    for rows, member, graph in zip(features, members, graphs, strict=True):
        rows[np.arange(len(graph.kinds)), graph.kinds] = 1
        member.resize((size, size))
    return (features, csr.CSRMatrix.from_scipy(members)), np.array(
        [graph.label for graph in graphs], np.int32
    )


def as_dataset(graphs: list[Graph]) -> tf.data.Dataset:
    starts = range(0, len(graphs), BATCH_SIZE)
    inputs = tf.TensorSpec([None, None, NODE_KINDS]), csr.CSRMatrix.Spec([None, None, None])
    dataset = tf.data.Dataset.from_generator(
        lambda: (padded_batch(graphs[i : i + BATCH_SIZE]) for i in starts),
        output_signature=(inputs, tf.TensorSpec([None], tf.int32)),
    )
    return dataset.apply(tf.data.experimental.assert_cardinality(len(starts))).cache()


def make_model() -> keras.Model:
    inputs = features, adjacency = (
        keras.Input((None, NODE_KINDS)),
        keras.Input((None, None), sparse=True),
    )
    x = keras.layers.Masking()(features)  # Marks the padding for the layers below.
    for _ in range(2):
        x = csr.layers.GraphConv(WIDTH, activation="relu")([x, adjacency])
    x, coarse = csr.layers.GraphPool(CLUSTERS, top_k=2)([x, adjacency])
    x = csr.layers.GraphConv(WIDTH, activation="relu")([x, coarse])
    model = keras.Model(inputs, keras.layers.Dense(2)(keras.layers.GlobalMaxPooling1D()(x)))
    model.compile(
        keras.optimizers.Adam(3e-3),
        keras.losses.SparseCategoricalCrossentropy(True),
        metrics=["accuracy"],
    )
    return model


def report(accuracy: float, train: list[Graph], test: list[Graph]) -> tuple[float, float]:
    """Prints and returns the accuracy, and that of always guessing the majority class."""
    majority = np.bincount([graph.label for graph in train]).argmax()
    baseline = float(np.mean([graph.label == majority for graph in test]))
    print(f"test accuracy {accuracy:.1%}; always the majority class: {baseline:.1%}")
    return accuracy, baseline


def main(argv: list[str] | None = None) -> tuple[float, float]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR")
    parser.add_argument("--epochs", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(argv)
    keras.utils.set_random_seed(options.seed)
    graphs = load(options.data)
    graphs = [graphs[i] for i in np.random.default_rng(options.seed).permutation(len(graphs))]
    test, train = graphs[: len(graphs) // 5], graphs[len(graphs) // 5 :]

    model = make_model()
    model.fit(as_dataset(train), epochs=options.epochs, shuffle=False, verbose=0)
    _, accuracy = model.evaluate(as_dataset(test), verbose=0)
    return report(accuracy, train, test)


if __name__ == "__main__":
    main()
