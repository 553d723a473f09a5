"""Predicts links of the WN18RR knowledge graph with a relational GCN (Schlichtkrull et al., 2018).

--data names a folder with wn18rr_triples.npz. Without it, a graph is generated in which each
relation links each group of nodes to another.
"""

import argparse
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import tf_csr_ops as csr

WIDTH = 32


def load(folder: Path | None) -> tuple[np.ndarray, np.ndarray]:
    """Training and test triples, as rows of source, relation and target."""
    if folder:
        data = np.load(folder / "wn18rr_triples.npz")
        triples = np.column_stack([data["src"], data["rel"], data["dst"]])
        return triples[data["split"] == 0], triples[data["split"] == 2]
    rng = np.random.default_rng(0)
    sources, relations = rng.integers(200, size=9000), rng.integers(3, size=9000)
    targets = (sources % 8 ^ relations + 1) + 8 * rng.integers(25, size=9000)
    triples = np.column_stack([sources, relations, targets])
    return triples[300:], triples[:300]


class RelationalModel(keras.Model):  # type: ignore[misc]
    """Each node adds the mean of its incoming messages to its embedding.

    Messages go both ways along an edge: the inverse of a relation counts as another relation.
    """

    def __init__(self, triples: np.ndarray, nodes: int, relations: int) -> None:
        super().__init__()
        edges = np.vstack([triples, triples[:, ::-1] + [0, relations, 0]])
        self.sources, kinds, targets = edges[np.argsort(edges[:, 1], kind="stable")].T
        self.ptr = tf.constant(np.searchsorted(kinds, np.arange(2 * relations + 1)), tf.int32)
        indices = np.column_stack([targets, np.arange(len(edges))])
        inbox = csr.CSRMatrix.from_coo(indices, tf.ones(len(edges)), [nodes, len(edges)])
        self.mean = inbox / inbox.sum(-1, keepdims=True)
        self.embeddings = self.add_weight(shape=(nodes, WIDTH), initializer="random_normal")
        self.relations = self.add_weight(shape=(relations, WIDTH), initializer="ones")
        self.send = csr.layers.SegmentDense(WIDTH, 2 * relations, use_bias=False)

    def call(self, triples: tf.Tensor) -> tf.Tensor:
        """The DistMult score of each triple."""
        messages = self.send([tf.gather(self.embeddings, self.sources), self.ptr])
        nodes = self.embeddings + self.mean @ messages
        sources, relations, targets = tf.unstack(triples, 3, 1)
        terms = tf.gather(nodes, sources) * tf.gather(self.relations, relations)
        return tf.reduce_sum(terms * tf.gather(nodes, targets), -1)


def with_false_ones(triples: np.ndarray, nodes: int) -> tf.Tensor:
    """The triples, followed by the same triples with random targets."""
    targets = tf.random.uniform([len(triples), 1], maxval=nodes, dtype=tf.int64)
    return tf.concat([triples, tf.concat([triples[:, :2], targets], 1)], 0)


def main(argv: list[str] | None = None) -> float:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR")
    parser.add_argument("--steps", type=int, default=60)
    options = parser.parse_args(argv)
    keras.utils.set_random_seed(0)
    train, test = (triples.astype(np.int64) for triples in load(options.data))
    sources, relations, targets = (np.vstack([train, test]).max(0) + 1).tolist()
    nodes = max(sources, targets)

    model = RelationalModel(train, nodes, relations)
    model.compile(keras.optimizers.Adam(0.02), keras.losses.BinaryCrossentropy(from_logits=True))
    labels = tf.repeat([1.0, 0.0], len(train))
    batches = tf.data.Dataset.range(options.steps).map(
        lambda _: (with_false_ones(train, nodes), labels)
    )
    model.fit(batches, shuffle=False, verbose=0)

    true, false = tf.split(model(with_false_ones(test, nodes)), 2)
    share = float(np.mean(true > false))
    print(f"{share:.1%} of the test triples score above a random target; chance gives 50%")
    return share


if __name__ == "__main__":
    main()
