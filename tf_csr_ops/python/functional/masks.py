"""The pattern of a masked product."""

from typing import Any

import tensorflow as tf

from tf_csr_ops.python.functional import shapes
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix, arrays_of, as_operand, check_sparse
from tf_csr_ops.python.runtime import ops


def as_mask(mask: Any) -> CSRMatrix:
    check_sparse(mask, "mask")
    matrix: CSRMatrix = as_operand(mask)
    return matrix


def fit_mask(
    mask: CSRMatrix, a: Any, b: Any, transpose_a: bool, transpose_b: bool
) -> tuple[ops.Pattern, tf.TensorShape]:
    """The mask, repeated over the batch axes of the operands, and the result's static shape."""
    product_shape = shapes.of_product(a.shape, b.shape, transpose_a, transpose_b)
    shape = shapes.of_masked(product_shape, mask.shape)
    pattern = arrays_of(mask).pattern
    if shape.rank != 2 and not (shape.is_fully_defined() and shape == mask.shape):
        pattern = ops.repeat_mask(pattern, tf.shape(a, tf.int32), tf.shape(b, tf.int32))
    return pattern, shape
