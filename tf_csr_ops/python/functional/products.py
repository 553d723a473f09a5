"""Chooses the product that serves a pair of operands, by whether each is sparse or dense."""

import tensorflow as tf

from tf_csr_ops.python.functional import (
    dense_products,
    formats,
    semirings,
    shapes,
    sparse_products,
    structure,
)
from tf_csr_ops.python.functional.semirings import Reduction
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
    excluded: Sparse | None = None,
    reduction: Reduction | None = None,
) -> Operand:
    """The product is sparse if both operands are, or if there is a mask or a selection.

    A `reduction` needs a sparse operand. Without one, the arithmetic is the ordinary one.
    """
    transposes = transpose_a, transpose_b
    both_sparse = isinstance(a, Sparse) and isinstance(b, Sparse)
    if not both_sparse and mask is None and selection is None:
        if excluded is not None:
            raise ValueError(
                "exclude needs a sparse result: two sparse operands, a mask, top_k or threshold"
            )
        if reduction is None:
            return dense_products.whole(a, b, *transposes)
        return semirings.dense_product(a, b, *transposes, reduction)

    if reduction is not None:
        product = semirings.sparse_product(a, b, *transposes, mask, reduction)
    elif mask is not None:
        masked = sparse_products.masked if both_sparse else dense_products.masked
        product = masked(a, b, mask, *transposes)
    elif selection is None:
        product = sparse_products.whole(a, b, *transposes, algorithm)
    elif isinstance(a, Sparse) or isinstance(b, Sparse):
        a, b = formats.as_stored(a), formats.as_stored(b)
        return sparse_products.selected(a, b, *transposes, selection, excluded)
    else:
        return dense_products.selected(a, b, *transposes, selection, excluded)
    if excluded is not None:
        product = structure.exclude(product, excluded)
    return product if selection is None else structure.select(product, selection)


def matvec(a: Operand, x: tf.Tensor, transpose_a: bool, reduction: Reduction | None) -> tf.Tensor:
    """Multiplies `a` by the vectors along the last axis of `x`."""
    if not isinstance(a, Sparse):
        shapes.of_matvec(a.shape, x.shape, transpose_a)
        return tf.linalg.matvec(a, x, transpose_a)
    if reduction is None:
        return dense_products.spmm(a, x, transpose_a, vectors=True)
    return semirings.matvec(a, x, transpose_a, reduction)


def outer(column: Operand, row: Operand, mask: Sparse | None) -> Operand:
    """The product of a matrix with one column and a matrix with one row."""
    if mask is not None or isinstance(column, Sparse) or isinstance(row, Sparse):
        return matmul(column, row, mask=mask)
    shapes.of_product(column.shape, row.shape, False, False)
    return column * row  # On a GPU, tf.matmul could round the operands to TF32.
