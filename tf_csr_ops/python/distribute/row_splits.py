"""Cutting a product's rows into parts of equal work."""

import operator
from typing import Any

import tensorflow as tf

from tf_csr_ops.python.functional import shapes
from tf_csr_ops.python.functional.sparse import Operand, Sparse
from tf_csr_ops.python.matrix import refusals
from tf_csr_ops.python.matrix.operands import as_sparse, is_sparse
from tf_csr_ops.python.runtime import ops


def row_splits(a: Any, parts: int, b: Any = None) -> tf.Tensor:
    """Cuts the rows of a sparse matrix into blocks that take about equal work to multiply.

    Args:
        a: one sparse matrix.
        parts: the number of blocks.
        b: the matrix by which `a` will be multiplied. Only a sparse one changes the blocks.

    Returns:
        An int64 vector of length `parts + 1`: the first row of each block, and the number of rows.

    Raises:
        TypeError: if `a` is dense, or `parts` is not an integer.
        ValueError: if `a` or a sparse `b` is a batch, their shapes do not fit, or `parts` is not
            positive.

    Example:
        >>> a = csr.CSRMatrix.from_dense([[1, 1, 1], [1, 0, 0], [0, 1, 0]])
        >>> print(csr.distribute.row_splits(a, 2).numpy())
        [0 1 3]
    """
    a = as_single_matrix(a)
    if operator.index(parts) < 1:
        raise ValueError(f"parts must be a positive integer, not {parts!r}")
    return balanced_splits(a, parts, as_single_matrix(b, "b") if is_sparse(b) else None)


def balanced_splits(a: Sparse, parts: int, sparse_b: Sparse | None) -> tf.Tensor:
    """A row's work counts as 1, plus its entries, plus its terms in a product with `sparse_b`."""
    rows = tf.size(a.row_pointers, tf.int64) - 1
    work_before = a.row_pointers + tf.range(rows + 1)
    if sparse_b is not None:
        work_before += tf.concat([[0], tf.cumsum(_terms_by_row(a, sparse_b))], 0)
    targets = work_before[-1] * tf.range(parts + 1, dtype=tf.int64) // parts
    return tf.searchsorted(work_before, targets, out_type=tf.int64)


def as_single_matrix(x: Any, name: str = "a") -> Sparse:
    """Converts an argument that must be a sparse matrix, and not a batch."""
    return checked_single_matrix(as_sparse(x, name), name)


def checked_single_matrix(m: Operand, name: str) -> Sparse:
    if not isinstance(m, Sparse):
        refusals.refuse_dense(m, name)
    if m.shape.rank != 2:
        raise ValueError(
            f"{name} must be one matrix, not of shape {m.shape}: give each replica its own batch"
        )
    return m


def _terms_by_row(a: Sparse, b: Sparse) -> tf.Tensor:
    """The number of terms in each row of the product. It is exact, so all replicas agree on it."""
    shapes.of_product(a.shape, b.shape, False, False)
    ones = a.pattern().with_values(tf.ones_like(a.col_indices, tf.float64))
    row_sizes = tf.cast(b.row_pointers[1:] - b.row_pointers[:-1], tf.float64)
    terms = tf.cast(ops.spmm(ones, row_sizes, transpose_a=False, vectors=True), tf.int64)
    return tf.reshape(terms, [-1])
