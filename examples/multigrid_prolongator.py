"""Learns a multigrid prolongator P, by differentiating a two-grid cycle through PᵀAP.

A is a graph's Laplacian. --data names a folder with bcsstk16.npz, whose pattern is the graph.
Without it, the graph is a square grid.
"""

import argparse
from pathlib import Path

import keras
import numpy as np
import scipy.sparse as sp
import tensorflow as tf
from matplotlib.figure import Figure

import tf_csr_ops as csr


def load_laplacian(folder: Path | None, side: int) -> sp.csr_array:
    if folder:
        graph = (csr.load(folder / "bcsstk16.npz").to_scipy() != 0).astype(float)
    else:
        line = sp.eye_array(side, k=1) + sp.eye_array(side, k=-1)
        graph = sp.kronsum(line, line, "csr")
    return sp.csr_array(sp.diags_array(graph.sum(1) + 1e-3) - graph)


def aggregate(a: sp.csr_array) -> sp.csr_array:
    """Each node that has no group yet forms one with those of its neighbours that have none.

    The result has a column for each group.
    """
    groups, count = np.full(a.shape[0], -1), 0
    for node, neighbours in enumerate(np.split(a.indices, a.indptr[1:-1])):
        if groups[node] < 0:
            groups[neighbours[groups[neighbours] < 0]] = count
            count += 1
    return sp.csr_array((np.ones(len(groups)), (np.arange(len(groups)), groups)))


def contraction(
    a: csr.CSRMatrix, p: csr.CSRMatrix, galerkin: csr.CSRMatrix, errors: tf.Tensor, cycles: int
) -> tf.Tensor:
    """The share of `errors` that a two-grid cycle leaves, with a Jacobi step on each side.

    `galerkin` is PᵀAP, the operator on the coarse grid.
    """
    coarse = tf.linalg.cholesky(galerkin.to_dense())
    damping, before = 2 / 3 / a.diagonal()[:, None], tf.norm(errors)
    for _ in range(cycles):
        errors -= damping * (a @ errors)
        errors -= p @ tf.linalg.cholesky_solve(coarse, csr.matmul(p, a @ errors, transpose_a=True))
        errors -= damping * (a @ errors)
    return (tf.norm(errors) / before) ** (1 / cycles)


def main(argv: list[str] | None = None) -> list[float]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR")
    parser.add_argument("--side", type=int, default=48, help="of the generated grid")
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--plot", type=Path, default=Path("prolongator.png"), metavar="FILE")
    options = parser.parse_args(argv)
    laplacian = load_laplacian(options.data, options.side)
    a, groups = map(csr.CSRMatrix.from_scipy, (laplacian, aggregate(laplacian @ laplacian)))
    start = groups + 0 * (a @ groups)  # Each group may reach one node further.
    # Only the values of P change, so both products of PᵀAP are planned once.
    prolong = csr.MatMulPlan(a, start)
    restrict = csr.MatMulPlan(start, prolong(a, start), transpose_a=True)
    logits, optimizer = tf.Variable(4 * start.values), keras.optimizers.Adam(0.2)
    keras.utils.set_random_seed(0)

    @tf.function  # type: ignore[untyped-decorator]
    def step() -> tf.Tensor:
        errors = tf.random.normal([a.shape[0], 16], dtype=a.dtype)  # Drawn anew in each step.
        with tf.GradientTape() as tape:
            p = start.with_values(tf.exp(logits))
            p /= p.sum(-1, keepdims=True)  # Rows sum to 1, so P preserves constant vectors.
            factor = contraction(a, p, restrict(p, prolong(a, p)), errors, cycles=5)
        optimizer.apply_gradients([(tape.gradient(factor, logits), logits)])
        return factor

    factors = [float(step()) for _ in range(options.steps)]
    figure = Figure(layout="constrained")
    figure.add_subplot(xlabel="step", ylabel="error left by a two-grid cycle").plot(factors)
    figure.savefig(options.plot)
    print(
        f"two-grid factor: {factors[0]:.2f} at first, {factors[-1]:.2f} at last; see {options.plot}"
    )
    return factors


if __name__ == "__main__":
    main()
