"""What the layers share that also take a sampled block of a graph.

A *block* is a rectangular adjacency. Its rows are the nodes that receive, and its columns those
that send. The columns start with the same nodes as the rows, so the features have a row for each
column, and their first rows are those of the receiving nodes. A whole graph is a square block.
"""

from typing import Any

import keras
import tensorflow as tf

from tf_csr_ops.python.functional import shapes
from tf_csr_ops.python.layers import graphs
from tf_csr_ops.python.layers.base import Shape
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix


class BlockLayer(graphs.GraphLayer):
    """A layer that is called on `[features, adjacency]`, and gives a row for each row of that."""

    def __init__(self, units: int, **options: Any) -> None:
        super().__init__(units, **options)
        self.supports_masking = True

    @property
    def _output_width(self) -> int:
        return self.units

    def _operands(self, inputs: Any) -> tuple[Any, Any]:
        features, adjacency = super()._operands(inputs)
        _check_block_shapes(tuple(features.shape), tuple(adjacency.shape))
        return features, adjacency

    def compute_output_shape(self, input_shape: Any) -> Shape:
        features, adjacency = self._unpack(input_shape, "features", "adjacency")
        _check_block_shapes(features, adjacency)
        product = shapes.of_product(*map(tf.TensorShape, (adjacency, features)), False, False)
        return (*product[:-1], self._output_width)

    def compute_mask(self, inputs: Any, previous_mask: Any) -> Any:
        mask, adjacency = previous_mask and previous_mask[0], inputs[1]
        if mask is None:
            return None
        rows = adjacency.shape[-2]
        if rows is None and not isinstance(adjacency, keras.KerasTensor):
            rows = tf.shape(adjacency)[-2]
        return mask[..., :rows]

    def _new_initializer(self) -> Any:
        """A copy of the kernel's initializer, for a further weight.

        One instance would draw the same numbers each time, even if it was given no seed.
        """
        return keras.initializers.get(keras.initializers.serialize(self.kernel_initializer))

    def _without_padding(self, x: tf.Tensor, inputs: Any, mask: Any) -> tf.Tensor:
        return graphs.without_padding(x, [self.compute_mask(inputs, mask)])


def as_sparse_graph(adjacency: Any) -> CSRMatrix:
    """The neighbours in a dense adjacency are its elements that are not zero."""
    return adjacency if isinstance(adjacency, CSRMatrix) else CSRMatrix.from_dense(adjacency)


def of_receivers(x: tf.Tensor, adjacency: Any) -> tf.Tensor:
    """The rows of `x`, which is [..., columns, width], that belong to the adjacency's rows."""
    rows = adjacency.shape[-2]
    if rows is not None and rows == x.shape[-2]:
        return x
    # Unlike x[..., :rows, :], tf.slice fails if there are too few rows, also under XLA.
    rank = x.shape.rank
    size = tf.shape(adjacency)[-2] if rows is None else rows
    return tf.slice(x, [0] * rank, [-1] * (rank - 2) + [size, -1])


def _check_block_shapes(features: Shape, adjacency: Shape) -> None:
    if len(adjacency) >= 2:
        rows, senders = adjacency[-2], {features[-2], adjacency[-1]} - {None}
        if len(senders) <= 1 and all(rows is None or rows <= (each or 0) for each in senders):
            return
    raise ValueError(
        f"features have shape {features} and the adjacency {adjacency}, but the adjacency must "
        "have a column for each row of the features, and no more rows than columns. "
        f"{graphs.FIT_ADVICE}"
    )
