"""Classifies the PROTEINS graphs with a GCN, in batches that are joined into one graph.

--data names a folder with proteins.npz and proteins_meta.npz. Without it, rings with few or many
chords are generated.
"""

import argparse
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from proteins_pooling import NODE_KINDS, Graph, load, report

import tf_csr_ops as csr

WIDTH, DEPTH, BATCH_SIZE = 64, 3, 32


def as_dataset(graphs: list[Graph]) -> tf.data.Dataset:
    """A dataset with an element for each graph. Python runs only until the cache is full."""
    one_hot = np.eye(NODE_KINDS, dtype=np.float32)
    inputs = tf.TensorSpec([None, NODE_KINDS]), csr.CSRMatrix.Spec([None, None])
    dataset = tf.data.Dataset.from_generator(
        lambda: (
            ((one_hot[kinds], csr.CSRMatrix.from_scipy(adjacency)), label)
            for kinds, adjacency, label in graphs
        ),
        output_signature=(inputs, tf.TensorSpec([], tf.int32)),
    )
    return dataset.apply(tf.data.experimental.assert_cardinality(len(graphs))).cache()


class Readout(csr.layers.Layer):
    """The mean and the maximum over the nodes of each graph."""

    def call(self, x: tf.Tensor, membership: csr.CSRMatrix) -> tf.Tensor:
        return tf.concat([csr.matmul(membership, x, reduce=each) for each in ("mean", "max")], 1)


def make_model(supports_jit: bool = False) -> keras.Model:
    x = features = keras.Input((NODE_KINDS,))
    adjacency, membership = keras.Input((None,), sparse=True), keras.Input((None,), sparse=True)
    for _ in range(DEPTH):
        layer = csr.layers.GraphConv(WIDTH, activation="relu", supports_jit=supports_jit)
        x = layer([x, adjacency])
    scores = keras.layers.Dense(2)(Readout()(x, membership))
    return keras.Model((features, adjacency, membership), scores)


def main(argv: list[str] | None = None) -> tuple[float, float]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR")
    parser.add_argument("--xla", action="store_true", help="pad the batches, and compile the step")
    parser.add_argument("--epochs", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(argv)
    keras.utils.set_random_seed(options.seed)
    graphs = load(options.data)
    graphs = [graphs[i] for i in np.random.default_rng(options.seed).permutation(len(graphs))]
    test, train = graphs[: len(graphs) // 5], graphs[len(graphs) // 5 :]

    model = make_model(supports_jit=options.xla)
    model.compile(
        keras.optimizers.Adam(3e-3),
        keras.losses.SparseCategoricalCrossentropy(True),
        weighted_metrics=["accuracy"],  # Under `metrics`, Keras would count the padding too.
        jit_compile=options.xla,
    )
    shuffled = as_dataset(train).shuffle(len(train))
    batches = csr.data.batch_graphs(shuffled, BATCH_SIZE, pad=options.xla).prefetch(2)
    model.fit(batches, epochs=options.epochs, shuffle=False, verbose=0)
    _, accuracy = model.evaluate(csr.data.batch_graphs(as_dataset(test), len(test)), verbose=0)
    return report(accuracy, train, test)


if __name__ == "__main__":
    main()
