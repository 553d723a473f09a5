"""Gradients of softmax and of attention."""

import tensorflow as tf

from tf_csr_ops.python.gradients import unfused_attention
from tf_csr_ops.python.gradients.registry import Gradients, OpCall, of_tensor_op
from tf_csr_ops.python.runtime import ops, tracing
from tf_csr_ops.python.runtime.arrays import widened

_DIFFERENTIABLE = ("query", "key", "value", "bias")


@of_tensor_op("TfCsrSoftmax")
def _softmax(op: OpCall, grad_values: tf.Tensor) -> Gradients:
    pattern, shape = op.pattern("m"), tracing.constant_for_gradient(op.input("shape"))
    shares, grad = widened(op.result()), widened(grad_values)
    means = ops.reduce(pattern.with_values(shares * grad), shape)
    return {"m_values": tf.cast(shares * (grad - ops.spread(means, pattern)), grad_values.dtype)}


def _inputs_of(op: OpCall) -> ops.AttentionInputs:
    query, key, value, bias = map(op.input, _DIFFERENTIABLE)
    parameter, dropout = (
        tracing.constant_for_gradient(op.input(n)) for n in ("parameter", "dropout")
    )
    return ops.AttentionInputs(
        query, key, value, bias, op.pattern("mask"), parameter, op.input("seed"), dropout
    )


@of_tensor_op("TfCsrAttention")
def _attention(op: OpCall, grad_output: tf.Tensor) -> Gradients:
    inputs = _inputs_of(op)
    score, has_bias = op.attr("score"), op.attr("has_bias")
    with_by_bias = has_bias and op.needs("bias")
    # A graph merges ops that have the same inputs, so all layers on one mask share this transpose.
    positions = tf.range(tf.size(inputs.mask.col_indices, tf.int64))
    transposed = ops.transpose(inputs.mask.with_values(tf.cast(positions, tf.float64)))
    *by_dense, by_share = ops.attention_gradients(
        inputs, grad_output, transposed, score, has_bias, with_by_bias
    )
    gradients = dict(zip(_DIFFERENTIABLE, by_dense, strict=False))
    if with_by_bias:
        gradients["bias"] = unfused_attention.summed_like_bias(by_share, inputs.bias)
    return gradients


@of_tensor_op("TfCsrAttentionGradients")
def _attention_gradients(op: OpCall, **grads: tf.Tensor | None) -> Gradients:
    """Differentiates the same gradients, as tapes find them from TensorFlow's own ops."""
    inputs, grad = _inputs_of(op), op.input("grad")
    sources = {name: op.input(name) for name in (*_DIFFERENTIABLE, "grad")}
    with tf.GradientTape() as tape:
        tape.watch(sources)
        results = unfused_attention.gradients(inputs, grad, op.attr("score"), op.attr("has_bias"))
        outputs = _DIFFERENTIABLE if op.attr("with_by_bias") else _DIFFERENTIABLE[:-1]
        total = sum(
            tf.reduce_sum(results[name] * tf.cast(by_result, results[name].dtype))
            for name in outputs
            if (by_result := grads[f"grad_by_{name}"]) is not None
        )
    found = tape.gradient(total, sources)
    return {name: tf.convert_to_tensor(each) for name, each in found.items() if each is not None}


tf.no_gradient("TfCsrDropoutFactors")
