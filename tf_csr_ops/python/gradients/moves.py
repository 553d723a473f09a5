"""Gradients of the ops that only move values, and of looking values up.

The gradient moves each value back to where it came from. To learn where that is, a rule runs the op
once more on the numbers 1, 2, 3 and so on. So no op has to record it for a gradient that may never
be wanted.
"""

from collections.abc import Callable

import tensorflow as tf

from tf_csr_ops.python.gradients.registry import Gradients, OpCall, of_matrix_op, of_tensor_op
from tf_csr_ops.python.runtime import moves, ops, tracing
from tf_csr_ops.python.runtime.arrays import Arrays, widened


def _sums_by_place(grad: tf.Tensor, places: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Adds each value at its place, to `count` zeros. A place of -1 is left out."""
    return tf.cast(tf.math.unsorted_segment_sum(widened(grad), places, count), grad.dtype)


def _moved_back(grad: Arrays, count: tf.Tensor, move: Callable[[tf.Tensor], Arrays]) -> tf.Tensor:
    """`move` runs the op on a vector of `count` other values."""
    numbers = tf.range(1, tf.cast(count + 1, tf.float64), dtype=tf.float64)
    return _sums_by_place(grad.values, tf.cast(move(numbers).values, tf.int64) - 1, count)


def _by_matrix(op: OpCall, grad: Arrays, move: Callable[[Arrays], Arrays]) -> Gradients:
    """For an op that moves the values of its matrix `m`."""
    pattern = op.pattern("m")
    count = tf.size(pattern.col_indices, tf.int64)
    return {"m_values": _moved_back(grad, count, lambda values: move(pattern.with_values(values)))}


@of_matrix_op("TfCsrIndex")
def _index(op: OpCall, grad: Arrays) -> Gradients:
    key = op.input("slices"), op.input("indices"), op.attr("single_axes"), op.attr("listed_axes")
    return _by_matrix(op, grad, lambda m: moves.index(m, *key))


@of_matrix_op("TfCsrPad")
def _pad(op: OpCall, grad: Arrays) -> Gradients:
    return _by_matrix(op, grad, lambda m: moves.pad(m, op.constant("shape"), op.constant("nnz")))


@of_matrix_op("TfCsrSampleNeighbors")
def _sample_neighbors(op: OpCall, grad: Arrays) -> Gradients:
    sampling = op.input("rows"), op.input("fanout"), op.input("seed")
    return _by_matrix(op, grad, lambda m: moves.sample_neighbors(m, *sampling)[0])


@of_matrix_op("TfCsrFromDiagonals")
def _from_diagonals(op: OpCall, grad: Arrays) -> Gradients:
    diagonals = op.input("diagonals")
    dims = tf.shape(diagonals, tf.int64)

    def move(values: tf.Tensor) -> Arrays:
        layout = op.constant("offsets"), op.constant("size")
        return moves.from_diagonals(tf.reshape(values, dims), *layout)

    return {"diagonals": tf.reshape(_moved_back(grad, tf.size(diagonals, tf.int64), move), dims)}


@of_matrix_op("TfCsrJoin")
def _join(op: OpCall, grad: Arrays) -> Gradients:
    members, axes = op.matrices("m"), op.attr("axes")
    counts = [m.values.shape.num_elements() for m in members]
    if None in counts:
        counts = tf.stack([tf.size(m.values, tf.int64) for m in members])

    def move(values: tf.Tensor) -> Arrays:
        parts = zip(members, tf.split(values, counts), strict=True)
        return moves.join([m.pattern.with_values(part) for m, part in parts], axes)

    keeps_order = axes in ([], [0])
    in_order = (
        grad.values if keeps_order else _moved_back(grad, tf.size(grad.values, tf.int64), move)
    )
    return {"m_values": tf.split(in_order, counts)}


@of_tensor_op("TfCsrFind")
def _find(op: OpCall, grad_places: None, grad_values: tf.Tensor) -> Gradients:
    count = tf.size(op.input("m_values"), tf.int64)
    return {"m_values": _sums_by_place(grad_values, op.output(0), count)}


@of_tensor_op("TfCsrDiagonal")
def _diagonal(op: OpCall, grad_diagonal: tf.Tensor) -> Gradients:
    pattern = op.pattern("m")
    size = tf.cast(pattern.dense_shape[-2:], tf.int64)
    offset = tf.clip_by_value(op.constant("offset"), -size[0], size[1])
    shape = tracing.static_shape(pattern.dense_shape)
    return {
        "m_values": ops.sample(moves.from_diagonals(grad_diagonal, offset, size, shape), pattern)
    }


tf.no_gradient("TfCsrCompactColumns")
