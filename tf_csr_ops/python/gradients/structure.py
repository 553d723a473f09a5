"""Gradients of the ops that build, convert and rearrange matrices."""

from typing import Any

import tensorflow as tf

from tf_csr_ops.python.gradients.registry import (
    VALUES,
    Gradients,
    is_needed,
    last_pattern,
    matrix_input,
    of_matrix_op,
    of_tensor_op,
)
from tf_csr_ops.python.runtime import ops
from tf_csr_ops.python.runtime.ops import Arrays, Pattern


@of_matrix_op("TfCsrFromCsr")
def _from_csr(op: Any, grad: Arrays) -> Gradients:
    given = Pattern(op.inputs[0], tf.cast(op.inputs[1], tf.uint32), grad.dense_shape)
    return {VALUES: ops.sample(grad, given)}


@of_matrix_op("TfCsrFromCoo")
def _from_coo(op: Any, grad: Arrays) -> Gradients:
    return {1: ops.gather(grad, op.inputs[0])}


@of_matrix_op("TfCsrFromDense")
def _from_dense(op: Any, grad: Arrays) -> Gradients:
    return {0: ops.reduce(grad, tf.shape(op.inputs[0], tf.int32))}


@of_matrix_op("TfCsrAdd")
def _add(op: Any, grad: Arrays) -> Gradients:
    return {
        start + VALUES: ops.sample(grad, matrix_input(op, start).pattern)
        for start in (0, 4)
        if is_needed(op, start + VALUES)
    }


def _subset(op: Any, grad: Arrays) -> Gradients:
    return {VALUES: ops.sample(grad, matrix_input(op).pattern)}


of_matrix_op("TfCsrPrune")(_subset)
of_matrix_op("TfCsrSelect")(_subset)


@of_matrix_op("TfCsrTranspose")
def _transpose(op: Any, grad: Arrays) -> Gradients:
    return {VALUES: ops.transpose(grad).values}


@of_tensor_op("TfCsrGather")
def _gather(op: Any, grad: tf.Tensor) -> Gradients:
    m = matrix_input(op)
    scattered = ops.from_coo(op.inputs[4], grad, tf.cast(m.dense_shape, tf.int64))
    return {VALUES: ops.sample(scattered, m.pattern)}


@of_tensor_op("TfCsrSample")
def _sample(op: Any, grad: tf.Tensor) -> Gradients:
    return {VALUES: ops.sample(last_pattern(op).with_values(grad), matrix_input(op).pattern)}


@of_tensor_op("TfCsrSpread")
def _spread(op: Any, grad: tf.Tensor) -> Gradients:
    return {0: ops.reduce(last_pattern(op).with_values(grad), tf.shape(op.inputs[0], tf.int32))}


@of_tensor_op("TfCsrReduce")
def _reduce(op: Any, grad: tf.Tensor) -> Gradients:
    return {VALUES: ops.spread(grad, matrix_input(op).pattern)}


@of_tensor_op("TfCsrCheckValues")
def _check_values(op: Any, grad: tf.Tensor) -> Gradients:
    return {0: grad}


@of_matrix_op("TfCsrFromVariant")
def _from_variant(op: Any, grad: Arrays) -> Gradients:
    return {0: ops.sample_to_variant(grad, like=op.inputs[0])}


def _sample_variant(grad: tf.Tensor, m: Arrays) -> tf.Tensor:
    """The gradient of a variant may have any pattern."""
    return ops.sample(ops.from_variant(grad, m.values.dtype), m.pattern)


@of_tensor_op("TfCsrToVariant")
def _to_variant(op: Any, grad: tf.Tensor) -> Gradients:
    return {VALUES: _sample_variant(grad, matrix_input(op))}


@of_tensor_op("TfCsrSampleToVariant")
def _sample_to_variant(op: Any, grad: tf.Tensor) -> Gradients:
    return {1 + VALUES: _sample_variant(grad, matrix_input(op, 1))}


tf.no_gradient("TfCsrCheckShape")
tf.no_gradient("TfCsrIndices")
tf.no_gradient("TfCsrRepeatMask")
