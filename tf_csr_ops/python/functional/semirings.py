"""The products whose terms are not simply summed: mean, max and min.

The kernels have two semirings besides the ordinary one: the largest product, and the smallest sum.
The smallest product and the largest sum are those with signs reversed, and a mean is a scaled sum.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tf_csr_ops.python.functional import dense_products, formats, reductions, sparse_products
from tf_csr_ops.python.functional.sparse import Operand, Sparse, mapped
from tf_csr_ops.python.runtime import ops
from tf_csr_ops.python.runtime.arrays import widened


class Reduction(NamedTuple):
    """The arguments `reduce` and `combine` of a product that is not the ordinary one."""

    reduce: str
    combine: str


# Multiplies two operands in the semiring that it is given by the keyword `semiring`.
_Multiply = Callable[..., Operand]


def sparse_product(
    a: Operand,
    b: Operand,
    transpose_a: bool,
    transpose_b: bool,
    mask: Sparse | None,
    reduction: Reduction,
) -> Sparse:
    """The product as a sparse matrix. A dense operand counts as one that stores every element."""
    a, b = formats.as_stored(a), formats.as_stored(b)

    def multiply(x: Sparse, y: Sparse, semiring: str = ops.PLUS_TIMES) -> Sparse:
        if mask is None:
            return sparse_products.whole(x, y, transpose_a, transpose_b, "auto", semiring)
        return sparse_products.masked(x, y, mask, transpose_a, transpose_b, semiring)

    def count_terms() -> tf.Tensor:
        real = tf.float64 if a.dtype.real_dtype == tf.float64 else tf.float32
        x, y = (m.with_values(tf.ones_like(m.values, real)) for m in (a, b))
        return multiply(x, y).values

    product: Sparse = _reduced(multiply, a, b, reduction, count_terms)
    if mask is None or reduction.reduce == "mean" or reduction.combine == "add":
        return product
    # The kernel gives an infinity for an entry of the mask that has no terms.
    return product.with_values(tf.where(count_terms() > 0, product.values, tf.zeros([], a.dtype)))


def dense_product(
    a: Operand, b: Operand, transpose_a: bool, transpose_b: bool, reduction: Reduction
) -> tf.Tensor:
    """The product of one sparse operand and one dense one."""

    def count_terms() -> tf.Tensor:
        if isinstance(a, Sparse):
            counts = reductions.count_per_line(a, of_columns=transpose_a)
            return counts if b.shape.rank == 1 else counts[..., None]
        counts = reductions.count_per_line(b, of_columns=not transpose_b)
        return counts if a.shape.rank == 1 else counts[..., None, :]

    multiply = functools.partial(
        dense_products.whole, transpose_a=transpose_a, transpose_b=transpose_b
    )
    return _reduced(multiply, a, b, reduction, count_terms)


def matvec(a: Sparse, x: tf.Tensor, transpose_a: bool, reduction: Reduction) -> tf.Tensor:
    multiply = functools.partial(dense_products.spmm, transpose_a=transpose_a, vectors=True)
    return _reduced(multiply, a, x, reduction, lambda: reductions.count_per_line(a, transpose_a))


def _reduced(
    multiply: _Multiply,
    a: Operand,
    b: Operand,
    reduction: Reduction,
    count_terms: Callable[[], tf.Tensor],
) -> Operand:
    """16-bit values go through float32, in which a mean's sum cannot overflow."""
    is_narrow = a.dtype.size == 2
    x, y = (mapped(a, widened), mapped(b, widened)) if is_narrow else (a, b)
    match reduction:
        case ("mean", _):
            counts = tf.cast(tf.maximum(count_terms(), 1), x.dtype)
            product = mapped(multiply(x, y), lambda sums: sums / counts)
        case ("max", "multiply"):
            product = multiply(x, y, semiring=ops.MAX_TIMES)
        case ("min", "multiply"):
            # Negating either operand will do, and a sparse one is usually the smaller.
            x, y = (_negated(x), y) if isinstance(x, Sparse) else (x, _negated(y))
            product = _negated(multiply(x, y, semiring=ops.MAX_TIMES))
        case ("min", "add"):
            product = multiply(x, y, semiring=ops.MIN_PLUS)
        case _:
            product = _negated(multiply(_negated(x), _negated(y), semiring=ops.MIN_PLUS))
    return mapped(product, lambda v: tf.cast(v, a.dtype)) if is_narrow else product


def _negated(x: Operand) -> Operand:
    """Unlike `-x`, this leaves the zero of an empty row positive."""
    return mapped(x, lambda values: 0 - values)
