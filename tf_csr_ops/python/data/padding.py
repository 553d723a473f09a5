"""Pads joined graphs to one of a few sizes, by adding a graph that counts for nothing."""

from typing import Any

import tensorflow as tf

from tf_csr_ops.python.data.joining import Inputs, unchecked_matrix
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix

# The sizes to round up to. Finer steps would waste less work, but XLA compiles for each pair of
# sizes that occurs, and one compilation takes as long as hundreds of steps. Below the first size,
# a step would be no faster.
_SIZES = [2**power for power in range(6, 63)]


def pad_inputs(inputs: Inputs) -> Inputs:
    features, adjacency, membership = inputs
    nodes = tf.cast(adjacency.dense_shape[0], tf.int64)
    edges = _rounded_up(adjacency.nnz)
    # The added edges must fit among the added nodes. An edge to a real node would change that
    # node's result in the transposed graph, even with a weight of zero.
    needed = tf.cast(tf.math.ceil(tf.sqrt(tf.cast(edges - adjacency.nnz, tf.float64))), tf.int64)
    needed = tf.maximum(needed, 1)
    if isinstance(features, CSRMatrix):
        width = tf.cast(features.dense_shape[1], tf.int64)
        entries = tf.where(width > 0, _rounded_up(features.nnz), 0)
        rows_for_entries = -((features.nnz - entries) // tf.maximum(width, 1))
        size = _rounded_up(nodes + tf.maximum(needed, rows_for_entries))
        features = features.pad([size, features.shape[1] or width], entries)
    else:
        size = _rounded_up(nodes + needed)
        zeros = tf.zeros(
            tf.concat([[size - nodes], tf.shape(features, tf.int64)[1:]], 0), features.dtype
        )
        features = tf.concat([features, zeros], 0)
    return features, adjacency.pad([size, size], edges), _with_added_graph(membership, size)


def _rounded_up(count: tf.Tensor) -> tf.Tensor:
    sizes = tf.constant(_SIZES, tf.int64)
    return sizes[tf.searchsorted(sizes, count[None])[0]]


def _with_added_graph(membership: CSRMatrix, size: tf.Tensor) -> CSRMatrix:
    """The added graph has an entry for each added node, of which only the first is not zero.

    So a sum over that graph cannot overflow, and dividing by its number of nodes cannot give NaN.
    Either would spoil the loss in spite of the weight of zero.
    """
    row_pointers, nodes = tf.concat([membership.row_pointers, [size]], 0), tf.range(size)
    values = tf.cast(tf.cast(nodes <= membership.nnz, tf.float32), membership.dtype)
    return unchecked_matrix(row_pointers, nodes, values, size)


def pad_targets(targets: tuple[Any, ...], inputs: Inputs) -> tuple[Any, ...]:
    """Gives the labels and sample weights, if there are labels. `inputs` are not yet padded."""
    if not targets:
        return ()
    graphs = inputs[2].dense_shape[0]
    labels, weights = targets if len(targets) == 2 else (*targets, tf.ones([graphs]))

    def pad_weights(real: tf.Tensor) -> tf.Tensor:
        real = real if real.dtype.is_floating else tf.cast(real, tf.float32)
        scale = tf.cast((graphs + 1) / graphs, real.dtype)
        return tf.concat([real * scale, tf.zeros_like(real[:1])], 0)

    return tf.nest.map_structure(_pad_labels, labels), tf.nest.map_structure(pad_weights, weights)


def _pad_labels(real: Any) -> tf.Tensor:
    """Repeats a real label, since a loss may not be finite for one that is made up."""
    if not isinstance(real, tf.Tensor | tf.RaggedTensor):
        raise TypeError(f"with pad=True, labels must be dense, not {type(real).__name__}")
    return tf.concat([real, real[:1]], 0)
