"""Recommends to each user the 20 best items that they have not seen, each time with one call.

It hides a tenth of the interactions, and reports how many of those each recommender finds. --data
names a folder with wiki-Vote.npz, whose voters are the users and whose candidates are the items.
Without it, users with ten tastes are generated.
"""

import argparse
from pathlib import Path

import numpy as np
import tensorflow as tf
from scipy.sparse.linalg import svds

import tf_csr_ops as csr

TOP_K = 20


def load(folder: Path | None, rng: np.random.Generator) -> csr.CSRMatrix:
    """A 1 for each user and item that have met."""
    if folder:
        return csr.load(folder / "wiki-Vote.npz")
    users, items = rng.integers(10, size=600), rng.integers(10, size=400)
    return csr.CSRMatrix.from_dense(
        rng.random((600, 400)) < 0.003 + 0.3 * (users[:, None] == items)
    )


def by_popularity(seen: csr.CSRMatrix) -> csr.CSRMatrix:
    """The baseline, which scores items alike for all users."""
    everyone = tf.ones([seen.shape[0], 1])
    return csr.matmul(everyone, seen.sum(0, keepdims=True), top_k=TOP_K, exclude=seen)  # type: ignore[no-any-return]


def by_similar_items(seen: csr.CSRMatrix) -> csr.CSRMatrix:
    """Two sparse operands: each seen item votes for the 100 items that are most like it."""
    unit = seen / tf.sqrt(tf.maximum(seen.sum(0), 1))
    similar = csr.matmul(unit, unit, transpose_a=True, top_k=100, exclude=csr.eye(seen.shape[1]))
    return csr.matmul(seen, similar, top_k=TOP_K, exclude=seen)  # type: ignore[no-any-return]


def by_embeddings(seen: csr.CSRMatrix, rank: int) -> csr.CSRMatrix:
    """Two dense operands, from a truncated SVD. Their whole product is never held."""
    users, strengths, items = svds(seen.to_scipy(), rank, v0=np.ones(min(seen.shape)))
    return csr.matmul(users * strengths, items, top_k=TOP_K, exclude=seen)  # type: ignore[no-any-return]


def main(argv: list[str] | None = None) -> dict[str, float]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR")
    parser.add_argument("--rank", type=int, default=32, help="the size of an embedding")
    options = parser.parse_args(argv)
    rng = np.random.default_rng(0)
    interactions = load(options.data, rng)
    seen = interactions.with_values(rng.random(int(interactions.nnz)) > 0.1).prune()
    hidden = {tuple(pair) for pair in (interactions - seen).prune().indices.numpy()}

    recalls = {}
    for name, recommended in {
        "popularity": by_popularity(seen),
        "similar items": by_similar_items(seen),
        "embeddings": by_embeddings(seen, options.rank),
    }.items():
        found = hidden.intersection(map(tuple, recommended.indices.numpy()))
        recalls[name] = len(found) / len(hidden)
        print(f"{name}: finds {recalls[name]:.1%} of the hidden interactions")
    return recalls


if __name__ == "__main__":
    main()
