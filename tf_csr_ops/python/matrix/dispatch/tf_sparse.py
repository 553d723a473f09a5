"""The functions of `tf.sparse` that take a CSRMatrix. TensorFlow gives them no dispatch itself."""

from typing import Any

import tensorflow as tf

from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix
from tf_csr_ops.python.matrix.dispatch.reductions import as_known_axes
from tf_csr_ops.python.matrix.dispatch.registry import stands_in_for
from tf_csr_ops.python.matrix.matmul import matmul
from tf_csr_ops.python.matrix.operands import is_sparse
from tf_csr_ops.python.runtime.tf_private import with_dispatch


@stands_in_for(with_dispatch(tf.sparse, "sparse_dense_matmul"), "sp_a", "b")
def _matmul(sp_a: Any, b: Any, adjoint_a: bool = False, adjoint_b: bool = False) -> tf.Tensor:
    if is_sparse(sp_a) and is_sparse(b):
        raise TypeError(
            "sparse_dense_matmul needs a dense operand: a @ b multiplies two sparse ones"
        )
    return matmul(sp_a, b, adjoint_a=adjoint_a, adjoint_b=adjoint_b)


@stands_in_for(with_dispatch(tf.sparse, "softmax"), "sp_input")
def _softmax(sp_input: CSRMatrix) -> CSRMatrix:
    return sp_input.softmax()


@stands_in_for(with_dispatch(tf.sparse, "reduce_sum"), "sp_input")
def _reduce_sum(
    sp_input: CSRMatrix, axis: Any = None, keepdims: Any = None, output_is_sparse: bool = False
) -> Any:
    if output_is_sparse:  # The result may be a vector, which only a SparseTensor can hold.
        return tf.sparse.reduce_sum(sp_input.to_sparse_tensor(), axis, keepdims, output_is_sparse)
    return sp_input.sum(as_known_axes(axis), keepdims)


@stands_in_for(with_dispatch(tf.sparse, "to_dense"), "sp_input")
def _to_dense(
    sp_input: CSRMatrix, default_value: Any = None, validate_indices: bool = True
) -> tf.Tensor:
    if default_value is None:
        return sp_input.to_dense()
    is_stored = sp_input.with_values(tf.ones_like(sp_input.values, tf.float16)).to_dense() > 0
    default = tf.convert_to_tensor(default_value, sp_input.dtype)
    return tf.where(is_stored, sp_input.to_dense(), default)
