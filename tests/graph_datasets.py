"""Random graphs as dense arrays, and as the datasets that `batch_graphs` takes."""

import numpy as np
import tensorflow as tf

import tf_csr_ops as csr

WIDTH = 3
_CONVERTERS = {
    "dense": tf.constant,
    "csr": csr.CSRMatrix.from_dense,
    "coo": tf.sparse.from_dense,
}
_SPECS = {"dense": tf.TensorSpec, "csr": csr.CSRMatrix.Spec, "coo": tf.SparseTensorSpec}


def random_graphs(rng, sizes, dtype=np.float32):
    """Pairs of features and adjacency. Every fourth graph has no edges."""

    def sparse(shape, density):
        return (rng.uniform(0.5, 1.5, shape) * (rng.random(shape) < density)).astype(dtype)

    return [
        (sparse((n, WIDTH), 0.6), sparse((n, n), 4 / (n + 4) * (i % 4 != 3)))
        for i, n in enumerate(sizes)
    ]


def dataset_of(graphs, *targets, forms=("dense", "csr"), width=WIDTH):
    """`forms` says how the features and the adjacency are held. `targets` have a row per graph."""
    dtype = tf.as_dtype(graphs[0][0].dtype)
    pairs = tf.data.Dataset.from_generator(
        lambda: (tuple(_CONVERTERS[f](x) for f, x in zip(forms, g, strict=True)) for g in graphs),
        output_signature=(
            _SPECS[forms[0]]([None, width], dtype),
            _SPECS[forms[1]]([None, None], dtype),
        ),
    )
    pairs = pairs.apply(tf.data.experimental.assert_cardinality(len(graphs))).cache()
    if not targets:
        return pairs
    return tf.data.Dataset.zip(pairs, *map(tf.data.Dataset.from_tensor_slices, targets))
