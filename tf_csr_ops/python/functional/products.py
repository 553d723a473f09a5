"""Chooses the product that serves a pair of operands, by whether each is sparse or dense."""

import tensorflow as tf

from tf_csr_ops.python.functional import dense_products, shapes, sparse_products, structure
from tf_csr_ops.python.functional.sparse import Operand, Sparse
from tf_csr_ops.python.runtime.ops import Selection


def matmul(
    a: Operand,
    b: Operand,
    transpose_a: bool = False,
    transpose_b: bool = False,
    mask: Sparse | None = None,
    selection: Selection | None = None,
    algorithm: str = "auto",
) -> Operand:
    """The product is sparse if both operands are, or if there is a mask."""
    transposes = transpose_a, transpose_b
    both_sparse = isinstance(a, Sparse) and isinstance(b, Sparse)
    if mask is not None:
        masked = sparse_products.masked if both_sparse else dense_products.masked
        product = masked(a, b, mask, *transposes)
        return product if selection is None else structure.select(product, selection)
    if both_sparse:
        if selection is None:
            return sparse_products.whole(a, b, *transposes, algorithm)
        return sparse_products.selected(a, b, *transposes, selection)
    if selection is not None:
        raise ValueError("top_k and threshold need a sparse result: two sparse operands, or a mask")
    return dense_products.whole(a, b, *transposes)


def matvec(a: Operand, x: tf.Tensor, transpose_a: bool) -> tf.Tensor:
    """Multiplies `a` by the vectors along the last axis of `x`."""
    if isinstance(a, Sparse):
        return dense_products.spmm(a, x, transpose_a, vectors=True)
    shapes.of_matvec(a.shape, x.shape, transpose_a)
    return tf.linalg.matvec(a, x, transpose_a)


def outer(column: Operand, row: Operand, mask: Sparse | None) -> Operand:
    """The product of a matrix with one column and a matrix with one row."""
    if mask is not None or isinstance(column, Sparse) or isinstance(row, Sparse):
        return matmul(column, row, mask=mask)
    shapes.of_product(column.shape, row.shape, False, False)
    return column * row  # On a GPU, tf.matmul could round the operands to TF32.
