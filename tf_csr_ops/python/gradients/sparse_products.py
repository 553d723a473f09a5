"""Gradients of the products of two sparse matrices."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_csr_ops.python.gradients.registry import (
    SECOND_VALUES,
    VALUES,
    Gradients,
    is_needed,
    last_pattern,
    matrix_input,
    of_matrix_op,
    of_tensor_op,
    register,
)
from tf_csr_ops.python.runtime import ops
from tf_csr_ops.python.runtime.ops import Arrays

# Two operands, and whether each is transposed.
Factors = tuple[Any, Any, bool, bool]


def left_factors(b: Any, grad: Arrays, transpose_a: bool, transpose_b: bool) -> Factors:
    """The product that is the gradient by `a`. `b` is conjugated already."""
    return (b, grad, transpose_b, True) if transpose_a else (grad, b, False, not transpose_b)


def right_factors(a: Any, grad: Arrays, transpose_a: bool, transpose_b: bool) -> Factors:
    """The product that is the gradient by `b`. `a` is conjugated already."""
    return (grad, a, True, transpose_a) if transpose_b else (a, grad, not transpose_a, False)


def product_gradients(
    a: Arrays, b: Arrays, grad: Arrays, transposes: Sequence[bool], needed: Sequence[bool]
) -> tuple[tf.Tensor | None, tf.Tensor | None]:
    """The gradients of a product by the values of `a` and of `b`, where they are `needed`."""
    if all(needed):
        return ops.matmul_gradients(a.conj(), b.conj(), grad, *transposes)
    by_a = by_b = None
    if needed[0]:
        x, y, *flags = left_factors(b.conj(), grad, *transposes)
        by_a = ops.masked_matmul(x, y, a.pattern, *flags)
    if needed[1]:
        x, y, *flags = right_factors(a.conj(), grad, *transposes)
        by_b = ops.masked_matmul(x, y, b.pattern, *flags)
    return by_a, by_b


def _transposes(op: Any) -> tuple[bool, bool]:
    return op.get_attr("transpose_a"), op.get_attr("transpose_b")


def _by_operands(op: Any, a: Arrays, b: Arrays, grad: Arrays) -> Gradients:
    needed = [is_needed(op, index) for index in (VALUES, SECOND_VALUES)]
    by_a, by_b = product_gradients(a, b, grad, _transposes(op), needed)
    return {VALUES: by_a, SECOND_VALUES: by_b}


def _product_gradients(op: Any, grad: Arrays) -> Gradients:
    return _by_operands(op, matrix_input(op), matrix_input(op, 4), grad)


of_matrix_op("TfCsrMatMul")(_product_gradients)
of_matrix_op("TfCsrSelectedMatMul")(_product_gradients)


@of_tensor_op("TfCsrMaskedMatMul")
def _masked_matmul(op: Any, grad: tf.Tensor) -> Gradients:
    return _product_gradients(op, last_pattern(op).with_values(grad))


def _matmul_gradients(op: Any, grad_by_a: tf.Tensor, grad_by_b: tf.Tensor) -> Gradients:
    """Each result is linear in the incoming gradient and in the other operand."""
    a, b, incoming = (matrix_input(op, start) for start in (0, 4, 8))
    u, v = a.pattern.with_values(grad_by_a), b.pattern.with_values(grad_by_b)
    gradients = _by_operands(op, u.conj(), v.conj(), incoming.conj())
    if is_needed(op, 8 + VALUES):
        gradients[8 + VALUES] = sum(
            ops.masked_matmul(x, y, incoming.pattern, *_transposes(op))
            for x, y in ((u, b.conj()), (a.conj(), v))
        )
    return gradients


register("TfCsrMatMulGradients", _matmul_gradients)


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
