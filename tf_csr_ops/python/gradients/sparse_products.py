"""Gradients of the products of two sparse matrices."""

from typing import Any

import tensorflow as tf

from tf_csr_ops.python import ops
from tf_csr_ops.python.gradients.registry import (
    SECOND_VALUES,
    VALUES,
    Gradients,
    is_needed,
    last_pattern,
    matrix_input,
    of_matrix_op,
    of_tensor_op,
)
from tf_csr_ops.python.ops import Arrays, Pattern

# Two operands, and whether each is transposed.
Factors = tuple[Any, Any, bool, bool]


def left_factors(b: Any, grad: Arrays, transpose_a: bool, transpose_b: bool) -> Factors:
    """The product that is the gradient by `a`. `b` is conjugated already."""
    return (b, grad, transpose_b, True) if transpose_a else (grad, b, False, not transpose_b)


def right_factors(a: Any, grad: Arrays, transpose_a: bool, transpose_b: bool) -> Factors:
    """The product that is the gradient by `b`. `a` is conjugated already."""
    return (grad, a, True, transpose_a) if transpose_b else (a, grad, not transpose_a, False)


def left_gradient(
    a: Pattern, b: Arrays, grad: Arrays, transpose_a: bool, transpose_b: bool
) -> tf.Tensor:
    """The gradient of a product by the values of `a`."""
    x, y, *flags = left_factors(b.conj(), grad, transpose_a, transpose_b)
    return ops.masked_matmul(x, y, a, *flags)


def right_gradient(
    a: Arrays, b: Pattern, grad: Arrays, transpose_a: bool, transpose_b: bool
) -> tf.Tensor:
    """The gradient of a product by the values of `b`."""
    x, y, *flags = right_factors(a.conj(), grad, transpose_a, transpose_b)
    return ops.masked_matmul(x, y, b, *flags)


def _product_gradients(op: Any, grad: Arrays) -> Gradients:
    a, b = matrix_input(op), matrix_input(op, 4)
    flags = op.get_attr("transpose_a"), op.get_attr("transpose_b")
    gradients = {}
    if is_needed(op, VALUES):
        gradients[VALUES] = left_gradient(a.pattern, b, grad, *flags)
    if is_needed(op, SECOND_VALUES):
        gradients[SECOND_VALUES] = right_gradient(a, b.pattern, grad, *flags)
    return gradients


of_matrix_op("TfCsrMatMul")(_product_gradients)
of_matrix_op("TfCsrSelectedMatMul")(_product_gradients)


@of_tensor_op("TfCsrMaskedMatMul")
def _masked_matmul(op: Any, grad: tf.Tensor) -> Gradients:
    return _product_gradients(op, last_pattern(op).with_values(grad))


@of_matrix_op("TfCsrKron")
def _kron(op: Any, grad: Arrays) -> Gradients:
    a, b = matrix_input(op), matrix_input(op, 4)
    return {
        index: ops.kron_adjoint(grad.values, other.conj(), target.pattern, target is a)
        for index, target, other in ((VALUES, a, b), (SECOND_VALUES, b, a))
        if is_needed(op, index)
    }


@of_tensor_op("TfCsrKronAdjoint")
def _kron_adjoint(op: Any, grad: tf.Tensor) -> Gradients:
    weights, other, target = op.inputs[0], matrix_input(op, 1), last_pattern(op).with_values(grad)
    target_is_left = op.get_attr("target_is_left")
    gradients = {}
    if is_needed(op, 0):
        factors = (target, other.conj()) if target_is_left else (other.conj(), target)
        gradients[0] = ops.kron(*factors).values
    if is_needed(op, 1 + VALUES):
        gradients[1 + VALUES] = ops.kron_adjoint(
            ops.conj(weights), target, other.pattern, not target_is_left
        )
    return gradients
