"""The graph convolution of Kipf and Welling."""

from typing import Any

import tensorflow as tf

from tf_csr_ops.python.layers import graphs
from tf_csr_ops.python.layers.affine import times_kernel
from tf_csr_ops.python.layers.base import Shape, positive, serializable
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix
from tf_csr_ops.python.matrix.matmul import matmul, matvec

_NORMALIZATIONS = ("symmetric", "row", None)


@serializable
class GraphConv(graphs.GraphLayer):
    """`activation(Â^hops @ features @ kernel + bias)`, called on `[features, adjacency]`.

    `adjacency[..., i, j]` is the weight of node j's message to node i. Â is the adjacency plus the
    identity, normalised by its row sums. It is never formed, and the edge weights get gradients.
    In a padded batch, nodes that a Keras mask on the features leaves out get zeros.

    Args:
        units: the width of the result.
        hops: how often messages are passed.
        normalization: "symmetric" for D^-½ A D^-½, "row" for D⁻¹ A, or None. Rows that sum to
            zero send and get nothing, or for "row" get nothing.
        self_loops: whether to add the identity.
        **options: those of keras.layers.Dense.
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
            # Messages are passed at the smaller width.
            if isinstance(features, CSRMatrix) or self.units <= kernel.shape[0]:
                product = self._propagate(adjacency, times_kernel(features, kernel))
            else:
                product = times_kernel(self._propagate(adjacency, features), kernel)
        return graphs.without_padding(self._finish(product, self.bias), mask)

    def _propagate(self, adjacency: Any, x: tf.Tensor) -> tf.Tensor:
        x = tf.cast(x, adjacency.dtype)
        scale = self._scale(adjacency) if self.normalization else None
        for _ in range(self.hops):
            sent = scale * x if self.normalization == "symmetric" else x
            x = matmul(adjacency, sent)
            x = x + sent if self.self_loops else x
            x = scale * x if self.normalization else x
        return tf.cast(x, self.compute_dtype)

    def _scale(self, adjacency: Any) -> tf.Tensor:
        ones = tf.ones(tf.shape(adjacency)[-1:], adjacency.dtype)
        degrees = matvec(adjacency, ones)[..., None] + float(self.self_loops)
        is_zero = tf.cast(degrees == 0, degrees.dtype)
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
