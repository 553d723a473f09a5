"""The products with at least one dense operand."""

import tensorflow as tf

from tf_csr_ops.python.functional import shapes, structure
from tf_csr_ops.python.functional.masks import fit_mask
from tf_csr_ops.python.functional.sparse import Operand, Sparse
from tf_csr_ops.python.runtime import ops, tf_private
from tf_csr_ops.python.runtime.arrays import Pattern


def whole(
    a: Operand, b: Operand, transpose_a: bool, transpose_b: bool, semiring: str = ops.PLUS_TIMES
) -> tf.Tensor:
    """The dense product. As in NumPy, a vector is a row on the left and a column on the right."""
    if isinstance(a, Sparse):
        return _sparse_times_dense(a, b, transpose_a, transpose_b, semiring)
    if isinstance(b, Sparse):
        return _dense_times_sparse(a, b, transpose_a, transpose_b, semiring)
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


def selected(
    a: tf.Tensor,
    b: tf.Tensor,
    transpose_a: bool,
    transpose_b: bool,
    selection: ops.Selection,
    excluded: Sparse | None,
) -> Sparse:
    """The elements of a dense product that `selection` keeps, among those not `excluded`."""
    shape = shapes.of_product(a.shape, b.shape, transpose_a, transpose_b)
    x, y = _transposed_if(transpose_a, a), _transposed_if(not transpose_b, b)
    if excluded is None:
        dims = tf.stack([tf.shape(x)[-2], tf.shape(y)[-2]])
        pattern = Pattern(tf.zeros(dims[:1] + 1, tf.int64), tf.constant([], tf.uint32), dims)
    else:
        shapes.check_exclusion(shape, excluded.shape)
        pattern = excluded.pattern()
    return Sparse(*ops.selected_dense_matmul(x, y, pattern, selection), shape)


def spmm(
    a: Sparse, b: tf.Tensor, transpose_a: bool, vectors: bool, semiring: str = ops.PLUS_TIMES
) -> tf.Tensor:
    """Sparse times dense. With `vectors`, `b` and the result hold vectors instead of matrices."""
    if vectors:
        shape = shapes.of_matvec(a.shape, b.shape, transpose_a)
    else:
        shape = shapes.of_product(a.shape, b.shape, transpose_a, False)
    if transpose_a and semiring != ops.PLUS_TIMES:  # Only a sum has a kernel that scatters.
        a, transpose_a = structure.transpose(a), False
    product = ops.spmm(a.arrays(), b, transpose_a, vectors, semiring)
    if not isinstance(product, tf_private.EagerTensor):
        product.set_shape(shape)
    return product


def _sparse_times_dense(
    a: Sparse, b: tf.Tensor, transpose_a: bool, transpose_b: bool, semiring: str
) -> tf.Tensor:
    if b.shape.rank == 1:
        return spmm(a, b, transpose_a, vectors=True, semiring=semiring)
    if transpose_b:  # Check now, so that an error shows the shape that the caller gave.
        shapes.of_product(a.shape, b.shape, transpose_a, transpose_b)
    return spmm(a, _transposed_if(transpose_b, b), transpose_a, vectors=False, semiring=semiring)


def _dense_times_sparse(
    a: tf.Tensor, b: Sparse, transpose_a: bool, transpose_b: bool, semiring: str
) -> tf.Tensor:
    """The op takes its sparse operand on the left, so this computes A B as (Bᵀ Aᵀ)ᵀ.

    The shapes are checked first, so that an error shows them in the order that the caller gave.
    """
    if a.shape.rank == 1:
        shapes.of_product(tf.TensorShape([1, *a.shape]), b.shape, False, transpose_b)
        return spmm(b, a, not transpose_b, vectors=True, semiring=semiring)
    shapes.of_product(a.shape, b.shape, transpose_a, transpose_b)
    transposed = spmm(
        b, _transposed_if(not transpose_a, a), not transpose_b, vectors=False, semiring=semiring
    )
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
