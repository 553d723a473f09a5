"""The products of two sparse matrices."""

import contextlib

import tensorflow as tf

from tf_csr_ops.python.functional import shapes
from tf_csr_ops.python.functional.masks import fit_mask
from tf_csr_ops.python.functional.sparse import Sparse
from tf_csr_ops.python.runtime import ops


def whole(
    a: Sparse,
    b: Sparse,
    transpose_a: bool,
    transpose_b: bool,
    algorithm: str,
    semiring: str = ops.PLUS_TIMES,
) -> Sparse:
    """The product, with an entry wherever it has at least one term."""
    if algorithm != "auto" and a.dtype.size == 2:
        # Our kernels sum 16-bit floats in float32. The vendor libraries would not.
        wide = a.astype(tf.float32), b.astype(tf.float32)
        return whole(*wide, transpose_a, transpose_b, algorithm).astype(a.dtype)
    shape = shapes.of_product(a.shape, b.shape, transpose_a, transpose_b)
    with tf.device("CPU") if algorithm == "eigen" else contextlib.nullcontext():
        arrays = ops.matmul(a.arrays(), b.arrays(), transpose_a, transpose_b, algorithm, semiring)
    return Sparse(*arrays, shape)


def dense_by_transposed(a: Sparse, b: Sparse) -> tf.Tensor:
    """`a @ b.T` as a dense tensor, for a single matrix `b`. Unlike `whole`, XLA can compile it."""
    shape = shapes.of_product(a.shape, b.shape, False, True)
    x, y = a.arrays(), b.arrays()
    dims = tf.concat([x.dense_shape[:-1], y.dense_shape[:1]], 0)
    product = ops.matmul_to_dense(x, y, False, True, dims)
    product.set_shape(shape)
    return product


def selected(
    a: Sparse,
    b: Sparse,
    transpose_a: bool,
    transpose_b: bool,
    selection: ops.Selection,
    excluded: Sparse | None,
) -> Sparse:
    """The entries of the product that `selection` keeps, among those that are not `excluded`."""
    shape = shapes.of_product(a.shape, b.shape, transpose_a, transpose_b)
    factors = a.arrays(), b.arrays(), transpose_a, transpose_b
    if excluded is None:
        return Sparse(*ops.selected_matmul(*factors, selection), shape)
    shapes.check_exclusion(shape, excluded.shape)
    return Sparse(*ops.selected_matmul_except(*factors, excluded.pattern(), selection), shape)


def masked(
    a: Sparse,
    b: Sparse,
    mask: Sparse,
    transpose_a: bool,
    transpose_b: bool,
    semiring: str = ops.PLUS_TIMES,
) -> Sparse:
    """The product at the entries of `mask`."""
    pattern, shape = fit_mask(mask, a, b, transpose_a, transpose_b)
    values = ops.masked_matmul(a.arrays(), b.arrays(), pattern, transpose_a, transpose_b, semiring)
    return Sparse(*pattern.with_values(values), shape)


def kron(a: Sparse, b: Sparse) -> Sparse:
    shape = shapes.of_kron(a.shape, b.shape)
    return Sparse(*ops.kron(a.arrays(), b.arrays()), shape)
