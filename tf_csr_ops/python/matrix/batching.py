"""How tf.data, tf.map_fn and tf.vectorized_map stack matrices and take batches apart."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_csr_ops.python.functional import shapes
from tf_csr_ops.python.functional.sparse import Sparse
from tf_csr_ops.python.runtime import tf_private

_Encoding = tuple[tf.Tensor, tf.RaggedTensor, tf.RaggedTensor]

# A matrix that the mapped function returns goes through this op.
tf_private.vectorize_by_loop("RaggedTensorToVariant")


class BatchEncoder(tf.experimental.ExtensionTypeBatchEncoder):  # type: ignore[misc]
    """Encodes a matrix as three tensors that TensorFlow knows how to stack and unstack.

    They are the two dimensions of each member, the columns as a ragged tensor with one ragged row
    for each tall row, and the values likewise. `wrap` makes a CSRMatrix of a decoded batch.
    """

    def __init__(self, wrap: Callable[[Sparse], Any]) -> None:
        self._wrap = wrap

    def batch(self, spec: Any, batch_size: int | None) -> Any:
        return type(spec)(tf.TensorShape([batch_size]).concatenate(spec.shape), spec.dtype)

    def unbatch(self, spec: Any) -> Any:
        if spec.shape.rank == 2:
            raise ValueError(f"a CSRMatrix of shape {spec.shape} has no batch axis to take apart")
        return type(spec)(spec.shape[1:], spec.dtype)

    def encoding_specs(self, spec: Any) -> tuple[tf.TypeSpec, ...]:
        rank = shapes.known_rank(spec.shape, "batching")
        return (
            tf.TensorSpec(spec.shape[:-2].concatenate([2]), tf.int64),
            *(tf.RaggedTensorSpec([None] * rank, dtype) for dtype in (tf.uint32, spec.dtype)),
        )

    def encode(self, spec: Any, value: Any, minimum_rank: int = 0) -> _Encoding:
        dims = tf.cast(value.dense_shape, tf.int64)
        splits = [
            tf.range(tf.reduce_prod(dims[:axis]) + 1) * dims[axis]
            for axis in range(1, shapes.known_rank(spec.shape, "batching") - 1)
        ]
        cols, values = (
            tf.RaggedTensor.from_nested_row_splits(
                entries, [*splits, value.row_pointers], validate=False
            )
            for entries in (value.col_indices, value.values)
        )
        sizes = tf.broadcast_to(dims[-2:], tf.concat([dims[:-2], [2]], 0))
        sizes.set_shape(spec.shape[:-2].concatenate([2]))
        return sizes, cols, values

    def decode(self, spec: Any, encoded_value: _Encoding) -> Any:
        sizes, cols, values = encoded_value
        size = _common_size(tf.reshape(sizes, [-1, 2]), spec.shape[-2:])
        dense_shape = tf.concat([tf.shape(sizes, tf.int32)[:-1], tf.cast(size, tf.int32)], 0)
        row_pointers = cols.nested_row_splits[-1]
        return self._wrap(
            Sparse(row_pointers, cols.flat_values, values.flat_values, dense_shape, spec.shape)
        )


def _common_size(sizes: tf.Tensor, static_size: tf.TensorShape) -> tf.Tensor:
    """The two dimensions that all members must share. An empty batch takes the static ones."""
    first = tf.concat([sizes, [[dim or 0 for dim in static_size]]], 0)[0]
    problem = "members of a batch must have one shape, but have"
    check = tf.Assert(tf.reduce_all(tf.equal(sizes, first)), [problem, sizes], summarize=64)
    with tf.control_dependencies([check]):
        return tf.identity(first)
