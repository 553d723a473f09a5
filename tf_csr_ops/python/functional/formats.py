"""Conversions from and to the other formats of a matrix: CSR arrays, COO, dense and the variant.

`dims` is a shape as an int64 vector, and `shape` is what is known of it while tracing.
"""

import tensorflow as tf

from tf_csr_ops.python.functional import shapes
from tf_csr_ops.python.functional.sparse import Operand, Sparse
from tf_csr_ops.python.runtime import ops, tf_private


def from_csr(
    row_pointers: tf.Tensor,
    col_indices: tf.Tensor,
    values: tf.Tensor,
    dims: tf.Tensor,
    shape: tf.TensorShape,
) -> Sparse:
    return Sparse(*ops.from_csr(row_pointers, col_indices, values, dims, shape), shape)


def from_coo(
    indices: tf.Tensor, values: tf.Tensor, dims: tf.Tensor, shape: tf.TensorShape
) -> Sparse:
    return Sparse(*ops.from_coo(indices, values, dims, shape), shape)


def from_dense(dense: tf.Tensor) -> Sparse:
    shape = shapes.of_matrix(dense.shape)
    return Sparse(*ops.from_dense(dense), shape)


def as_stored(dense: Operand) -> Sparse:
    """Stores all elements of a dense operand, also its zeros. A sparse one stays as it is."""
    if isinstance(dense, Sparse):
        return dense
    shape, dims = shapes.of_matrix(dense.shape), tf.shape(dense, tf.int64)
    rows, cols = tf.reduce_prod(dims[:-1]), dims[-1]
    col_indices = tf.cast(tf.tile(tf.range(cols), [rows]), tf.uint32)
    arrays = tf.range(rows + 1) * cols, col_indices, tf.reshape(dense, [-1])
    return Sparse(*arrays, tf.shape(dense, tf.int32), shape)


def from_variant(variant: tf.Tensor, dtype: tf.DType) -> Sparse:
    return Sparse(*ops.from_variant(variant, dtype), tf_private.variant_shape(variant))


def to_dense(m: Sparse) -> tf.Tensor:
    arrays = m.arrays()
    dense = ops.reduce(arrays, arrays.dense_shape)  # A sum over no axes.
    dense.set_shape(m.shape)
    return dense


def to_sparse_tensor(m: Sparse) -> tf.SparseTensor:
    pattern = m.pattern()
    st = tf.SparseTensor(ops.indices(pattern), m.values, tf.cast(pattern.dense_shape, tf.int64))
    st.set_shape(m.shape)
    return st


def to_variant(m: Sparse) -> tf.Tensor:
    if (m.shape.rank or 0) > 3:
        raise ValueError(f"a CSRSparseMatrix has rank 2 or 3, not shape {m.shape}")
    variant = ops.to_variant(m.arrays(), m.shape)
    if isinstance(variant, tf_private.EagerTensor):
        # Shape inference has not run, but a tf.function that captures the variant needs its shape.
        tf_private.set_variant_shape(variant, m.shape, m.dtype)
    return variant
