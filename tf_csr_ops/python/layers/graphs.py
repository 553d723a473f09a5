"""What the graph layers share."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_csr_ops.python.functional import shapes
from tf_csr_ops.python.layers.affine import AffineLayer
from tf_csr_ops.python.layers.built_in import Shape

FIT_ADVICE = (
    "If `fit` has cut one graph into batches of rows, give it "
    "tf.data.Dataset.from_tensors(((features, adjacency), labels)) instead of arrays; under a "
    "strategy, use distribute_datasets_from_function."
)
_NOT_A_GRAPH = (
    f"the adjacency must be square, with a row for each row of the features. {FIT_ADVICE}"
)


class GraphLayer(AffineLayer):
    """A layer that is called on `[features, adjacency]`, and has a kernel for the features."""

    def build(self, input_shape: Any) -> None:
        features, _ = self._unpack(input_shape, "features", "adjacency")
        self.kernel = self._add_kernel((self._width_of(features, "features"), self.units))
        self.bias = self._add_bias((self.units,))

    def _operands(self, inputs: Any) -> tuple[Any, Any]:
        features, adjacency = self._unpack(inputs, "features", "adjacency")
        # Sums of edge weights, at a hub or between clusters, could overflow 16 bits.
        operands = self._as_operand(features), self._as_operand(adjacency, self._sum_dtype)
        for name, operand in zip(("features", "adjacency"), operands, strict=True):
            shapes.known_rank(operand.shape, f"for its {name}, {type(self).__name__}")
        return operands


def _check_graph_shapes(features: Shape, adjacency: Shape) -> None:
    if len(adjacency) < 2 or len({features[-2], *adjacency[-2:]} - {None}) > 1:
        raise ValueError(
            f"features have shape {features} and the adjacency {adjacency}, but {_NOT_A_GRAPH}"
        )


def checked_graph(features: Any, adjacency: Any) -> Any:
    """A context whose ops run only after checking that the features and the adjacency fit."""
    _check_graph_shapes(tuple(features.shape), tuple(adjacency.shape))
    return after_size_check(features, adjacency, tf.equal, _NOT_A_GRAPH)


def after_size_check(
    features: Any, adjacency: Any, compare_rows: Callable[..., tf.Tensor], message: str
) -> Any:
    """A context whose ops run only after checking sizes that were unknown while tracing.

    The adjacency needs a column for each node, and `compare_rows(its rows, the nodes)` must hold.
    """
    if None not in (features.shape[-2], *adjacency.shape[-2:]):
        return tf.control_dependencies([])
    nodes, sizes = tf.shape(features)[-2], tf.shape(adjacency)[-2:]
    problem = [message, "Rows of the features, and the adjacency's shape:", nodes, sizes]
    with tf.device("CPU"):  # TensorFlow keeps shapes on the host.
        fits = compare_rows(sizes[0], nodes) & tf.equal(sizes[1], nodes)
        check = tf.raw_ops.Assert(condition=fits, data=problem)
    return tf.control_dependencies([check])


def with_a_row_for_each_node(x: tf.Tensor, adjacency: Any) -> tf.Tensor:
    """Returns `x`, but fails unless it has as many rows as the adjacency.

    XLA drops the assertion of `after_size_check`, and a single row would then broadcast.
    """
    if None not in (x.shape[-2], adjacency.shape[-2]):
        return x
    dims = tf.shape(x)
    same = tf.reshape(x, tf.concat([dims[:-2], tf.shape(adjacency)[-2:-1], dims[-1:]], 0))
    same.set_shape(x.shape)
    return same


def without_padding(x: tf.Tensor, mask: Any) -> tf.Tensor:
    """Zeros the rows that the Keras mask of the features leaves out."""
    if mask is None or mask[0] is None:
        return x
    return x * tf.cast(mask[0], x.dtype)[..., None]


def batch_and_nodes(features: Shape, adjacency: Shape) -> Shape:
    """The static shape of `adjacency @ features`, without its last axis."""
    _check_graph_shapes(features, adjacency)
    product = shapes.of_product(tf.TensorShape(adjacency), tf.TensorShape(features), False, False)
    return tuple(product[:-1])
