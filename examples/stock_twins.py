"""The models and inputs of pubmed_sage.py and proteins_joined.py, on TensorFlow's own ops.

compare_with_stock.py times them. A graph is a list of edges, sorted by the node that receives.
"""

from typing import Any

import keras
import numpy as np
import proteins_joined
import pubmed_sage
import tensorflow as tf
from proteins_pooling import NODE_KINDS, Graph


def power_of_two(count: tf.Tensor) -> tf.Tensor:
    """The sizes to which `batch_graphs` rounds up."""
    sizes = tf.constant([2**power for power in range(6, 31)])
    return sizes[tf.searchsorted(sizes, [tf.cast(count, tf.int32)])[0]]


def padded(x: tf.Tensor, rows: Any, value: Any = 0) -> tf.Tensor:
    widths = [[0, rows - tf.shape(x)[0]]] + [[0, 0]] * (x.shape.rank - 1)
    return tf.pad(x, widths, constant_values=value)


def sum_of_senders(x: tf.Tensor, senders: Any, receivers: Any, rows: Any, fused: bool) -> tf.Tensor:
    """The fused op does not store a message for each edge, but XLA cannot compile it."""
    if fused:
        return tf.sparse.segment_sum(x, senders, receivers, num_segments=rows)
    return tf.math.unsorted_segment_sum(tf.gather(x, senders), receivers, rows)


def count_each(ids: tf.Tensor, size: Any) -> tf.Tensor:
    return tf.math.unsorted_segment_sum(tf.ones_like(ids, tf.float32), ids, size)[:, None]


# GraphSAGE


def sampled_batches(graph: pubmed_sage.Graph) -> tf.data.Dataset:
    """A block is its senders, its receivers, and each receiver's number of senders."""
    adjacency = graph.adjacency.to_scipy()
    starts, neighbours = (tf.constant(x, tf.int32) for x in (adjacency.indptr, adjacency.indices))

    def sample_block(nodes: tf.Tensor) -> Any:
        edges = tf.ragged.range(tf.gather(starts, nodes), tf.gather(starts, nodes + 1))
        rows, edges = tf.cast(edges.value_rowids(), tf.int32), edges.values
        # Shuffle within the rows that are too long, and keep the first few edges of each row.
        is_late = edges - tf.gather(starts, tf.gather(nodes, rows)) >= pubmed_sage.FANOUT
        degrees = tf.gather(starts, nodes + 1) - tf.gather(starts, nodes)
        crowded = tf.where(tf.gather(degrees, rows) > pubmed_sage.FANOUT)
        keys = tf.cast(tf.gather_nd(rows, crowded), tf.float64)
        order = tf.argsort(keys + tf.random.uniform(tf.shape(keys), dtype=tf.float64))
        shuffled = tf.gather(tf.gather_nd(edges, crowded), order)
        drawn = tf.tensor_scatter_nd_update(edges, crowded, shuffled)[~is_late]
        columns, places = tf.unique(tf.concat([nodes, tf.gather(neighbours, drawn)], 0))
        counts = tf.cast(tf.clip_by_value(degrees, 1, pubmed_sage.FANOUT), tf.float32)
        return (places[tf.size(nodes) :], rows[~is_late], counts), columns

    def sample(nodes: tf.Tensor) -> Any:
        near, nodes_in_one_hop = sample_block(tf.cast(nodes, tf.int32))
        far, nodes_in_two_hops = sample_block(nodes_in_one_hop)
        features = tf.gather(graph.features, nodes_in_two_hops)
        return (features, far, near), tf.gather(graph.labels, nodes)

    nodes = tf.data.Dataset.from_tensor_slices(graph.train).shuffle(len(graph.train))
    return nodes.batch(pubmed_sage.BATCH_SIZE, drop_remainder=True).map(sample).prefetch(2)


class Sage(keras.layers.Layer):  # type: ignore[misc]
    def __init__(self, units: int, fused: bool, kernel_first: bool) -> None:
        super().__init__()
        self.units, self.fused, self.kernel_first = units, fused, kernel_first

    def build(self, x_shape: Any) -> None:
        self.kernel = self.add_weight((x_shape[-1], self.units))
        self.bias = self.add_weight((self.units,), "zeros")
        self.self_kernel = self.add_weight((x_shape[-1], self.units))

    def call(self, x: tf.Tensor, block: Any) -> tf.Tensor:
        senders, receivers, counts = block
        rows = tf.shape(counts)[0]
        sent = x @ self.kernel if self.kernel_first else x
        mean = sum_of_senders(sent, senders, receivers, rows, self.fused) / counts[:, None]
        mean = mean if self.kernel_first else mean @ self.kernel
        return mean + x[:rows] @ self.self_kernel + self.bias


def make_sage(graph: pubmed_sage.Graph, fused: bool, kernel_first: bool) -> keras.Model:
    """The first layer may apply its kernel before or after the mean. Either can be faster."""
    features = keras.Input(graph.features.shape[1:])
    far, near = (
        tuple(keras.Input((), dtype=dtype) for dtype in ("int32", "int32", "float32"))
        for _ in range(2)
    )
    x = keras.ops.relu(Sage(pubmed_sage.WIDTH, fused, kernel_first)(features, far))
    x = keras.layers.Dropout(0.5)(x)
    x = Sage(int(graph.labels.max()) + 1, fused, kernel_first=True)(x, near)
    return keras.Model((features, far, near), x)


# Joined graphs


def graph_dataset(graphs: list[Graph]) -> tf.data.Dataset:
    """Each graph's features, senders and receivers, in a form that `batch` joins directly."""

    def ragged(parts: list[np.ndarray], dtype: Any) -> tf.RaggedTensor:
        return tf.RaggedTensor.from_row_lengths(
            np.concatenate(parts).astype(dtype), [len(part) for part in parts]
        )

    features = ragged([np.eye(NODE_KINDS)[graph.kinds] for graph in graphs], np.float32)
    receivers, senders = zip(*(graph.adjacency.nonzero() for graph in graphs), strict=True)
    edges = ragged(list(senders), np.int32), ragged(list(receivers), np.int32)
    labels = np.array([graph.label for graph in graphs], np.int32)
    return tf.data.Dataset.from_tensor_slices((features, *edges, labels))


def batch_graphs(graphs: tf.data.Dataset, pad: bool) -> tf.data.Dataset:
    """The inputs are the features, senders, receivers, each node's graph and each graph's size."""

    def join(features: Any, senders: Any, receivers: Any, labels: tf.Tensor) -> Any:
        offsets = tf.cast(tf.gather(features.row_splits, senders.value_rowids()), tf.int32)
        edges = [senders.values + offsets, receivers.values + offsets]
        x, graph_ids = features.values, tf.cast(features.value_rowids(), tf.int32)
        sizes = tf.cast(features.row_lengths(), tf.float32)
        if not pad:
            return (x, *edges, graph_ids, sizes), labels
        count, nodes = tf.size(labels), power_of_two(tf.shape(x)[0] + 1)
        edges = [padded(each, power_of_two(tf.size(offsets)), nodes - 1) for each in edges]
        inputs = padded(x, nodes), *edges, padded(graph_ids, nodes, count)
        weights = tf.fill([count], tf.cast((count + 1) / count, tf.float32))
        targets = padded(labels, count + 1), padded(weights, count + 1)
        return (*inputs, padded(sizes, count + 1, 1)), *targets

    return graphs.batch(proteins_joined.BATCH_SIZE).map(join)


class Gcn(keras.Model):  # type: ignore[misc]
    def __init__(self, fused: bool) -> None:
        super().__init__()
        self.fused, width = fused, proteins_joined.WIDTH
        self.convolutions = [
            (self.add_weight((inputs, width)), self.add_weight((width,), "zeros"))
            for inputs in [NODE_KINDS] + [width] * (proteins_joined.DEPTH - 1)
        ]
        self.classify = keras.layers.Dense(2)
        self.classify.build((None, 2 * width))
        self.built = True

    def call(self, inputs: Any) -> tf.Tensor:
        x, senders, receivers, graph_ids, sizes = inputs
        nodes, graphs = tf.shape(x)[0], tf.shape(sizes)[0]
        scale = tf.math.rsqrt(count_each(receivers, nodes) + 1)
        for kernel, bias in self.convolutions:
            x = scale * x
            x = scale * (x + sum_of_senders(x, senders, receivers, nodes, self.fused))
            x = tf.nn.relu(x @ kernel + bias)
        mean = tf.math.unsorted_segment_sum(x, graph_ids, graphs) / sizes[:, None]
        largest = tf.math.unsorted_segment_max(x, graph_ids, graphs)
        return self.classify(tf.concat([mean, largest], 1))
