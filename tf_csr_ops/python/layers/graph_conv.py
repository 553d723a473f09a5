"""The graph convolution of Kipf and Welling."""

import contextlib
from typing import Any

import tensorflow as tf

from tf_csr_ops.python.layers import blocks, graphs
from tf_csr_ops.python.layers.affine import times_kernel
from tf_csr_ops.python.layers.built_in import Shape, positive, serializable
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix
from tf_csr_ops.python.matrix.matmul import matmul, matvec

_NORMALIZATIONS = ("symmetric", "row", None)


@serializable
class GraphConv(blocks.BlockLayer):
    """A graph convolution: `activation(Â^hops @ features @ kernel + bias)`.

    Call it on `[features, adjacency]`, of shapes [..., nodes, width] and [..., nodes, nodes]. Each
    may be sparse or dense. `adjacency[..., i, j]` is the weight of node j's message to node i, and
    gets a gradient. Â is the adjacency plus the identity, normalised by its row sums D. It is never
    formed, and messages are summed in at least float32.

    With one hop, and "row" or no normalization, the adjacency may be a sampled block, [..., rows,
    nodes], whose first columns are the same nodes as its rows. The result then has its rows.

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
        ValueError: if an option is invalid, or the adjacency's shape does not fit the features or
            the options.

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

    @property
    def _why_no_block(self) -> str | None:
        """The error for a sampled block, if an option has no meaning on one."""
        if self.normalization == "symmetric":
            return (
                'normalization="symmetric" needs a square adjacency, since a sampled block lacks '
                'the degrees of the nodes that only send. Use "row" or None.'
            )
        if self.hops > 1:
            return (
                f"hops={self.hops} needs a square adjacency, since a sampled block holds only one "
                "hop. Use a layer and a block for each hop."
            )
        return None

    def _as_graph(self, adjacency: Any) -> Any:
        return adjacency  # The zeros of a dense adjacency are weights too, and get a gradient.

    def _receive(self, features: Any, graph: Any, training: bool) -> Any:
        kernel = self._as_operand(self.kernel)
        with self._checked_square(features, graph):
            # The two products commute, so pass messages at whichever width is smaller.
            if isinstance(features, CSRMatrix) or self.units <= kernel.shape[0]:
                return self._propagate(graph, times_kernel(features, kernel))
            return times_kernel(self._propagate(graph, features), kernel)

    def _checked_square(self, features: Any, adjacency: Any) -> Any:
        """A context whose ops run only after checking for a block that the options rule out."""
        self._check_square_shapes(tuple(features.shape), tuple(adjacency.shape))
        if self._why_no_block is None:
            return contextlib.nullcontext()
        return graphs.after_size_check(features, adjacency, tf.equal, self._why_no_block)

    def _check_square_shapes(self, features: Shape, adjacency: Shape) -> None:
        if self._why_no_block and len({features[-2], *adjacency[-2:]} - {None}) > 1:
            raise ValueError(
                f"features have shape {features} and the adjacency {adjacency}, but "
                f"{self._why_no_block}"
            )

    def _propagate(self, adjacency: Any, x: tf.Tensor) -> tf.Tensor:
        x = tf.cast(x, adjacency.dtype)
        is_square = self._why_no_block is not None
        x = graphs.with_a_row_for_each_node(x, adjacency) if is_square else x
        scale = self._scale(adjacency, x) if self.normalization else None
        for _ in range(self.hops):
            sent = scale * x if self.normalization == "symmetric" else x
            x = matmul(adjacency, sent)
            if self.self_loops:
                x += sent if is_square else blocks.of_receivers(sent, adjacency)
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
        shape = super().compute_output_shape(input_shape)
        self._check_square_shapes(*input_shape)
        return shape

    def get_config(self) -> dict[str, Any]:
        options = {
            "hops": self.hops,
            "normalization": self.normalization,
            "self_loops": self.self_loops,
        }
        return {**super().get_config(), **options}
