"""Cutting a product's rows into parts of equal work."""

import operator
from typing import Any

import tensorflow as tf

from tf_csr_ops.python.functional import shapes
from tf_csr_ops.python.matrix.csr_matrix import (
    CSRMatrix,
    arrays_of,
    as_operand,
    check_sparse,
    is_sparse,
)
from tf_csr_ops.python.runtime import ops


def row_splits(a: Any, parts: int, b: Any = None) -> tf.Tensor:
    """The first row of each of `parts` blocks of the sparse matrix `a`, and the end, as int64.

    The blocks take about equal work to multiply by `b`. Only a sparse `b` changes where they lie.
    """
    a = as_single_matrix(a)
    if operator.index(parts) < 1:
        raise ValueError(f"parts must be a positive integer, not {parts!r}")
    rows = tf.size(a.row_pointers, tf.int64) - 1
    work_before = a.row_pointers + tf.range(rows + 1)
    if is_sparse(b):
        work_before += tf.concat([[0], tf.cumsum(_products(a, as_single_matrix(b, "b")))], 0)
    targets = work_before[-1] * tf.range(parts + 1, dtype=tf.int64) // parts
    return tf.searchsorted(work_before, targets, out_type=tf.int64)


def as_single_matrix(x: Any, name: str = "a") -> CSRMatrix:
    check_sparse(x, name)
    m: CSRMatrix = as_operand(x)
    if m.shape.rank != 2:
        raise ValueError(
            f"{name} must be one matrix, not of shape {m.shape}: give each replica its own batch"
        )
    return m


def _products(a: CSRMatrix, b: CSRMatrix) -> tf.Tensor:
    """For each row. The sums are exact, so all replicas agree on them."""
    shapes.of_product(a.shape, b.shape, False, False)
    ones = arrays_of(a).pattern.with_values(tf.ones_like(a.col_indices, tf.float64))
    sizes = tf.cast(b.row_pointers[1:] - b.row_pointers[:-1], tf.float64)
    products = tf.cast(ops.spmm(ones, sizes, transpose_a=False, vectors=True), tf.int64)
    return tf.reshape(products, [-1])
