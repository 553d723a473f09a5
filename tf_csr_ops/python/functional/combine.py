"""Matrices that are put together: from other matrices, from diagonals, or from one with padding."""

import functools
from collections.abc import Mapping, Sequence

import tensorflow as tf

from tf_csr_ops.python.functional import numbers, shapes
from tf_csr_ops.python.functional.numbers import Number
from tf_csr_ops.python.functional.sparse import Sparse
from tf_csr_ops.python.runtime import moves, tf_private


def join(members: Sequence[Sparse], axes: list[int]) -> Sparse:
    """Lays the members one after the other along all of `axes`, or along a new first axis."""
    shape = shapes.of_joined([m.shape for m in members], axes)
    joined = Sparse(*moves.join([m.arrays() for m in members], axes, shape), shape)
    if not _is_traced(joined):
        return joined
    counts = [m.col_indices.shape[0] for m in members]
    return _with_known_nnz(joined, None if None in counts else sum(counts))


def from_diagonals(
    diagonals: Mapping[int, tf.Tensor], rows: Number, cols: Number, dtype: tf.DType
) -> Sparse:
    """`diagonals` has the values for each offset, as [..., length]. Their batch axes broadcast."""
    size = tf.TensorShape([numbers.known(rows), numbers.known(cols)])
    offsets = sorted(diagonals)
    longest = numbers.minimum(rows, cols)
    if not size.is_fully_defined():
        # The op refuses a size past the limit, but only after a value has been repeated so often.
        longest *= tf.cast(numbers.maximum(rows, cols) <= shapes.MAX_DIMENSION, tf.int64)
    lengths = {k: numbers.minimum(longest, rows + k, cols - k) for k in offsets}
    parts = [_fitted(diagonals[k], k, lengths[k], size) for k in offsets]
    if any(part.shape.rank != 1 for part in parts):
        batch = functools.reduce(tf.add, (tf.zeros_like(part[..., :0]) for part in parts))
        parts = [_with_batch_of(batch, part) for part in parts]
    values = tf.concat(parts, -1) if parts else tf.zeros([0], dtype)
    shape = shapes.of_matrix(values.shape[:-1].concatenate(size))
    layout = numbers.as_vector(offsets), numbers.as_vector([rows, cols])
    result = Sparse(*moves.from_diagonals(values, *layout, shape), shape)
    return _with_known_nnz(result, values.shape.num_elements())


def _fitted(diagonal: tf.Tensor, offset: int, length: Number, size: tf.TensorShape) -> tf.Tensor:
    """As in SciPy, a single value is repeated, and a longer diagonal is cut."""
    diagonal = diagonal[None] if diagonal.shape.rank == 0 else diagonal
    given, needed = diagonal.shape[-1], numbers.known(length)
    if needed is not None and needed < 0:
        raise ValueError(f"offset {offset} is outside shape {size}")
    if None not in (given, needed):
        if given == needed:
            return diagonal
        if given < needed and given != 1:
            raise ValueError(
                f"diagonal {offset} of shape {size} has {needed} elements, but got {given} values"
            )
        if diagonal.shape.is_fully_defined():
            return tf.broadcast_to(diagonal[..., :needed], [*diagonal.shape[:-1], needed])
    length = numbers.maximum(length, 0)  # The op then names the offset.
    # One that is too short stays so, and the op refuses it. XLA's broadcast_to would repeat it.
    dims = tf.shape(diagonal, tf.int64)
    copies = tf.where(dims[-1:] == 1, numbers.as_vector([length]), tf.ones(1, tf.int64))
    fitted = tf.tile(diagonal[..., :length], tf.concat([tf.ones_like(dims[:-1]), copies], 0))
    fitted.set_shape(diagonal.shape[:-1].concatenate([None if given is None else needed]))
    return fitted


def _with_batch_of(batch: tf.Tensor, part: tf.Tensor) -> tf.Tensor:
    whole = tf.broadcast_to(part, tf.concat([tf.shape(batch)[:-1], tf.shape(part)[-1:]], 0))
    whole.set_shape(batch.shape[:-1].concatenate(part.shape[-1:]))
    return whole


def pad(m: Sparse, dims: tf.Tensor, shape: tf.TensorShape, nnz: Number | None) -> Sparse:
    """`dims` is the padded shape as an int64 vector, and `shape` what is known of it."""
    known_nnz = m.col_indices.shape[0] if nnz is None else numbers.known(nnz)
    shapes.check_padding(m.shape, m.col_indices.shape[0], shape, known_nnz)
    padded = moves.pad(m.arrays(), dims, numbers.as_vector([] if nnz is None else [nnz]), shape)
    return _with_known_nnz(Sparse(*padded, shape), known_nnz)


def _is_traced(m: Sparse) -> bool:
    return not isinstance(m.values, tf_private.EagerTensor)


def _with_known_nnz(m: Sparse, nnz: int | None) -> Sparse:
    if _is_traced(m):
        m.col_indices.set_shape([nnz])
        m.values.set_shape([nnz])
    return m
