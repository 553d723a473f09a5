"""The graph convolution of Kipf and Welling."""

from typing import Any

import tensorflow as tf

from tf_csr_ops.python.layers import graphs
from tf_csr_ops.python.layers.affine import times_kernel
from tf_csr_ops.python.layers.built_in import Shape, positive, serializable
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix
from tf_csr_ops.python.matrix.matmul import matmul, matvec

_NORMALIZATIONS = ("symmetric", "row", None)


@serializable
class GraphConv(graphs.GraphLayer):
    """A graph convolution: `activation(Â^hops @ features @ kernel + bias)`.

    Call it on `[features, adjacency]`, of shapes [..., nodes, width] and [..., nodes, nodes]. Each
    may be sparse or dense. `adjacency[..., i, j]` is the weight of node j's message to node i, and
    gets a gradient. Â is the adjacency plus the identity, normalised by its row sums D. It is never
    formed, and messages are summed in at least float32.

    Args:
        units: the width of the result.
        hops: how often messages are passed.
        normalization: "symmetric" for D^-½ A D^-½, "row" for D⁻¹ A, or None. A node whose row sums
            to zero gets nothing. With "symmetric" it also sends nothing, and a negative sum gives
            NaN.
        self_loops: whether to add the identity.
        **options: those of `keras.layers.Dense`, and `supports_jit`. Set that to True if the graph
            keeps its size, to let Keras compile the model with XLA.

    Returns:
        When called, a dense tensor, [..., nodes, units]. In a padded batch, the nodes that a Keras
        mask on the features leaves out get zeros.

    Raises:
        ValueError: if an option is invalid, or the adjacency's shape does not fit the features.

    Example:
        Each of two linked nodes gets the mean of both:

        >>> layer = csr.layers.GraphConv(1, normalization="row", kernel_initializer="ones")
        >>> adjacency = csr.CSRMatrix.from_dense([[0, 1], [1, 0]])
        >>> print(layer([tf.constant([[2.0], [4.0]]), adjacency]).numpy())
        [[3.]
         [3.]]
    """

    def __init__(
        self,
        units: int,
        hops: int = 1,
        *,
        normalization: str | None = "symmetric",
        self_loops: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(units, **options)
        if normalization not in _NORMALIZATIONS:
            raise ValueError(
                f"normalization must be one of {_NORMALIZATIONS}, not {normalization!r}"
            )
        self.hops = positive("hops", hops)
        self.normalization = normalization
        self.self_loops = self_loops
        self.supports_masking = True

    def call(self, inputs: Any, mask: Any = None) -> tf.Tensor:
        features, adjacency = self._operands(inputs)
        kernel = self._as_operand(self.kernel)
        with graphs.checked_graph(features, adjacency):
            # The two products commute, so pass messages at whichever width is smaller.
            if isinstance(features, CSRMatrix) or self.units <= kernel.shape[0]:
                product = self._propagate(adjacency, times_kernel(features, kernel))
            else:
                product = times_kernel(self._propagate(adjacency, features), kernel)
        return graphs.without_padding(self._finish(product, self.bias), mask)

    def _propagate(self, adjacency: Any, x: tf.Tensor) -> tf.Tensor:
        x = graphs.with_a_row_for_each_node(tf.cast(x, adjacency.dtype), adjacency)
        scale = self._scale(adjacency, x) if self.normalization else None
        for _ in range(self.hops):
            sent = scale * x if self.normalization == "symmetric" else x
            x = matmul(adjacency, sent)
            x = x + sent if self.self_loops else x
            x = scale * x if self.normalization else x
        return tf.cast(x, self.compute_dtype)

    def _scale(self, adjacency: Any, x: tf.Tensor) -> tf.Tensor:
        """The diagonal of D^-½ or D⁻¹ as a column, with zero for a row that sums to zero."""
        ones = tf.ones(tf.shape(x)[-2:-1], adjacency.dtype)
        degrees = matvec(adjacency, ones)[..., None] + float(self.self_loops)
        is_zero = tf.cast(tf.equal(degrees, 0), degrees.dtype)
        invert = tf.math.rsqrt if self.normalization == "symmetric" else tf.math.reciprocal
        return invert(degrees + is_zero) * (1 - is_zero)

    def compute_output_shape(self, input_shape: Any) -> Shape:
        features, adjacency = self._unpack(input_shape, "features", "adjacency")
        return (*graphs.batch_and_nodes(features, adjacency), self.units)

    def compute_mask(self, inputs: Any, previous_mask: Any) -> Any:
        return previous_mask and previous_mask[0]

    def get_config(self) -> dict[str, Any]:
        options = {
            "hops": self.hops,
            "normalization": self.normalization,
            "self_loops": self.self_loops,
        }
        return {**super().get_config(), **options}
