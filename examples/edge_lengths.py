"""Learns the lengths of roads from the lengths of shortest trips, through min-plus products.

The true lengths are random. The model is told how far some pairs of junctions are apart, and is
tested on other pairs. --data names a folder with usroads-48.npz, of which a connected part is
taken. Without it, the roads are a grid.
"""

import argparse
from pathlib import Path

import keras
import numpy as np
import scipy.sparse as sp
import tensorflow as tf
from scipy.sparse import csgraph

import tf_csr_ops as csr


def load(folder: Path | None, junctions: int) -> sp.csr_array:
    """Each road once, as an upper triangle."""
    if folder:
        roads = csr.load(folder / "usroads-48.npz").to_scipy()
    else:
        path = sp.eye_array(int(junctions**0.5), k=1)
        roads = sp.kronsum(path, path, "csr")
    near = csgraph.breadth_first_order(roads, 0, directed=False)[0][:junctions]
    part = roads[near][:, near]
    return sp.csr_array(sp.triu(part + part.T, 1), dtype=np.float32)


def distances(roads: csr.CSRMatrix, starts: tf.Tensor, hops: int) -> tf.Tensor:
    """Bellman and Ford's algorithm. Each product lets the trips take one more road."""
    # A stored zero on the diagonal lets a trip stay where it is.
    moves = roads + roads.T + 0 * csr.eye(roads.shape[0])
    known = starts
    for _ in range(hops):
        known = csr.matmul(moves, known, reduce="min", combine="add")
    return known


def main(argv: list[str] | None = None) -> tuple[float, float]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR")
    parser.add_argument("--junctions", type=int, default=1000)
    parser.add_argument("--origins", type=int, default=64, help="half of which are for the test")
    parser.add_argument("--steps", type=int, default=300)
    options = parser.parse_args(argv)
    rng = np.random.default_rng(0)
    true = load(options.data, options.junctions)
    true.data = rng.lognormal(0, 0.5, true.nnz).astype(np.float32)

    origins = rng.choice(true.shape[0], options.origins, replace=False)
    trips = csgraph.dijkstra(true, directed=False, indices=origins).T.astype(np.float32)
    starts = np.where(np.arange(len(trips))[:, None] == origins, 0, np.inf).astype(np.float32)
    # The shortest trips take more roads than those with the fewest, so leave some room.
    hops = int(1.5 * csgraph.dijkstra(true, False, origins, unweighted=True).max())
    train, test = slice(0, None, 2), slice(1, None, 2)

    pattern, log_lengths = csr.CSRMatrix.from_scipy(true), tf.Variable(tf.zeros(true.nnz))
    optimizer = keras.optimizers.Adam(0.05)

    def errors(part: slice) -> tf.Tensor:
        roads = pattern.with_values(tf.exp(log_lengths))
        return distances(roads, starts[:, part], hops) - trips[:, part]

    def step() -> None:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(errors(train) ** 2)
        optimizer.apply([tape.gradient(loss, log_lengths)], [log_lengths])

    def test_error() -> float:
        return float(np.abs(errors(test)).mean() / trips[:, test].mean())

    before, traced = test_error(), tf.function(step)
    for _ in range(options.steps):
        traced()
    after = test_error()
    correlation = np.corrcoef(np.exp(log_lengths), true.data)[0, 1]
    print(f"the error on other trips falls from {before:.1%} to {after:.1%} of their mean length")
    print(f"the learned and the true lengths have a correlation of {correlation:.2f}")
    return before, after


if __name__ == "__main__":
    main()
