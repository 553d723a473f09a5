"""The graph attention layer of Veličković and others."""

from typing import Any

import keras
import tensorflow as tf

from tf_csr_ops.python.layers import blocks
from tf_csr_ops.python.layers.affine import times_kernel
from tf_csr_ops.python.layers.built_in import positive, serializable
from tf_csr_ops.python.matrix.arguments import as_flag
from tf_csr_ops.python.matrix.attention import additive_attention, as_dropout_rate, as_number
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix
from tf_csr_ops.python.matrix.diagonals import eye


@serializable
class GraphAttention(blocks.BlockLayer):
    """A layer of a graph attention network (GAT).

    Each head has its own columns of `z = features @ kernel`. In a head, node i takes a mean of its
    neighbours' z[j], weighted by the softmax of `leaky_relu(query · z[i] + key · z[j])`. The heads
    are then joined, and the bias and the activation follow.

    Call it on `[features, adjacency]`, of shapes [..., columns, width] and [..., rows, columns].
    Each may be sparse or dense. Node i's neighbours are the entries of row i, whatever their
    values. In a dense adjacency, which is what `model.export` takes, a zero is no entry.

    The adjacency may be a sampled block with more columns than rows. Its first columns must then be
    the same nodes as its rows.

    Args:
        units: the width of each head.
        heads: the number of heads.
        concat: whether the heads are put side by side. Otherwise they are averaged.
        self_loops: whether each node also attends to itself. The loops are added in each call,
            which XLA cannot compile. For a fixed graph, add `csr.eye` once and say False.
        negative_slope: the slope of `leaky_relu` below zero.
        dropout: the probability that a head leaves out a neighbour, while training.
        seed: an integer, to make that dropout repeatable.
        **options: those of `keras.layers.Dense`, whose options for the kernel also apply to the
            query and key, and `supports_jit`. Set that to True if the graph is sparse and keeps its
            size, to let Keras use XLA.

    Returns:
        When called, a dense tensor, [..., rows, heads * units], or [..., rows, units] if the heads
        are averaged. In a padded batch, the nodes that a Keras mask on the features leaves out get
        zeros.

    Raises:
        ValueError: if an option is invalid, or the adjacency's shape does not fit the features.
        TypeError: if a flag is not a bool, or `dropout` or `negative_slope` is not a number.

    Example:
        >>> layer = csr.layers.GraphAttention(8, heads=4)
        >>> print(layer([tf.ones([3, 5]), csr.eye(3)]).shape)
        (3, 32)
    """

    def __init__(
        self,
        units: int,
        heads: int = 1,
        *,
        concat: bool = True,
        self_loops: bool = True,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        seed: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(units, **options)
        if self_loops and self.supports_jit:
            raise ValueError(
                "XLA cannot add self-loops, so supports_jit=True needs self_loops=False: "
                "add csr.eye to the adjacency beforehand"
            )
        self.heads = positive("heads", heads)
        self.concat = as_flag(concat, "concat")
        self.self_loops = as_flag(self_loops, "self_loops")
        self.negative_slope = as_number(negative_slope, "negative_slope")
        self.dropout = as_dropout_rate(dropout)
        self.seed = seed
        self.seed_generator = keras.random.SeedGenerator(seed) if dropout else None

    @property
    def _output_width(self) -> int:
        return self.units * self.heads if self.concat else self.units

    def build(self, input_shape: Any) -> None:
        features, _ = self._unpack(input_shape, "features", "adjacency")
        width = self._width_of(features, "features")
        self.kernel = self._add_kernel((width, self.heads * self.units))
        # A head is a column, as a unit is in a kernel, since Keras's constraints act on columns.
        self.query = self._add_further_kernel("query", (self.units, self.heads))
        self.key = self._add_further_kernel("key", (self.units, self.heads))
        self.bias = self._add_bias((self._output_width,))

    def _receive(self, features: Any, graph: CSRMatrix, training: bool) -> tf.Tensor:
        graph = self._with_loops(graph)
        z = times_kernel(features, self._as_operand(self.kernel))
        value = _reshape_last(z, 1, [self.heads, self.units])
        query = tf.reduce_sum(value * tf.transpose(self._as_operand(self.query)), -1)
        key = tf.reduce_sum(value * tf.transpose(self._as_operand(self.key)), -1)
        dropout = {}
        if training and self.seed_generator is not None:
            dropout = {"dropout": self.dropout, "seed": self.seed_generator.next()}
        query = blocks.of_receivers(query, graph)
        heads = additive_attention(
            query, key, value, graph, negative_slope=self.negative_slope, **dropout
        )
        if self.concat:
            return _reshape_last(heads, 2, [self._output_width])
        return tf.reduce_mean(heads, -2)

    def _with_loops(self, graph: CSRMatrix) -> CSRMatrix:
        if not self.self_loops:
            return graph
        dims = tf.shape(graph)
        return graph + eye(dims[-2], dims[-1], dtype=graph.dtype)

    def get_config(self) -> dict[str, Any]:
        names = "heads", "concat", "self_loops", "negative_slope", "dropout", "seed"
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


def _reshape_last(x: tf.Tensor, count: int, dims: list[int]) -> tf.Tensor:
    """Gives the last `count` axes the shape `dims`."""
    reshaped = tf.reshape(x, tf.concat([tf.shape(x)[:-count], dims], 0))
    reshaped.set_shape(x.shape[:-count].concatenate(dims))
    return reshaped
