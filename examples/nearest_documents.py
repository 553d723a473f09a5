"""Finds each document's nearest others by the cosine of their TF-IDF weights: the top k of X·Xᵀ.

--data names a folder with cora_features.npz and cora_meta.npz. Without it, documents on ten topics
are generated.
"""

import argparse
from pathlib import Path

import numpy as np
import tensorflow as tf

import tf_csr_ops as csr


def load(folder: Path | None, count: int) -> tuple[csr.CSRMatrix, np.ndarray]:
    """The count of each word in each document, and the documents' topics."""
    if folder:
        return csr.load(folder / "cora_features.npz"), np.load(folder / "cora_meta.npz")["labels"]
    rng = np.random.default_rng(0)
    topics, rows = rng.integers(10, size=count), np.repeat(np.arange(count), 30)
    terms = (rng.zipf(1.3, len(rows)) + 500 * topics[rows] * (rng.random(len(rows)) < 0.2)) % 5000
    return csr.CSRMatrix.from_coo(
        np.column_stack([rows, terms]), tf.ones(len(rows)), [count, 5000]
    ), topics


def main(argv: list[str] | None = None) -> float:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR")
    parser.add_argument("--documents", type=int, default=10_000, help="how many to generate")
    parser.add_argument("--neighbours", type=int, default=10)
    options = parser.parse_args(argv)
    counts, topics = load(options.data, options.documents)

    documents_with_word = counts.with_values(tf.sign(counts.values)).sum(0)
    x = counts * tf.math.log((len(topics) + 1) / (documents_with_word + 1))
    norms = tf.sqrt(x.with_values(x.values**2).sum(-1, keepdims=True))
    x /= tf.where(norms == 0, tf.ones_like(norms), norms)  # A document's weights can all be zero.
    # Ask for one more neighbour, since each document is nearest to itself.
    nearest = csr.matmul(x, x, transpose_b=True, top_k=options.neighbours + 1)

    documents, neighbours = nearest.indices.numpy().T
    share = float(np.mean((topics[documents] == topics[neighbours])[documents != neighbours]))
    chance = np.sum((np.bincount(topics) / len(topics)) ** 2)
    print(f"{share:.1%} of the neighbours have the document's topic; chance gives {chance:.1%}")
    return share


if __name__ == "__main__":
    main()
