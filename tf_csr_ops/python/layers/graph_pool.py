"""Coarsening a graph by a learned assignment of its nodes to clusters."""

from typing import Any

import keras
import tensorflow as tf

from tf_csr_ops.python.layers import graphs
from tf_csr_ops.python.layers.affine import times_kernel
from tf_csr_ops.python.layers.base import Shape, is_sparse_input, positive, serializable
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix
from tf_csr_ops.python.matrix.matmul import matmul
from tf_csr_ops.python.matrix.selection import as_selection, select


@serializable
class GraphPool(graphs.GraphLayer):
    """`[SᵀX, SᵀAS]`, called on `[X, A]`: the features and the adjacency.

    The assignment S is `softmax(X @ kernel + bias)`, of which each node keeps its `top_k` largest
    entries. They are not normalised again, so that even one has a gradient. Nodes that a Keras mask
    on the features leaves out join no cluster. SᵀX is dense, and SᵀAS is sparse if A is.

    Args:
        units: the number of clusters.
        top_k: to how many of them a node belongs.
        **options: those of keras.layers.Dense, for the scores that go into the softmax.
    """

    def __init__(self, units: int, top_k: int = 2, **options: Any) -> None:
        super().__init__(units, **options)
        self.top_k = positive("top_k", top_k)
        self.supports_masking = True

    def call(self, inputs: Any, mask: Any = None) -> list[Any]:
        features, adjacency = self._operands(inputs)
        with graphs.checked_graph(features, adjacency):
            assignment = self._assign(features, mask)
            pooled = matmul(self._as_operand(assignment), features, transpose_a=True)
            coarse = matmul(assignment, matmul(adjacency, assignment), transpose_a=True)
        return [pooled.to_dense() if isinstance(pooled, CSRMatrix) else pooled, coarse]

    def _assign(self, features: Any, mask: Any) -> CSRMatrix:
        scores = self._finish(times_kernel(features, self._as_operand(self.kernel)), self.bias)
        shares = graphs.without_padding(tf.nn.softmax(tf.cast(scores, self._sum_dtype)), mask)
        whole = CSRMatrix.from_dense(shares)
        return select(whole, as_selection(self.top_k, None, whole.dtype))

    def compute_output_shape(self, input_shape: Any) -> list[Shape]:
        features, adjacency = self._unpack(input_shape, "features", "adjacency")
        batch = graphs.batch_and_nodes(features, adjacency)[:-1]
        return [(*features[:-2], self.units, features[-1]), (*batch, self.units, self.units)]

    def compute_output_spec(self, inputs: Any, mask: Any = None) -> list[Any]:
        pooled, coarse = self.compute_output_shape([x.shape for x in inputs])
        return [
            keras.KerasTensor(pooled, self.compute_dtype),
            keras.KerasTensor(coarse, self._sum_dtype.name, sparse=is_sparse_input(inputs[1])),
        ]

    def compute_mask(self, inputs: Any, previous_mask: Any) -> None:
        return None

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "top_k": self.top_k}
