"""The pattern of a masked product."""

import tensorflow as tf

from tf_csr_ops.python.functional import shapes
from tf_csr_ops.python.functional.sparse import Operand, Sparse, dense_shape_of
from tf_csr_ops.python.runtime import ops
from tf_csr_ops.python.runtime.arrays import Pattern


def fit_mask(
    mask: Sparse, a: Operand, b: Operand, transpose_a: bool, transpose_b: bool
) -> tuple[Pattern, tf.TensorShape]:
    """The pattern and the static shape of the result: `mask`, broadcast over the batch axes."""
    product_shape = shapes.of_product(a.shape, b.shape, transpose_a, transpose_b)
    shape = shapes.of_masked(product_shape, mask.shape)
    pattern = mask.pattern()
    if shape.rank != 2 and not (shape.is_fully_defined() and shape == mask.shape):
        pattern = ops.repeat_mask(pattern, dense_shape_of(a), dense_shape_of(b), shape)
    return pattern, shape
