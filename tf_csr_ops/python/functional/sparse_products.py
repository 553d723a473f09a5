"""The products of two sparse matrices. Operands have one dtype."""

import contextlib

import tensorflow as tf

from tf_csr_ops.python.functional import shapes
from tf_csr_ops.python.functional.masks import fit_mask
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix, arrays_of, assemble
from tf_csr_ops.python.runtime import ops


def whole(
    a: CSRMatrix, b: CSRMatrix, transpose_a: bool, transpose_b: bool, algorithm: str
) -> CSRMatrix:
    if algorithm != "auto" and a.dtype.size == 2:  # The vendors would not sum in float32.
        wide = a.astype(tf.float32), b.astype(tf.float32)
        return whole(*wide, transpose_a, transpose_b, algorithm).astype(a.dtype)
    shape = shapes.of_product(a.shape, b.shape, transpose_a, transpose_b)
    with tf.device("CPU") if algorithm == "eigen" else contextlib.nullcontext():
        arrays = ops.matmul(arrays_of(a), arrays_of(b), transpose_a, transpose_b, algorithm)
    return assemble(arrays, shape)


def selected(
    a: CSRMatrix, b: CSRMatrix, transpose_a: bool, transpose_b: bool, selection: ops.Selection
) -> CSRMatrix:
    shape = shapes.of_product(a.shape, b.shape, transpose_a, transpose_b)
    arrays = ops.selected_matmul(arrays_of(a), arrays_of(b), transpose_a, transpose_b, selection)
    return assemble(arrays, shape)


def masked(
    a: CSRMatrix, b: CSRMatrix, mask: CSRMatrix, transpose_a: bool, transpose_b: bool
) -> CSRMatrix:
    pattern, shape = fit_mask(mask, a, b, transpose_a, transpose_b)
    values = ops.masked_matmul(arrays_of(a), arrays_of(b), pattern, transpose_a, transpose_b)
    return assemble(pattern.with_values(values), shape)
