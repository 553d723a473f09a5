"""The GraphSAGE layer of Hamilton, Ying and Leskovec."""

from typing import Any

import tensorflow as tf

from tf_csr_ops.python.layers import blocks
from tf_csr_ops.python.layers.affine import times_kernel
from tf_csr_ops.python.layers.built_in import serializable
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix
from tf_csr_ops.python.matrix.matmul import REDUCTIONS, matmul

# With fewer units, the kernel costs less for each column of a block than a wide message does.
_FEW_UNITS = 16


@serializable
class GraphSAGE(blocks.BlockLayer):
    """`activation(reduce over neighbours(features) @ kernel + features @ self_kernel + bias)`.

    Call it on `[features, adjacency]`, of shapes [..., columns, width] and [..., rows, columns].
    Each may be sparse or dense. Node i's neighbours are the entries of row i, and an entry's value
    scales its message and gets a gradient. A node without neighbours gets zeros from them. In a
    dense adjacency, which is what `model.export` takes, a zero is no entry.

    The adjacency may be a sampled block with more columns than rows. Its first columns must then be
    the same nodes as its rows.

    Args:
        units: the width of the result.
        reduce: "mean", "sum", "max" or "min". Messages are reduced in at least float32. For
            the last two, sparse features are first made dense, since their zeros compete too.
        **options: those of `keras.layers.Dense`, which apply to both kernels, and `supports_jit`.
            Set that to True if the graph is sparse and keeps its size, to let Keras use XLA.

    Returns:
        When called, a dense tensor, [..., rows, units]. In a padded batch, the nodes that a Keras
        mask on the features leaves out get zeros.

    Raises:
        ValueError: if an option is invalid, or the adjacency's shape does not fit the features.

    Example:
        One node adds the larger of its two neighbours to itself:

        >>> layer = csr.layers.GraphSAGE(1, reduce="max", kernel_initializer="ones")
        >>> block = csr.CSRMatrix.from_dense([[0, 1, 1]])
        >>> print(layer([tf.constant([[10.0], [2.0], [4.0]]), block]).numpy())
        [[14.]]
    """

    def __init__(self, units: int, reduce: str = "mean", **options: Any) -> None:
        super().__init__(units, **options)
        if reduce not in REDUCTIONS:
            raise ValueError(f"reduce must be one of {REDUCTIONS}, not {reduce!r}")
        self.reduce = reduce

    def build(self, input_shape: Any) -> None:
        super().build(input_shape)
        self.self_kernel = self._add_further_kernel("self_kernel", self.kernel.shape)

    def _receive(self, features: Any, graph: CSRMatrix, training: bool) -> tf.Tensor:
        kernel, self_kernel = self._as_operand(self.kernel), self._as_operand(self.self_kernel)
        is_sparse = isinstance(features, CSRMatrix)
        # A sum of features could overflow float16 on its way into the kernel.
        may_overflow = self.reduce == "sum" and self.compute_dtype == "float16"
        kernel_first = is_sparse or may_overflow or self._is_kernel_first_quicker(graph)
        if self.reduce in ("sum", "mean") and kernel_first:
            from_neighbours = self._reduced(graph, times_kernel(features, kernel))
        else:
            dense = features.to_dense() if is_sparse else features
            from_neighbours = times_kernel(self._reduced(graph, dense), kernel)
        if is_sparse:
            from_self = blocks.of_receivers(times_kernel(features, self_kernel), graph)
        else:
            from_self = times_kernel(blocks.of_receivers(features, graph), self_kernel)
        return from_neighbours + from_self

    def _is_kernel_first_quicker(self, graph: CSRMatrix) -> bool:
        """A sum or a mean commutes with the kernel, so either may come first.

        On a whole graph it is best to pass messages at the smaller width. But a sampled block has
        several times as many columns as rows, and reducing first spares the kernel most of them.
        A graph whose size varies is taken for a block.
        """
        rows, columns = graph.shape[-2:]
        is_whole_graph = rows is not None and rows == columns
        return self.units <= self.kernel.shape[0] and (is_whole_graph or self.units < _FEW_UNITS)

    def _reduced(self, graph: CSRMatrix, x: tf.Tensor) -> tf.Tensor:
        reduced = matmul(graph, tf.cast(x, graph.dtype), reduce=self.reduce)
        return tf.cast(reduced, self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "reduce": self.reduce}
