"""Joins graphs by way of ragged variants, whose contents `Dataset.batch` lays end to end.

An op for each graph soon costs as much as training on it. So a graph is only repackaged, and all
checks and arithmetic happen once for a whole batch.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from tf_csr_ops.python.functional.sparse import Sparse
from tf_csr_ops.python.matrix import arguments, batching
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix, wrap
from tf_csr_ops.python.matrix.operands import as_sparse


class EncodedMatrix(NamedTuple):
    """A matrix as tf.data holds it. After `Dataset.batch`, each part has an axis for the graphs."""

    sizes: tf.Tensor
    columns: tf.Tensor
    values: tf.Tensor


class EncodedTensor(NamedTuple):
    """The same for dense features."""

    shape: tf.Tensor
    rows: tf.Tensor


Inputs = tuple[CSRMatrix | tf.Tensor, CSRMatrix, CSRMatrix]  # Features, adjacency and membership.

_NOT_SQUARE = "an adjacency must be square, but has shape {}"
_WRONG_ROWS = "features must have a row for each node, but have shape {} and the adjacency {}"
_WRONG_WIDTH = "the features of all graphs must have one width, but have shapes {} and {}"


def _is_sparse(spec: Any) -> bool:
    return issubclass(spec.value_type, CSRMatrix | tf.SparseTensor)


def check_specs(features: Any, adjacency: Any) -> None:
    if not _is_sparse(adjacency):
        raise TypeError(f"the adjacency must be sparse, not {adjacency.value_type.__name__}")
    if not (_is_sparse(features) or isinstance(features, tf.TensorSpec)):
        raise TypeError(f"features must be a tensor or sparse, not {features.value_type.__name__}")
    if adjacency.shape.rank != 2:
        raise ValueError(f"an adjacency must have rank 2, not shape {adjacency.shape}")
    if not features.shape.rank or (_is_sparse(features) and features.shape.rank != 2):
        raise ValueError(
            "features must be [nodes, ...] with a known rank, which is 2 if they are sparse, but "
            f"have shape {features.shape}"
        )
    if len(set(adjacency.shape) - {None}) > 1:
        raise ValueError(_NOT_SQUARE.format(adjacency.shape))
    if len({features.shape[0], *adjacency.shape} - {None}) > 1:
        raise ValueError(_WRONG_ROWS.format(features.shape, adjacency.shape))


def encode(x: Any) -> EncodedMatrix | EncodedTensor:
    if isinstance(x, EncodedMatrix):
        return x
    if isinstance(x, tf.Tensor):
        rows = tf.raw_ops.RaggedTensorToVariant(
            rt_nested_splits=[], rt_dense_values=x, batched_input=False
        )
        return EncodedTensor(tf.shape(x, tf.int64), rows)
    m = wrap(as_sparse(x, "a matrix"))
    return EncodedMatrix(*CSRMatrix.__batch_encoder__.encode(tf.type_spec_from_value(m), m))


def join(encoded: tuple[Any, EncodedMatrix], specs: tuple[Any, Any]) -> Inputs:
    """Both arguments are pairs of features and adjacency. The specs are those of one graph."""
    first_nodes, row_pointers, columns, values, shapes = _decode(encoded[1], specs[1])
    features = _checked_features(encoded[0], specs[0], shapes)
    # Each graph's columns move to the right by the number of nodes before it.
    entry_ends = tf.gather(row_pointers, first_nodes[1:])
    graph_of_entry = tf.searchsorted(entry_ends, tf.range(row_pointers[-1]), side="right")
    columns = tf.cast(columns, tf.int64) + tf.gather(first_nodes, graph_of_entry)
    nodes = first_nodes[-1]
    adjacency = unchecked_matrix(row_pointers, columns, values, nodes)
    ones = tf.ones([nodes], values.dtype)
    return features, adjacency, unchecked_matrix(first_nodes, tf.range(nodes), ones, nodes)


def _decode(encoded: EncodedMatrix, spec: Any) -> tuple[tf.Tensor, ...]:
    """Each matrix's first row, the arrays of all of them as one tall matrix, and their shapes."""
    dtype = spec.dtype if spec.dtype in arguments.VALUE_DTYPES else tf.float32
    (first_rows, row_pointers), columns, values = batching.from_variants(encoded[1:], dtype, 2)
    heights = first_rows[1:] - first_rows[:-1]
    widths = tf.reduce_max(tf.reshape(encoded.sizes[..., 1], [tf.size(heights), -1]), 1)
    return first_rows, row_pointers, columns, values, tf.stack([heights, widths], 1)


def _checked_features(encoded: Any, spec: Any, adjacency_shapes: tf.Tensor) -> Any:
    """The joined features. They exist only once all shapes have been found to fit."""
    if isinstance(encoded, EncodedMatrix):
        _, row_pointers, columns, values, shapes = _decode(encoded, spec)
        with tf.control_dependencies(_shape_checks(shapes, adjacency_shapes)):
            width = spec.shape[1] or shapes[0, 1]
            return unchecked_matrix(row_pointers, columns, tf.identity(values), width)
    with tf.control_dependencies(_shape_checks(encoded.shape, adjacency_shapes)):
        _, features = tf.raw_ops.RaggedTensorFromVariant(
            encoded_ragged=encoded.rows,
            input_ragged_rank=0,
            output_ragged_rank=1,
            Tvalues=spec.dtype,
        )
    features.set_shape([None, *spec.shape[1:]])
    return features


def unchecked_matrix(
    row_pointers: tf.Tensor, columns: tf.Tensor, values: tf.Tensor, width: tf.Tensor | int
) -> CSRMatrix:
    """The caller ensures that each row's columns ascend, and are less than `width`."""
    dims = tf.stack([tf.size(row_pointers, tf.int32) - 1, tf.cast(width, tf.int32)])
    shape = tf.TensorShape([None, width if isinstance(width, int) else None])
    return wrap(Sparse(row_pointers, tf.cast(columns, tf.uint32), values, dims, shape))


def _shape_checks(features: tf.Tensor, adjacency: tf.Tensor) -> list[tf.Operation]:
    """Each argument has a shape for each graph."""
    first = tf.broadcast_to(features[:1], tf.shape(features))
    other_width = tf.reduce_any(features[:, 1:] != first[:, 1:], 1)
    is_square = adjacency[:, 0] == adjacency[:, 1]
    return [
        _refuse(~is_square, _NOT_SQUARE, adjacency),
        _refuse(is_square & (features[:, 0] != adjacency[:, 0]), _WRONG_ROWS, features, adjacency),
        _refuse(other_width, _WRONG_WIDTH, first, features),
    ]


def _refuse(is_wrong: tf.Tensor, problem: str, *shapes: tf.Tensor) -> tf.Operation:
    """Fails with the shapes of the first graph that is wrong, if there is one."""
    graph = tf.argmax(is_wrong)
    message = tf.strings.format(
        problem + " (graph {} of its batch)", [*(each[graph] for each in shapes), graph]
    )
    return tf.raw_ops.Assert(condition=~is_wrong[graph], data=[message])
