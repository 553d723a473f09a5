"""The products with at least one dense operand. Operands have one dtype."""

from typing import Any

import tensorflow as tf

from tf_csr_ops.python.functional import shapes
from tf_csr_ops.python.functional.masks import fit_mask
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix, arrays_of, assemble
from tf_csr_ops.python.runtime import ops, tf_private


def whole(a: Any, b: Any, transpose_a: bool, transpose_b: bool) -> tf.Tensor:
    """A vector is a row on the left, and a column on the right."""
    if isinstance(a, CSRMatrix):
        if b.shape.rank == 1:
            return spmm(a, b, transpose_a, vectors=True)
        if transpose_b:
            shapes.of_product(a.shape, b.shape, transpose_a, transpose_b)
        return spmm(a, _transposed_if(transpose_b, b), transpose_a, vectors=False)
    if isinstance(b, CSRMatrix):
        if a.shape.rank == 1:
            shapes.of_product(tf.TensorShape([1, *a.shape]), b.shape, False, transpose_b)
            return spmm(b, a, not transpose_b, vectors=True)
        shapes.of_product(a.shape, b.shape, transpose_a, transpose_b)
        transposed = spmm(b, _transposed_if(not transpose_a, a), not transpose_b, vectors=False)
        return tf.linalg.matrix_transpose(transposed)

    dropped = []
    if a.shape.rank == 1:
        a, transpose_a, dropped = a[None], False, [-2]
    if b.shape.rank == 1:
        b, transpose_b, dropped = b[:, None], False, [*dropped, -1]
    product = tf.linalg.matmul(a, b, transpose_a, transpose_b)
    return tf.squeeze(product, dropped) if dropped else product


def spmm(a: CSRMatrix, b: tf.Tensor, transpose_a: bool, vectors: bool) -> tf.Tensor:
    """With `vectors`, `b` and the result lack their last axis."""
    if vectors:
        shape = shapes.of_matvec(a.shape, b.shape, transpose_a)
    else:
        shape = shapes.of_product(a.shape, b.shape, transpose_a, False)
    product = ops.spmm(arrays_of(a), b, transpose_a, vectors)
    if not isinstance(product, tf_private.EagerTensor):
        product.set_shape(shape)
    return product


def masked(a: Any, b: Any, mask: CSRMatrix, transpose_a: bool, transpose_b: bool) -> CSRMatrix:
    pattern, shape = fit_mask(mask, a, b, transpose_a, transpose_b)
    if isinstance(a, CSRMatrix) or isinstance(b, CSRMatrix):
        a, b = (arrays_of(x) if isinstance(x, CSRMatrix) else x for x in (a, b))
        values = ops.mixed_masked_matmul(a, b, pattern, transpose_a, transpose_b)
    else:
        x, y = _transposed_if(transpose_a, a), _transposed_if(not transpose_b, b)
        values = ops.sddmm(x, y, pattern, vectors=False)
    return assemble(pattern.with_values(values), shape)


def _transposed_if(transpose: bool, x: tf.Tensor) -> tf.Tensor:
    return tf.linalg.matrix_transpose(x) if transpose else x
