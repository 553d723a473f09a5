"""What the layers share that also take a sampled block of a graph.

A *block* is a rectangular adjacency. Its rows are the nodes that receive, and its columns those
that send. The columns start with the same nodes as the rows, so the features have a row for each
column, and their first rows are those of the receiving nodes. A whole graph is a square block.
"""

import copy
from typing import Any

import keras
import tensorflow as tf

from tf_csr_ops.python.functional import shapes
from tf_csr_ops.python.layers import graphs
from tf_csr_ops.python.layers.built_in import Shape
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix

_NOT_A_BLOCK = (
    "the adjacency must have a column for each row of the features, and no more rows than "
    f"columns. {graphs.FIT_ADVICE}"
)


class BlockLayer(graphs.GraphLayer):
    """A layer that is called on `[features, adjacency]`, and gives a row for each row of that."""

    def __init__(self, units: int, **options: Any) -> None:
        super().__init__(units, **options)
        self.supports_masking = True

    @property
    def _output_width(self) -> int:
        return self.units

    def _as_graph(self, adjacency: Any) -> Any:
        """The neighbours in a dense adjacency are its elements that are not zero."""
        return adjacency if isinstance(adjacency, CSRMatrix) else CSRMatrix.from_dense(adjacency)

    def _receive(self, features: Any, graph: Any, training: bool) -> Any:
        """The result for each row of the graph, before the bias and the activation."""
        raise NotImplementedError

    def call(self, inputs: Any, mask: Any = None, training: bool = False) -> tf.Tensor:
        features, adjacency = self._operands(inputs)
        with _checked_block(features, adjacency):
            graph = self._as_graph(adjacency)
            output = self._finish(self._receive(features, graph, training), self.bias)
        return graphs.without_padding(output, [self.compute_mask(inputs, mask)])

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

    def _add_further_kernel(self, name: str, shape: Shape) -> Any:
        """A weight with the kernel's options. An initializer of Keras draws the same numbers in
        each call, even if it was given no seed, so this weight gets a copy with another seed.
        """
        initializer = self.kernel_initializer
        if isinstance(getattr(initializer, "seed", None), int):
            initializer = copy.copy(initializer)
            initializer.seed += len(self.weights)
        return self._add_kernel(shape, initializer, name)


def of_receivers(x: tf.Tensor, adjacency: Any) -> tf.Tensor:
    """The rows of `x`, which is [..., columns, width], that belong to the adjacency's rows."""
    rows = adjacency.shape[-2]
    if rows is not None and rows == x.shape[-2]:
        return x
    first_rows = x[..., : tf.shape(adjacency)[-2] if rows is None else rows, :]
    return graphs.with_a_row_for_each_node(first_rows, adjacency)


def _check_block_shapes(features: Shape, adjacency: Shape) -> None:
    if len(adjacency) >= 2:
        rows, senders = adjacency[-2], {features[-2], adjacency[-1]} - {None}
        if len(senders) <= 1 and all(rows is None or rows <= (each or 0) for each in senders):
            return
    raise ValueError(
        f"features have shape {features} and the adjacency {adjacency}, but {_NOT_A_BLOCK}"
    )


def _checked_block(features: Any, adjacency: Any) -> Any:
    """A context whose ops run only after checking that the features and the adjacency fit."""
    _check_block_shapes(tuple(features.shape), tuple(adjacency.shape))
    return graphs.after_size_check(features, adjacency, tf.less_equal, _NOT_A_BLOCK)
