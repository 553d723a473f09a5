"""Coarsening a graph by a learned assignment of its nodes to clusters."""

from typing import Any

import keras
import tensorflow as tf

from tf_csr_ops.python.functional import formats, structure
from tf_csr_ops.python.layers import graphs
from tf_csr_ops.python.layers.affine import times_kernel
from tf_csr_ops.python.layers.built_in import Shape, is_sparse_input, positive, serializable
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix, wrap
from tf_csr_ops.python.matrix.matmul import matmul
from tf_csr_ops.python.matrix.selection import as_selection


@serializable
class GraphPool(graphs.GraphLayer):
    """Coarsens a graph by a learned assignment of its nodes to clusters.

    Call it on `[X, A]`: the features, [..., nodes, width], and the adjacency, [..., nodes, nodes].
    Each may be sparse or dense. The assignment S is `softmax(X @ kernel + bias)`, of which each
    node keeps its `top_k` largest shares. They are not normalised again, so that even a single one
    has a gradient. Nodes that a Keras mask on the features leaves out join no cluster.

    Args:
        units: the number of clusters.
        top_k: the number of clusters to which each node belongs.
        **options: those of `keras.layers.Dense`, for the scores that go into the softmax.

    Returns:
        When called, the list `[SᵀX, SᵀAS]`. The clusters' features SᵀX are dense. Their adjacency
        SᵀAS is sparse if A is, and is at least float32.

    Raises:
        ValueError: if an option is invalid, or the adjacency's shape does not fit the features.

    Example:
        >>> features, adjacency = csr.layers.GraphPool(2)([tf.ones([5, 3]), csr.eye(5)])
        >>> print(features.shape, adjacency)
        (2, 3) <CSRMatrix shape=(2, 2) dtype=float32 nnz=4>
    """

    def __init__(self, units: int, top_k: int = 2, **options: Any) -> None:
        super().__init__(units, **options)
        if self.supports_jit:
            raise ValueError(
                "GraphPool cannot have supports_jit=True: its sizes depend on the data, so XLA "
                "cannot compile it"
            )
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
        selection = as_selection(self.top_k, None, shares.dtype)
        return wrap(structure.select(formats.from_dense(shares), selection))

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
