"""Plans: the symbolic phase of a sparse product, kept for operands whose patterns do not change."""

from typing import NamedTuple

import tensorflow as tf

from tf_csr_ops.python.functional import sparse_products
from tf_csr_ops.python.functional.masks import fit_mask
from tf_csr_ops.python.functional.sparse import Operand, Sparse
from tf_csr_ops.python.runtime import ops
from tf_csr_ops.python.runtime.arrays import widened


class Plan(NamedTuple):
    """The three matrices are patterns: their `values` are None."""

    a: Sparse
    b: Sparse
    product: Sparse
    arrays: ops.PlanArrays
    transposes: tuple[bool, bool]


def make(
    a: Sparse, b: Sparse, transposes: tuple[bool, bool], mask: Sparse | None, max_bytes: tf.Tensor
) -> Plan:
    if mask is None:
        x, y = a, b
        if a.dtype != b.dtype:  # Only the pattern is wanted, so any values will do.
            x, y = (m.with_values(tf.zeros_like(m.col_indices, tf.float32)) for m in (a, b))
        product = sparse_products.whole(x, y, *transposes, algorithm="auto")
    else:
        pattern, shape = fit_mask(mask, a, b, *transposes)
        product = Sparse(*pattern.with_values(None), shape)
    patterns = ops.PlannedPatterns(a.pattern(), b.pattern(), product.pattern())
    arrays = ops.make_plan(patterns, max_bytes, *transposes)
    return Plan(
        a.with_values(None), b.with_values(None), product.with_values(None), arrays, transposes
    )


def multiply(plan: Plan, a: Operand, b: Operand) -> Sparse:
    """Each operand is a matrix on its planned pattern, or a vector of values for that."""
    x, y = _values_on(plan.a, a, "a"), _values_on(plan.b, b, "b")
    patterns = ops.PlannedPatterns(plan.a.pattern(), plan.b.pattern(), plan.product.pattern())
    values = ops.sum_planned(
        "product", widened(x), widened(y), patterns, plan.arrays, *plan.transposes
    )
    return plan.product.with_values(values if values.dtype == x.dtype else tf.cast(values, x.dtype))


def _values_on(planned: Sparse, operand: Operand, name: str) -> tf.Tensor:
    if not isinstance(operand, Sparse):
        if not operand.shape.is_compatible_with(planned.col_indices.shape):
            raise ValueError(
                f"{name} must be a sparse matrix on the planned pattern, or a vector of "
                f"{planned.col_indices.shape[0]} values, not a tensor of shape {operand.shape}"
            )
        return operand
    if _shares_pattern(operand, planned):
        return operand.values
    if not operand.shape.is_compatible_with(planned.shape):
        raise ValueError(f"{name} has shape {operand.shape}, but the plan is for {planned.shape}")
    return ops.check_pattern(operand.arrays(), planned.pattern())


def _shares_pattern(m: Sparse, n: Sparse) -> bool:
    return (
        m.col_indices is n.col_indices
        and m.row_pointers is n.row_pointers
        and m.dense_shape is n.dense_shape
    )
