"""Checks and converts the key in `m[key]`, and decides whether it selects or looks up."""

from typing import Any

import numpy as np
import tensorflow as tf

from tf_csr_ops.python.functional import indexing, numbers, shapes
from tf_csr_ops.python.functional.indexing import WHOLE, AxisKey, Listed
from tf_csr_ops.python.functional.numbers import Number
from tf_csr_ops.python.functional.sparse import Operand, Sparse
from tf_csr_ops.python.matrix import arguments, operands, refusals


def take(m: Sparse, key: Any) -> Operand:
    """A dense tensor if both rows and columns are indexed by integers, and otherwise a matrix."""
    given = _one_for_each_axis(m.shape, key)
    is_outer = _is_outer_product(given)
    if is_outer:
        given[-2:] = map(np.ravel, given[-2:])
    axes = [_as_axis_key(each, m, axis) for axis, each in enumerate(given)]
    *batch, rows, cols = axes
    if not (is_outer or isinstance(rows, slice) or isinstance(cols, slice)):
        return _look_up(m, batch, rows, cols)
    if not is_outer and sum(isinstance(each, Listed) for each in axes) > 1:
        _refuse_lists()
    if isinstance(cols, Listed) and cols.indices.shape.rank > 1:
        raise IndexError(f"a list of columns must be a vector, not of shape {cols.indices.shape}")
    return indexing.select(m, axes)


def _look_up(m: Sparse, batch: list[AxisKey], rows: AxisKey, cols: AxisKey) -> tf.Tensor:
    if not any(isinstance(each, slice) for each in batch):
        return indexing.look_up(m, [*batch, rows, cols])
    if any(isinstance(each, Listed) for each in batch):
        _refuse_lists()
    # Each selected member is looked up at the same positions, whose axes come last.
    m = indexing.select(m, [*batch, WHOLE, WHOLE])
    inner_rank = max(x.indices.shape.rank if isinstance(x, Listed) else 0 for x in (rows, cols))
    outer_rank = m.shape.rank - 2
    members = []
    for axis in range(outer_rank):
        along = tf.range(numbers.dimension(m, axis), dtype=tf.int64)
        members.append(Listed(along[(..., *[None] * (outer_rank - axis - 1 + inner_rank))]))
    return indexing.look_up(m, [*members, rows, cols])


def _is_outer_product(key: list[Any]) -> bool:
    """Whether the key ends as `np.ix_(rows, cols)` makes it, and has no other list.

    Tensors never count, or the kind of the result would depend on the size of a mini-batch.
    """
    *batch, rows, cols = key
    if not (isinstance(rows, np.ndarray) and isinstance(cols, np.ndarray)) or any(
        map(_is_list, batch)
    ):
        return False
    is_integer = rows.dtype.kind in "iu" and cols.dtype.kind in "iu"
    return is_integer and rows.shape[1:] == (1,) and cols.ndim > 0 and cols.shape[:-1] in ((), (1,))


def _is_list(key: Any) -> bool:
    if hasattr(key, "shape") and hasattr(key, "dtype"):
        return bool(tf.TensorShape(key.shape).rank)
    return isinstance(key, list | tuple | range)


def _refuse_lists() -> None:
    raise IndexError(
        "several lists of indices are paired, and must then give every axis or just the last two. "
        "To select along one axis after the other, index twice, as in m[i][:, j]."
    )


def _one_for_each_axis(shape: tf.TensorShape, key: Any) -> list[Any]:
    rank = shapes.known_rank(shape, "indexing")
    parts = list(key) if isinstance(key, tuple) else [key]
    ellipses = [place for place, part in enumerate(parts) if part is Ellipsis]
    if len(ellipses) > 1:
        raise IndexError("an index can have only one ellipsis")
    count = len(parts) - len(ellipses)
    if count > rank:
        raise IndexError(f"{count} indices are too many for shape {shape}")
    place = ellipses[0] if ellipses else count
    return [*parts[:place], *[WHOLE] * (rank - count), *parts[place + 1 :]]


def _as_axis_key(key: Any, m: Sparse, axis: int) -> AxisKey:
    if key is WHOLE:
        return key
    if isinstance(key, slice):
        start, stop, step = (
            None if part is None else _as_number(part) for part in (key.start, key.stop, key.step)
        )
        if isinstance(step, int) and step == 0:
            raise ValueError("the step of a slice must not be zero")
        return slice(start, stop, None if isinstance(step, int) and step == 1 else step)
    if operands.is_sparse(key):
        refusals.refuse_condition()
    if isinstance(key, range):
        key = np.arange(key.start, key.stop, key.step)
    if not _is_list(key):
        return _as_number(key)
    if arguments.is_bool(key):
        return Listed(_where_true(tf.convert_to_tensor(key), m, axis))
    return Listed(arguments.as_signed_indices(key, "indices"))


def _as_number(index: Any) -> Number:
    # A bool is ambiguous: Python takes True for 1, but NumPy and TensorFlow take it for a mask.
    if arguments.is_bool(index):
        refusals.refuse_condition()
    if not isinstance(index, int) and not hasattr(index, "dtype"):
        raise TypeError(
            f"a CSRMatrix is indexed by integers, slices and lists of integers, not {index!r}"
        )
    return arguments.as_number(index, "an index")


def _where_true(flags: tf.Tensor, m: Sparse, axis: int) -> tf.Tensor:
    if flags.shape.rank > 1:
        refusals.refuse_condition()
    count, size = numbers.dimension(flags, 0), numbers.dimension(m, axis)
    if isinstance(count, int) and isinstance(size, int) and count != size:
        raise IndexError(f"{count} bools do not fit axis {axis} of shape {m.shape}")
    with numbers.after_check_equal(count, size, f"the bools do not fit axis {axis}:"):
        flags = tf.reshape(flags, numbers.as_vector([size]))  # XLA drops the check, but not this.
    return tf.reshape(tf.where(flags), [-1])
