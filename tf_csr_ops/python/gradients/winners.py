"""Gradients of the max and min products.

Each element of such a product equals its winning term, which combines one value of each operand.
Only those two get a gradient.
"""

import tensorflow as tf

from tf_csr_ops.python.gradients.registry import Gradients, OpCall, of_tensor_op
from tf_csr_ops.python.runtime import ops


def by_winners(
    op: OpCall, winners: ops.Winners, names: tuple[str, str], grad: tf.Tensor
) -> Gradients:
    """The gradients by the two inputs with these names, which hold the operands' values."""
    positions = dict(zip(names, winners, strict=True))
    gradients = {}
    for name, other in (names, names[::-1]):
        if not op.needs(name):
            continue
        by_term = grad
        if op.attr("semiring") == ops.MAX_TIMES:
            by_term = grad * ops.take(op.input(other), positions[other])
        gradients[name] = ops.take_adjoint(by_term, positions[name], like=op.input(name))
    return gradients


@of_tensor_op("TfCsrSpmmGradientAtWinners")
def _spmm_gradient_at_winners(op: OpCall, grad_by_b: tf.Tensor) -> Gradients:
    a, b, product, semiring = (
        op.matrix("a"),
        op.input("b"),
        op.input("product"),
        op.attr("semiring"),
    )
    winners = ops.spmm_winners(a, b, product, op.attr("vectors"), semiring)
    at_winners = ops.take(grad_by_b, winners.in_b)
    if semiring != ops.MAX_TIMES:
        return {"grad": at_winners}
    return {
        "grad": at_winners * ops.take(a.values, winners.in_a),
        "a_values": ops.take_adjoint(at_winners * op.input("grad"), winners.in_a, like=a.values),
    }


@of_tensor_op("TfCsrTake")
def _take(op: OpCall, grad_taken: tf.Tensor) -> Gradients:
    return {"source": ops.take_adjoint(grad_taken, op.input("positions"), like=op.input("source"))}


@of_tensor_op("TfCsrTakeAdjoint")
def _take_adjoint(op: OpCall, grad_sums: tf.Tensor) -> Gradients:
    return {"values": ops.take(grad_sums, op.input("positions"))}


tf.no_gradient("TfCsrLargestEntries")
tf.no_gradient("TfCsrSparseWinners")
tf.no_gradient("TfCsrSpmmWinners")
