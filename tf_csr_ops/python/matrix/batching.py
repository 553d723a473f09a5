"""How tf.data, tf.map_fn and tf.vectorized_map stack matrices and take batches apart.

They work on an encoding of three tensors, which they stack and slice without calling back: the
sizes, the columns and the values. The last two are ragged tensors in the form of variants, with a
ragged row for each tall row. The sizes are a pair (rows, columns) for each member, or for each row
if a matrix was sliced into rows. Saved datasets hold this encoding, so it must not change.

The variants are made and read by raw ops. Keras decodes each batch eagerly, and there a
`tf.RaggedTensor` would take as long as a small training step.
"""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_csr_ops.python.functional import shapes
from tf_csr_ops.python.functional.sparse import Sparse
from tf_csr_ops.python.runtime import tf_private

_Encoding = tuple[tf.Tensor, tf.Tensor, tf.Tensor]
# No rank is fixed, since B stacked rows have one more axis than the same matrix encoded whole.
ENCODING_SPECS = tuple(tf.TensorSpec(None, dtype) for dtype in (tf.int64, tf.variant, tf.variant))

# A matrix that the mapped function returns goes through this op.
tf_private.vectorize_by_loop("RaggedTensorToVariant")


class BatchEncoder(tf.experimental.ExtensionTypeBatchEncoder):  # type: ignore[misc]
    """Encodes a matrix or a batch.

    `wrap` makes a CSRMatrix of a decoded one, and `row_spec` the spec of a row from its shape and
    dtype.
    """

    def __init__(self, wrap: Callable[[Sparse], Any], row_spec: Callable[..., Any]) -> None:
        self._wrap, self._row_spec = wrap, row_spec

    def batch(self, spec: Any, batch_size: int | None) -> Any:
        return type(spec)(tf.TensorShape([batch_size]).concatenate(spec.shape), spec.dtype)

    def unbatch(self, spec: Any) -> Any:
        if spec.shape.rank == 2:
            return self._row_spec([1, spec.shape[1]], spec.dtype)
        return type(spec)(spec.shape[1:], spec.dtype)

    def encoding_specs(self, spec: Any) -> tuple[tf.TypeSpec, ...]:
        shapes.known_rank(spec.shape, "batching")
        return ENCODING_SPECS

    def encode(self, spec: Any, value: Any, minimum_rank: int = 0) -> _Encoding:
        """A `minimum_rank` of 1 means that the first axis is about to be sliced."""
        rank = shapes.known_rank(spec.shape, "batching")
        dims = tf.cast(value.dense_shape, tf.int64)
        splits = [
            tf.range(tf.reduce_prod(dims[:axis]) + 1) * dims[axis] for axis in range(1, rank - 1)
        ]
        if rank > 2:
            sizes = tf.broadcast_to(dims[-2:], tf.concat([dims[:-2], [2]], 0))
            sizes.set_shape(spec.shape[:-2].concatenate([2]))
        elif minimum_rank:
            sizes = tf.broadcast_to(tf.stack([1, dims[1]]), tf.stack([dims[0], 2]))
            sizes.set_shape([spec.shape[0], 2])
        else:
            sizes = dims
        return sizes, *_to_variants(value, [*splits, value.row_pointers], minimum_rank > 0)

    def decode(self, spec: Any, encoded_value: _Encoding) -> Any:
        """Pads the members to the largest. A batch without any takes the static dimensions."""
        sizes, *variants = encoded_value
        splits, cols, values = from_variants(variants, spec.dtype, spec.shape.rank - 1)
        if spec.shape.rank == 2:
            row_pointers, dims = splits[0], _dims_of_matrix(sizes, splits[0], spec.shape)
        else:
            first_rows, heights = splits[-2][:-1], splits[-2][1:] - splits[-2][:-1]
            rows = _largest(heights, spec.shape[-2])
            row_pointers = _with_added_rows(splits[-1], first_rows, heights, rows)
            size = tf.cast([rows, _largest(sizes[..., 1], spec.shape[-1])], tf.int32)
            dims = tf.concat([tf.shape(sizes, tf.int32)[: spec.shape.rank - 2], size], 0)
        return self._wrap(Sparse(row_pointers, cols, values, dims, spec.shape))


class RowEncoder(tf.experimental.ExtensionTypeBatchEncoder):  # type: ignore[misc]
    """Encodes a matrix of one row as a slice of `BatchEncoder`'s encoding, so rows stack to rank 2.

    `wrap` makes a row of a decoded one, and `matrix_spec` the spec of a matrix from its shape and
    dtype.
    """

    def __init__(self, wrap: Callable[[Sparse], Any], matrix_spec: Callable[..., Any]) -> None:
        self._wrap, self._matrix_spec = wrap, matrix_spec

    def batch(self, spec: Any, batch_size: int | None) -> Any:
        return self._matrix_spec([batch_size, spec.shape[1]], spec.dtype)

    def unbatch(self, spec: Any) -> Any:
        raise ValueError(f"a single row, of shape {spec.shape}, cannot be taken apart any further")

    def encoding_specs(self, spec: Any) -> tuple[tf.TypeSpec, ...]:
        return ENCODING_SPECS

    def encode(self, spec: Any, value: Any, minimum_rank: int = 0) -> _Encoding:
        if minimum_rank:
            self.unbatch(spec)  # This raises.
        return tf.cast(value.dense_shape, tf.int64), *_to_variants(value, [], by_slices=False)

    def decode(self, spec: Any, encoded_value: _Encoding) -> Any:
        size, *variants = encoded_value
        _, cols, values = from_variants(variants, spec.dtype, ragged_rank=0)
        row_pointers = tf.stack([0, tf.size(cols, tf.int64)])
        return self._wrap(Sparse(row_pointers, cols, values, tf.cast(size, tf.int32), spec.shape))


def _to_variants(m: Any, splits: list[tf.Tensor], by_slices: bool) -> tuple[tf.Tensor, tf.Tensor]:
    cols, values = (
        tf.raw_ops.RaggedTensorToVariant(
            rt_nested_splits=splits, rt_dense_values=entries, batched_input=by_slices
        )
        for entries in (m.col_indices, m.values)
    )
    return cols, values


def from_variants(
    variants: Sequence[tf.Tensor], dtype: tf.DType, ragged_rank: int
) -> tuple[list[tf.Tensor], tf.Tensor, tf.Tensor]:
    """The splits of each ragged axis, the columns and the values."""
    is_eager = isinstance(variants[0], tf_private.EagerTensor) and tf.executing_eagerly()
    # Left to itself, TensorFlow sends a dataset's variants to a GPU, which takes 0.3 ms for each.
    with tf.device(variants[0].device) if is_eager else contextlib.nullcontext():
        (splits, cols), (_, values) = (
            tf.raw_ops.RaggedTensorFromVariant(
                encoded_ragged=x, input_ragged_rank=-1, output_ragged_rank=ragged_rank, Tvalues=t
            )
            for x, t in zip(variants, (tf.uint32, dtype), strict=True)
        )
    if not is_eager:
        for vector in *splits, cols, values:
            vector.set_shape([None])
    return splits, cols, values


def _dims_of_matrix(sizes: tf.Tensor, row_pointers: tf.Tensor, shape: tf.TensorShape) -> tf.Tensor:
    if isinstance(sizes, tf_private.EagerTensor):  # NumPy is faster than the ops below.
        columns = sizes.numpy()[..., 1].max(initial=shape[1] or 0)
        return tf_private.constant_on_host(np.array([len(row_pointers) - 1, columns], np.int32))
    columns = tf.cast(_largest(sizes[..., 1], shape[1]), tf.int32)
    return tf.stack([tf.size(row_pointers, tf.int32) - 1, columns])


def _with_added_rows(
    row_pointers: tf.Tensor, first_rows: tf.Tensor, heights: tf.Tensor, rows: tf.Tensor
) -> tf.Tensor:
    """Gives each member `rows` rows. An added row starts where its member ends, so it is empty."""
    places = first_rows[:, None] + tf.minimum(tf.range(rows), heights[:, None])
    return tf.concat([tf.gather(row_pointers, tf.reshape(places, [-1])), row_pointers[-1:]], 0)


def _largest(sizes: tf.Tensor, static_size: int | None) -> tf.Tensor:
    return tf.maximum(tf.reduce_max(sizes), static_size or 0)
