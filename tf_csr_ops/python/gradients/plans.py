"""Gradients of a planned product.

One op gives the values on any of the three patterns from those on the other two. It is linear in
each of them, so its gradients are the same op with another target, and use the plan at any order.
"""

import tensorflow as tf

from tf_csr_ops.python.gradients.registry import Gradients, OpCall, of_tensor_op
from tf_csr_ops.python.gradients.sparse_products import transposes_of
from tf_csr_ops.python.runtime import ops
from tf_csr_ops.python.runtime.arrays import conj

_PATTERNS = ops.PlannedPatterns._fields


@of_tensor_op("TfCsrSumPlanned")
def _sum_planned(op: OpCall, grad_values: tf.Tensor) -> Gradients:
    patterns = ops.PlannedPatterns._make(map(op.pattern, _PATTERNS))
    arrays = ops.PlanArrays._make(map(op.input, ops.PlanArrays._fields))
    target = op.attr("target")
    # The pattern that each of the two inputs is on.
    inputs = dict(zip("xy", (each for each in _PATTERNS if each != target), strict=True))
    gradients = {}
    for name, other in ("x", "y"), ("y", "x"):
        if op.needs(name):
            known = {target: grad_values, inputs[other]: conj(op.input(other))}
            x, y = (known[each] for each in _PATTERNS if each in known)
            gradients[name] = ops.sum_planned(
                inputs[name], x, y, patterns, arrays, *transposes_of(op)
            )
    return gradients


@of_tensor_op("TfCsrCheckPattern")
def _check_pattern(op: OpCall, grad_values: tf.Tensor) -> Gradients:
    # A graph drops the forward check if only this gradient is wanted, so it checks again.
    grad = op.pattern("m").with_values(grad_values)
    return {"m_values": ops.check_pattern(grad, op.pattern("planned"))}


tf.no_gradient("TfCsrMakePlan")
