"""The ops that only move values: each of a result's values is one of the given ones, or zero.

As in `ops`, arguments are neither converted nor checked here. `static_shape` is the result's.
"""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_csr_ops.python.runtime import loader
from tf_csr_ops.python.runtime.arrays import UNKNOWN_SHAPE, Arrays
from tf_csr_ops.python.runtime.calls import matrix_op

_ops = loader.load()

# Stands for a bound or a step of a slice that is left out.
OMITTED = -(2**63)


def index(
    m: Arrays,
    slices: tf.Tensor,
    indices: tf.Tensor,
    single_axes: list[int],
    listed_axes: list[int],
    static_shape: tf.TensorShape = UNKNOWN_SHAPE,
) -> Arrays:
    """Selects along every axis. cc/core/api/indexing_ops.h explains the arguments."""
    attrs = {"single_axes": single_axes, "listed_axes": listed_axes}
    inputs = (*m, slices, indices)
    return matrix_op("TfCsrIndex", _ops.tf_csr_index, *inputs, static_shape=static_shape, **attrs)


def join(
    members: Sequence[Arrays], axes: list[int], static_shape: tf.TensorShape = UNKNOWN_SHAPE
) -> Arrays:
    """Lays the members one after the other along `axes`, or along a new first axis if none."""
    inputs = [tensor for field in zip(*members, strict=True) for tensor in field]
    return matrix_op(
        "TfCsrJoin", _join, *inputs, static_shape=static_shape, N=len(members), axes=axes
    )


def _join(*inputs: tf.Tensor, N: int, axes: list[int]) -> Any:
    """A tape records a flat list of inputs, but the op takes a list for each field."""
    return _ops.tf_csr_join(*(inputs[i : i + N] for i in range(0, len(inputs), N)), axes)


def from_diagonals(
    diagonals: tf.Tensor,
    offsets: tf.Tensor,
    size: tf.Tensor,
    static_shape: tf.TensorShape = UNKNOWN_SHAPE,
) -> Arrays:
    """The last axis of `diagonals` has their values one after the other, by ascending offset."""
    run = _ops.tf_csr_from_diagonals
    return matrix_op("TfCsrFromDiagonals", run, diagonals, offsets, size, static_shape=static_shape)


def pad(
    m: Arrays, shape: tf.Tensor, nnz: tf.Tensor, static_shape: tf.TensorShape = UNKNOWN_SHAPE
) -> Arrays:
    """`nnz` is a vector with the number of entries to pad to, or an empty one."""
    return matrix_op("TfCsrPad", _ops.tf_csr_pad, *m, shape, nnz, static_shape=static_shape)


def sample_neighbors(
    m: Arrays,
    rows: tf.Tensor,
    fanout: tf.Tensor,
    seed: tf.Tensor,
    static_shape: tf.TensorShape = UNKNOWN_SHAPE,
) -> tuple[Arrays, tf.Tensor]:
    """The sampled block, and the node of each of its columns."""
    columns = None

    def run(*inputs: tf.Tensor) -> Any:
        nonlocal columns
        *block, columns = _ops.tf_csr_sample_neighbors(*inputs)
        return block

    block = matrix_op(
        "TfCsrSampleNeighbors", run, *m, rows, fanout, seed, static_shape=static_shape
    )
    return block, columns
