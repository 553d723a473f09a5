"""The products with at least one dense operand."""

import tensorflow as tf

from tf_csr_ops.python.functional import shapes
from tf_csr_ops.python.functional.masks import fit_mask
from tf_csr_ops.python.functional.sparse import Operand, Sparse
from tf_csr_ops.python.runtime import ops, tf_private


def whole(a: Operand, b: Operand, transpose_a: bool, transpose_b: bool) -> tf.Tensor:
    """The dense product. As in NumPy, a vector is a row on the left and a column on the right."""
    if isinstance(a, Sparse):
        return _sparse_times_dense(a, b, transpose_a, transpose_b)
    if isinstance(b, Sparse):
        return _dense_times_sparse(a, b, transpose_a, transpose_b)
    return _dense_times_dense(a, b, transpose_a, transpose_b)


def masked(a: Operand, b: Operand, mask: Sparse, transpose_a: bool, transpose_b: bool) -> Sparse:
    """The product at the entries of `mask`."""
    pattern, shape = fit_mask(mask, a, b, transpose_a, transpose_b)
    if isinstance(a, Sparse) or isinstance(b, Sparse):
        x, y = (each.arrays() if isinstance(each, Sparse) else each for each in (a, b))
        values = ops.mixed_masked_matmul(x, y, pattern, transpose_a, transpose_b)
    else:
        x, y = _transposed_if(transpose_a, a), _transposed_if(not transpose_b, b)
        values = ops.sddmm(x, y, pattern, vectors=False)
    return Sparse(*pattern.with_values(values), shape)


def spmm(a: Sparse, b: tf.Tensor, transpose_a: bool, vectors: bool) -> tf.Tensor:
    """Sparse times dense. With `vectors`, `b` and the result hold vectors instead of matrices."""
    if vectors:
        shape = shapes.of_matvec(a.shape, b.shape, transpose_a)
    else:
        shape = shapes.of_product(a.shape, b.shape, transpose_a, False)
    product = ops.spmm(a.arrays(), b, transpose_a, vectors)
    if not isinstance(product, tf_private.EagerTensor):
        product.set_shape(shape)
    return product


def _sparse_times_dense(a: Sparse, b: tf.Tensor, transpose_a: bool, transpose_b: bool) -> tf.Tensor:
    if b.shape.rank == 1:
        return spmm(a, b, transpose_a, vectors=True)
    if transpose_b:  # Check now, so that an error shows the shape that the caller gave.
        shapes.of_product(a.shape, b.shape, transpose_a, transpose_b)
    return spmm(a, _transposed_if(transpose_b, b), transpose_a, vectors=False)


def _dense_times_sparse(a: tf.Tensor, b: Sparse, transpose_a: bool, transpose_b: bool) -> tf.Tensor:
    """The op takes its sparse operand on the left, so this computes A B as (Bᵀ Aᵀ)ᵀ.

    The shapes are checked first, so that an error shows them in the order that the caller gave.
    """
    if a.shape.rank == 1:
        shapes.of_product(tf.TensorShape([1, *a.shape]), b.shape, False, transpose_b)
        return spmm(b, a, not transpose_b, vectors=True)
    shapes.of_product(a.shape, b.shape, transpose_a, transpose_b)
    transposed = spmm(b, _transposed_if(not transpose_a, a), not transpose_b, vectors=False)
    return tf.linalg.matrix_transpose(transposed)


def _dense_times_dense(
    a: tf.Tensor, b: tf.Tensor, transpose_a: bool, transpose_b: bool
) -> tf.Tensor:
    """tf.linalg.matmul takes no vectors, so each gets a second axis, which the result drops."""
    dropped = []
    if a.shape.rank == 1:
        a, transpose_a, dropped = a[None], False, [-2]
    if b.shape.rank == 1:
        b, transpose_b, dropped = b[:, None], False, [*dropped, -1]
    product = tf.linalg.matmul(a, b, transpose_a, transpose_b)
    return tf.squeeze(product, dropped) if dropped else product


def _transposed_if(transpose: bool, x: tf.Tensor) -> tf.Tensor:
    return tf.linalg.matrix_transpose(x) if transpose else x
