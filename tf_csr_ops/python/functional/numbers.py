"""Sizes and indices that stay Python's integers for as long as they are known.

That keeps static shapes exact, and spares an eager call an op for each step of arithmetic.
"""

import contextlib
import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

from tf_csr_ops.python.functional.sparse import Sparse
from tf_csr_ops.python.runtime import tf_private

# A Python int where the number is known while tracing, and an int64 scalar where it is not.
Number: TypeAlias = int | tf.Tensor

# As an index or a count, any larger integer means the same. It leaves int64 room for sums.
FAR_OUTSIDE = 2**62


def known(number: Number) -> int | None:
    return number if isinstance(number, int) else None


def are_known(numbers: Sequence[Number | None]) -> bool:
    return all(number is None or isinstance(number, int) for number in numbers)


def _within_int64(number: Number) -> Number:
    return min(max(number, -FAR_OUTSIDE), FAR_OUTSIDE) if isinstance(number, int) else number


def as_tensors(numbers: Sequence[Number]) -> list[tf.Tensor]:
    return [tf.convert_to_tensor(_within_int64(number), tf.int64) for number in numbers]


def minimum(*numbers: Number) -> Number:
    if are_known(numbers):
        return min(numbers)
    return functools.reduce(tf.minimum, as_tensors(numbers))


def maximum(*numbers: Number) -> Number:
    if are_known(numbers):
        return max(numbers)
    return functools.reduce(tf.maximum, as_tensors(numbers))


def clip(number: Number, low: Number, high: Number) -> Number:
    return minimum(maximum(number, low), high)


def as_vector(numbers: Sequence[Number | None], if_none: int = 0) -> tf.Tensor:
    """An int64 vector. If it is known, it stays on the host, where our ops read it."""
    elements = [if_none if number is None else _within_int64(number) for number in numbers]
    if are_known(elements):
        return tf_private.constant_on_host(np.array(elements, np.int64))
    # `as_tensors` would also clamp `if_none`, which may lie beyond FAR_OUTSIDE.
    return tf.stack([tf.convert_to_tensor(each, tf.int64) for each in elements])


def dimension(x: Sparse | tf.Tensor, axis: int) -> Number:
    """The size of a matrix or a tensor along one axis."""
    if x.shape.rank is not None and x.shape[axis] is not None:
        return x.shape[axis]
    dims = x.arrays().dense_shape if isinstance(x, Sparse) else tf.shape(x, tf.int64)
    return tf.cast(dims[axis], tf.int64)


def after_check_equal(one: Number, other: Number, problem: str) -> Any:
    """A context whose ops run only after checking two numbers, unless both are known already."""
    if are_known([one, other]):
        return contextlib.nullcontext()
    with tf.device("CPU"):
        pair = as_tensors([one, other])
        check = tf.raw_ops.Assert(condition=tf.equal(*pair), data=[problem, *pair])
    return tf.control_dependencies([check])
