"""Gradients of the ops that build, convert and rearrange matrices.

Most of these ops copy values from one pattern to another. The gradient copies them back, which is
what `ops.sample` does.
"""

import tensorflow as tf

from tf_csr_ops.python.gradients.registry import Gradients, OpCall, of_matrix_op, of_tensor_op
from tf_csr_ops.python.runtime import ops, tracing
from tf_csr_ops.python.runtime.arrays import Arrays, Pattern


@of_matrix_op("TfCsrFromCsr")
def _from_csr(op: OpCall, grad: Arrays) -> Gradients:
    col_indices = tf.cast(op.input("m_col_indices"), tf.uint32)
    given = Pattern(op.input("m_row_pointers"), col_indices, grad.dense_shape)
    return {"m_values": ops.sample(grad, given)}


@of_matrix_op("TfCsrFromCoo")
def _from_coo(op: OpCall, grad: Arrays) -> Gradients:
    return {"m_values": ops.gather(grad, op.input("indices"))}


@of_matrix_op("TfCsrFromDense")
def _from_dense(op: OpCall, grad: Arrays) -> Gradients:
    return {"dense": ops.reduce(grad, tf.shape(op.input("dense"), tf.int32))}


@of_matrix_op("TfCsrAdd")
def _add(op: OpCall, grad: Arrays) -> Gradients:
    return {
        f"{name}_values": ops.sample(grad, op.pattern(name))
        for name in ("a", "b")
        if op.needs(f"{name}_values")
    }


@of_matrix_op("TfCsrMultiply")
def _multiply(op: OpCall, grad: Arrays) -> Gradients:
    return {
        f"{name}_values": ops.sample(ops.multiply(grad, op.matrix(other).conj()), op.pattern(name))
        for name, other in (("a", "b"), ("b", "a"))
        if op.needs(f"{name}_values")
    }


@of_matrix_op("TfCsrBand", "TfCsrExclude", "TfCsrFilter", "TfCsrPrune", "TfCsrSelect")
def _subset(op: OpCall, grad: Arrays) -> Gradients:
    return {"m_values": ops.sample(grad, op.pattern("m"))}


@of_matrix_op("TfCsrTranspose")
def _transpose(op: OpCall, grad: Arrays) -> Gradients:
    return {"m_values": ops.transpose(grad).values}


@of_tensor_op("TfCsrGather")
def _gather(op: OpCall, grad_values: tf.Tensor) -> Gradients:
    pattern = op.pattern("m")
    shape = tf.cast(pattern.dense_shape, tf.int64)
    static_shape = tracing.static_shape(pattern.dense_shape)
    grad = ops.from_coo(op.input("indices"), grad_values, shape, static_shape)
    return {"m_values": ops.sample(grad, pattern)}


@of_tensor_op("TfCsrSample")
def _sample(op: OpCall, grad_values: tf.Tensor) -> Gradients:
    grad = op.pattern("pattern").with_values(grad_values)
    return {"m_values": ops.sample(grad, op.pattern("m"))}


@of_tensor_op("TfCsrSpread")
def _spread(op: OpCall, grad_values: tf.Tensor) -> Gradients:
    grad = op.pattern("pattern").with_values(grad_values)
    return {"dense": ops.reduce(grad, tf.shape(op.input("dense"), tf.int32))}


@of_tensor_op("TfCsrReduce")
def _reduce(op: OpCall, grad_dense: tf.Tensor) -> Gradients:
    return {"m_values": ops.spread(grad_dense, op.pattern("m"))}


@of_tensor_op("TfCsrCheckValues")
def _check_values(op: OpCall, grad_values: tf.Tensor) -> Gradients:
    return {"new_values": grad_values}


@of_matrix_op("TfCsrFromVariant")
def _from_variant(op: OpCall, grad: Arrays) -> Gradients:
    return {"variant": ops.sample_to_variant(grad, like=op.input("variant"))}


@of_tensor_op("TfCsrToVariant", "TfCsrSampleToVariant")
def _to_variant(op: OpCall, grad_variant: tf.Tensor) -> Gradients:
    # A gradient that is a variant may have any pattern, so its values cannot be used as they are.
    m = op.matrix("m")
    return {"m_values": ops.sample(ops.from_variant(grad_variant, m.values.dtype), m.pattern)}


tf.no_gradient("TfCsrCheckShape")
tf.no_gradient("TfCsrIndices")
tf.no_gradient("TfCsrRepeatMask")
