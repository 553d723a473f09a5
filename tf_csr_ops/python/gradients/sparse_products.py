"""Gradients of the products of two sparse matrices.

If G is the gradient by C = A B, the gradient by A is G Bᴴ and that by B is Aᴴ G. Only their values
on the patterns of A and B are wanted, so each is a masked product.
"""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_csr_ops.python.gradients.registry import Gradients, OpCall, of_matrix_op, of_tensor_op
from tf_csr_ops.python.gradients.winners import by_winners
from tf_csr_ops.python.runtime import ops
from tf_csr_ops.python.runtime.arrays import Arrays, conj

# The two operands of a product, and whether each is transposed.
Factors = tuple[Any, Any, bool, bool]


def factors_for_a(b: Any, grad: Any, transpose_a: bool, transpose_b: bool) -> Factors:
    """The factors whose product is the gradient by `a`. The caller has conjugated `b`."""
    return (b, grad, transpose_b, True) if transpose_a else (grad, b, False, not transpose_b)


def factors_for_b(a: Any, grad: Any, transpose_a: bool, transpose_b: bool) -> Factors:
    """The factors whose product is the gradient by `b`. The caller has conjugated `a`."""
    return (grad, a, True, transpose_a) if transpose_b else (a, grad, not transpose_a, False)


def transposes_of(op: OpCall) -> tuple[bool, bool]:
    return op.attr("transpose_a"), op.attr("transpose_b")


def product_gradients(
    a: Arrays, b: Arrays, grad: Arrays, transposes: Sequence[bool], needs_a: bool, needs_b: bool
) -> tuple[tf.Tensor | None, tf.Tensor | None]:
    """The gradients of a product by the values of `a` and of `b`, or None where not needed."""
    if needs_a and needs_b:
        return ops.matmul_gradients(a.conj(), b.conj(), grad, *transposes)
    by_a = by_b = None
    if needs_a:
        x, y, transpose_x, transpose_y = factors_for_a(b.conj(), grad, *transposes)
        by_a = ops.masked_matmul(x, y, a.pattern, transpose_x, transpose_y)
    if needs_b:
        x, y, transpose_x, transpose_y = factors_for_b(a.conj(), grad, *transposes)
        by_b = ops.masked_matmul(x, y, b.pattern, transpose_x, transpose_y)
    return by_a, by_b


def _by_operands(op: OpCall, a: Arrays, b: Arrays, grad: Arrays) -> Gradients:
    needed = op.needs("a_values"), op.needs("b_values")
    by_a, by_b = product_gradients(a, b, grad, transposes_of(op), *needed)
    return {"a_values": by_a, "b_values": by_b}


@of_matrix_op("TfCsrSelectedMatMul", "TfCsrSelectedMatMulExcept")
def _selected_matmul(op: OpCall, grad: Arrays) -> Gradients:
    return _by_operands(op, op.matrix("a"), op.matrix("b"), grad)


@of_matrix_op("TfCsrMatMul")
def _matmul(op: OpCall, grad: Arrays) -> Gradients:
    a, b, semiring = op.matrix("a"), op.matrix("b"), op.attr("semiring")
    if semiring == ops.PLUS_TIMES:
        return _by_operands(op, a, b, grad)
    product = grad.pattern.with_values(op.result())
    winners = ops.sparse_winners(a, b, product, *transposes_of(op), semiring)
    return by_winners(op, winners, ("a_values", "b_values"), grad.values)


@of_tensor_op("TfCsrMaskedMatMul")
def _masked_matmul(op: OpCall, grad_values: tf.Tensor) -> Gradients:
    return _matmul(op, op.pattern("mask").with_values(grad_values))


@of_tensor_op("TfCsrMatMulGradients")
def _matmul_gradients(op: OpCall, grad_by_a: tf.Tensor, grad_by_b: tf.Tensor) -> Gradients:
    """The op gives G Bᵀ and Aᵀ G. Let U and V be the gradients by those two results.

    The gradients by A and B are then those of a product U V whose own gradient is G, and the
    gradient by G is U B + A V on the pattern of G, with conjugates if the dtype is complex.
    """
    a, b, g = op.matrix("a"), op.matrix("b"), op.matrix("grad")
    u, v = a.pattern.with_values(grad_by_a), b.pattern.with_values(grad_by_b)
    gradients = _by_operands(op, u.conj(), v.conj(), g.conj())
    if op.needs("grad_values"):
        gradients["grad_values"] = sum(
            ops.masked_matmul(x, y, g.pattern, *transposes_of(op))
            for x, y in ((u, b.conj()), (a.conj(), v))
        )
    return gradients


@of_matrix_op("TfCsrKron")
def _kron(op: OpCall, grad: Arrays) -> Gradients:
    a, b = op.matrix("a"), op.matrix("b")
    return {
        name: ops.kron_adjoint(grad.values, other.conj(), target.pattern, target is a)
        for name, target, other in (("a_values", a, b), ("b_values", b, a))
        if op.needs(name)
    }


@of_tensor_op("TfCsrKronAdjoint")
def _kron_adjoint(op: OpCall, grad_values: tf.Tensor) -> Gradients:
    other, grad = op.matrix("other"), op.pattern("target").with_values(grad_values)
    target_is_left = op.attr("target_is_left")
    gradients = {}
    if op.needs("weights"):
        factors = (grad, other.conj()) if target_is_left else (other.conj(), grad)
        gradients["weights"] = ops.kron(*factors).values
    if op.needs("other_values"):
        gradients["other_values"] = ops.kron_adjoint(
            conj(op.input("weights")), grad, other.pattern, not target_is_left
        )
    return gradients
