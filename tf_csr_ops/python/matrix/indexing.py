"""Checks and converts the key in `m[key]`."""

from typing import Any

import tensorflow as tf

from tf_csr_ops.python.functional import shapes, slicing
from tf_csr_ops.python.functional.sparse import Sparse
from tf_csr_ops.python.matrix import arguments, refusals


def take(m: Sparse, key: Any) -> Sparse:
    shapes.known_rank(m.shape, "indexing")
    _refuse_bools(key)
    if not isinstance(key, slice):
        return slicing.take_one(m, _as_number(key))
    if key.step is not None and tf.get_static_value(key.step) != 1:
        raise ValueError(f"a CSRMatrix can only be sliced with a step of 1, not {key.step}")
    start, stop = (None if bound is None else _as_number(bound) for bound in (key.start, key.stop))
    return slicing.take_slice(m, start, stop)


def _refuse_bools(key: Any) -> None:
    """A bool is ambiguous: Python takes True for 1, but NumPy and TensorFlow take it for a mask."""
    parts = (key.start, key.stop, key.step) if isinstance(key, slice) else (key,)
    if any(map(arguments.is_bool, parts)):
        raise TypeError(
            "a CSRMatrix takes integers as its index or slice bounds, not bools, so write m[1] "
            f"for m[True]. It cannot be indexed by a condition. {refusals.HOW_TO_COMPARE}"
        )


def _as_number(index: Any) -> slicing.Number:
    if isinstance(index, int):
        return index
    is_array = hasattr(index, "shape") and hasattr(index, "dtype")
    if not is_array or tf.TensorShape(index.shape).rank:
        raise TypeError(f"a CSRMatrix takes one integer or slice as its index, not {index!r}")
    tensor = arguments.as_indices(index, "indices")
    known = tf.get_static_value(tensor)
    return tensor if known is None else int(known)
