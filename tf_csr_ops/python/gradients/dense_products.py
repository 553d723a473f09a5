"""Gradients of the products with a dense operand."""

from typing import Any

import tensorflow as tf

from tf_csr_ops.python.gradients.registry import (
    VALUES,
    Gradients,
    is_needed,
    last_pattern,
    matrix_input,
    of_tensor_op,
    register,
)
from tf_csr_ops.python.gradients.sparse_products import left_factors, right_factors
from tf_csr_ops.python.runtime import ops


def _spmm(op: Any, grad: tf.Tensor) -> Gradients:
    a, b = matrix_input(op), op.inputs[4]
    transpose_a, vectors = op.get_attr("transpose_a"), op.get_attr("vectors")
    gradients = {}
    if is_needed(op, VALUES):
        x, y = (ops.conj(b), grad) if transpose_a else (grad, ops.conj(b))
        gradients[VALUES] = ops.sddmm(x, y, a.pattern, vectors)
    if is_needed(op, 4):
        gradients[4] = ops.spmm_like(a.conj(), grad, not transpose_a, vectors, like=b)
    return gradients


of_tensor_op("TfCsrSpmm")(_spmm)
of_tensor_op("TfCsrSpmmToShape")(_spmm)


@of_tensor_op("TfCsrSddmm")
def _sddmm(op: Any, grad: tf.Tensor) -> Gradients:
    m, (x, y), vectors = last_pattern(op).with_values(grad), op.inputs[:2], op.get_attr("vectors")
    gradients = {}
    if is_needed(op, 0):
        gradients[0] = ops.spmm_like(m, ops.conj(y), False, vectors, like=x)
    if is_needed(op, 1):
        gradients[1] = ops.spmm_like(m, ops.conj(x), True, vectors, like=y)
    return gradients


@of_tensor_op("TfCsrMixedMaskedMatMul")
def _mixed_masked_matmul(op: Any, grad: tf.Tensor) -> Gradients:
    sparse, dense, incoming = matrix_input(op), op.inputs[4], last_pattern(op).with_values(grad)
    flags = op.get_attr("transpose_a"), op.get_attr("transpose_b")
    by_sparse, by_dense = (left_factors, right_factors)[:: 1 if op.get_attr("sparse_is_a") else -1]
    gradients = {}
    if is_needed(op, VALUES):
        x, y, *transposes = by_sparse(ops.conj(dense), incoming, *flags)
        gradients[VALUES] = ops.mixed_masked_matmul(x, y, sparse.pattern, *transposes)
    if is_needed(op, 4):
        product = ops.matmul(*by_dense(sparse.conj(), incoming, *flags), algorithm="auto")
        gradients[4] = ops.reduce(product, tf.shape(dense, tf.int32))
    return gradients


@of_tensor_op("TfCsrSegmentMatMul")
def _segment_matmul(op: Any, grad: tf.Tensor) -> Gradients:
    x, ptr, weights = op.inputs
    transposed = op.get_attr("transpose_weights")
    gradients = {}
    if is_needed(op, 0):
        gradients[0] = ops.segment_matmul(grad, ptr, ops.conj(weights), not transposed)
    if is_needed(op, 2):
        left, right = (grad, ops.conj(x)) if transposed else (ops.conj(x), grad)
        gradients[2] = ops.segment_outer(left, ptr, right)
    return gradients


@of_tensor_op("TfCsrSegmentOuter")
def _segment_outer(op: Any, grad: tf.Tensor) -> Gradients:
    x, ptr, y = op.inputs
    gradients = {}
    if is_needed(op, 0):
        gradients[0] = ops.segment_matmul(ops.conj(y), ptr, grad, transpose_weights=True)
    if is_needed(op, 2):
        gradients[2] = ops.segment_matmul(ops.conj(x), ptr, grad)
    return gradients


# For each `transpose` of the product, the grouped products that give the gradients by xs and by ys.
_GROUPED_GRADIENTS = {
    "none": (("grads", "ys", "ys"), ("xs", "grads", "xs")),
    "xs": (("ys", "grads", "ys"), ("xs", "grads", "none")),
    "ys": (("grads", "ys", "none"), ("grads", "xs", "xs")),
}


def _grouped_matmul(op: Any, *grads: tf.Tensor) -> Gradients:
    starts = {"xs": 0, "ys": len(grads)}

    def operands(name: str, members: list[int]) -> list[tf.Tensor]:
        return [
            grads[i] if name == "grads" else ops.conj(op.inputs[starts[name] + i]) for i in members
        ]

    gradients: Gradients = {}
    rules = _GROUPED_GRADIENTS[tf.compat.as_str(op.get_attr("transpose"))]
    for start, (left, right, transpose) in zip(starts.values(), rules, strict=True):
        members = [i for i, g in enumerate(grads) if g is not None and is_needed(op, start + i)]
        if members:
            products = ops.grouped_matmul(
                operands(left, members), operands(right, members), transpose
            )
            gradients.update(zip((start + i for i in members), products, strict=True))
    return gradients


register("TfCsrGroupedMatMul", _grouped_matmul)
