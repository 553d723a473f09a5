"""Selecting a part of a matrix along its axes, and looking up its elements."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import tensorflow as tf

from tf_csr_ops.python.functional import compiled_slices, numbers
from tf_csr_ops.python.functional.numbers import Number
from tf_csr_ops.python.functional.sparse import Sparse
from tf_csr_ops.python.runtime import moves, ops, tf_private


class Listed(NamedTuple):
    """Indices along one axis, as an int64 tensor of rank 1 or more."""

    indices: tf.Tensor


# What is taken along one axis. The bounds and the step of a slice are Numbers or None.
AxisKey: TypeAlias = Number | slice | Listed

WHOLE = slice(None)


def select(m: Sparse, key: Sequence[AxisKey]) -> Sparse:
    """`key` has an element for each axis, and is not Listed for more than one before the last.

    A single index drops a batch axis, but leaves a row or a column with size 1.
    """
    *outer, columns = key
    if isinstance(columns, Listed) and any(isinstance(each, Listed) for each in outer):
        # The op takes one list at a time. An error should still name the shape that the user knows.
        _check_known_indices(m, [*[WHOLE] * len(outer), columns])
        m = _select(m, [*outer, WHOLE])
        key = [*[WHOLE] * (m.shape.rank - 1), columns]
    return _select(m, key)


def look_up(m: Sparse, key: Sequence[Number | Listed]) -> tf.Tensor:
    """The elements at the positions that the indices of all axes give, once they are broadcast."""
    if all(isinstance(each, int) for each in key):
        by_axis = numbers.as_vector(key)
    else:
        parts = [each.indices if isinstance(each, Listed) else each for each in key]
        by_axis = tf.stack(_broadcast(numbers.as_tensors(parts)))
    with known_indices_checked(m, key):
        _, values = ops.find(m.arrays(), tf.reshape(by_axis, [len(key), -1]))
    return _shaped_like(values, by_axis, slice(1, None))


def find(m: Sparse, positions: tf.Tensor) -> tf.Tensor:
    """The place in `values` of each of the [..., rank] positions, or -1."""
    rank = positions.shape[-1] if positions.shape.rank != 0 else 0
    if rank is not None and (rank < 2 or m.shape.rank not in (None, rank)):
        raise ValueError(
            f"indices into shape {m.shape} must have shape [..., {m.shape.rank}], "
            f"not {positions.shape}"
        )
    by_axis = tf.transpose(tf.reshape(positions, [-1, numbers.dimension(positions, -1)]))
    try:
        places, _ = ops.find(m.arrays(), by_axis)
    except tf.errors.InvalidArgumentError:
        _check_known_indices(m, list(map(Listed, by_axis)))
        raise
    return _shaped_like(places, positions, slice(None, -1))


def _shaped_like(flat: tf.Tensor, x: tf.Tensor, axes: slice) -> tf.Tensor:
    """Gives `flat` the shape that `x` has along these axes."""
    if x.shape.is_fully_defined():
        return tf.reshape(flat, x.shape.as_list()[axes])
    return tf.ensure_shape(tf.reshape(flat, tf.shape(x)[axes]), x.shape[axes])


def _broadcast(parts: list[tf.Tensor]) -> list[tf.Tensor]:
    shapes = [part.shape for part in parts]
    if shapes[0].is_fully_defined() and shapes.count(shapes[0]) == len(shapes):
        return parts
    try:
        zeros = sum(map(tf.zeros_like, parts))
    except (ValueError, tf.errors.InvalidArgumentError):
        listed = " and ".join(map(str, shapes))
        raise IndexError(f"indices of shapes {listed} cannot be paired") from None
    return [part + zeros for part in parts]


def _select(m: Sparse, key: Sequence[AxisKey]) -> Sparse:
    if all(map(_is_whole, key)):
        return m
    listed = [axis for axis, each in enumerate(key) if isinstance(each, Listed)]
    single = [axis for axis, each in enumerate(key) if not isinstance(each, slice | Listed)]
    lists = [each.indices for each in key if isinstance(each, Listed)]
    # Without a list the op ignores its indices. The row pointers are on its device already.
    indices = lists[0] if lists else m.row_pointers
    is_flat = len(indices.shape) == 1
    with known_indices_checked(m, key):
        shape = _shape_of_selection(m.shape, key)
        if not tf.executing_eagerly() and _is_known_run(key) and tf_private.compiled_traces():
            return compiled_slices.take(m, key[0], shape)
        slices = numbers.as_vector(
            [n for each in key for n in _as_slice(each)], if_none=moves.OMITTED
        )
        flat = indices if is_flat else tf.reshape(indices, [-1])
        result = Sparse(*moves.index(m.arrays(), slices, flat, single, listed, shape), shape)
    if is_flat:
        return result
    return _split_axis(result, listed[0] - sum(axis < listed[0] for axis in single), indices)


def _is_whole(key: AxisKey) -> bool:
    return isinstance(key, slice) and key.start is key.stop is key.step is None


def _is_known_run(key: Sequence[AxisKey]) -> bool:
    """Whether it is `m[i]` or `m[i:j]`, with numbers that are known while tracing."""
    first, *others = key
    if isinstance(first, Listed) or (isinstance(first, slice) and first.step is not None):
        return False
    return numbers.are_known(_as_slice(first)) and all(map(_is_whole, others))


def _as_slice(key: AxisKey) -> tuple[Number | None, ...]:
    """The start, stop and step."""
    if isinstance(key, Listed):
        key = WHOLE
    return (key.start, key.stop, key.step) if isinstance(key, slice) else (key, None, None)


def _shape_of_selection(shape: tf.TensorShape, key: Sequence[AxisKey]) -> tf.TensorShape:
    dims = []
    for axis, (size, each) in enumerate(zip(shape.as_list(), key, strict=True)):
        if isinstance(each, Listed):
            dims.append(each.indices.shape.num_elements())
        elif isinstance(each, slice):
            is_known = size is not None and numbers.are_known(_as_slice(each))
            dims.append(len(range(size)[each]) if is_known else None)
        elif axis >= len(key) - 2:
            dims.append(1)
    return tf.TensorShape(dims)


def _split_axis(m: Sparse, axis: int, like: tf.Tensor) -> Sparse:
    """Replaces an axis before the last by the axes of `like`. The tall rows stay as they are."""
    dims = m.arrays().dense_shape
    dense_shape = tf.concat([dims[:axis], tf.shape(like, tf.int32), dims[axis + 1 :]], 0)
    shape = m.shape[:axis].concatenate(like.shape).concatenate(m.shape[axis + 1 :])
    return m._replace(dense_shape=dense_shape, shape=shape)


@contextlib.contextmanager
def known_indices_checked(m: Sparse, key: Sequence[AxisKey]) -> Iterator[None]:
    """Raises IndexError for an index outside its axis, if that is known before a graph runs.

    Eagerly it waits for the op to fail, so that a good call need not copy indices from a GPU.
    """
    if not tf.executing_eagerly():
        _check_known_indices(m, key)
    try:
        yield
    except tf.errors.InvalidArgumentError:
        _check_known_indices(m, key)
        raise


def _check_known_indices(m: Sparse, key: Sequence[AxisKey]) -> None:
    if m.shape.rank is None:
        return
    for axis, (size, each) in enumerate(zip(m.shape, key, strict=True)):
        known = tf.get_static_value(each.indices) if isinstance(each, Listed) else each
        if size is None or not isinstance(known, int | np.ndarray | np.integer):
            continue
        indices = np.ravel(known)
        if (outside := indices[(indices < -size) | (indices >= size)]).size:
            raise IndexError(
                f"index {outside[0]} is outside axis {axis} of shape {m.shape}"
            ) from None
