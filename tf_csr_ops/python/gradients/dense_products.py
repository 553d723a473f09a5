"""Gradients of the products with a dense operand."""

import tensorflow as tf

from tf_csr_ops.python.gradients.registry import Gradients, OpCall, of_matrix_op, of_tensor_op
from tf_csr_ops.python.gradients.sparse_products import factors_for_a, factors_for_b, transposes_of
from tf_csr_ops.python.gradients.winners import by_winners
from tf_csr_ops.python.runtime import ops, tf_private
from tf_csr_ops.python.runtime.arrays import Arrays, conj

# From this size of the dense operand on, a shared transpose beats a GPU's atomics. On an H100 they
# were about level at 16 columns, and a small matrix took longer to transpose than to scatter from.
# The rule goes by rows, because a traced function does not know a matrix's number of entries.
_MIN_ROWS_TO_SHARE, _MIN_WIDTH_TO_SHARE = 1 << 15, 32


@of_tensor_op("TfCsrSpmm")
def _spmm_in_any_semiring(op: OpCall, grad_product: tf.Tensor) -> Gradients:
    semiring = op.attr("semiring")
    if semiring == ops.PLUS_TIMES:
        return _spmm(op, grad_product)
    a, b, vectors = op.matrix("a"), op.input("b"), op.attr("vectors")
    if not op.needs("a_values"):
        by_b = ops.spmm_gradient_at_winners(a, b, op.result(), grad_product, vectors, semiring)
        return {"b": by_b}
    winners = ops.spmm_winners(a, b, op.result(), vectors, semiring)
    return by_winners(op, winners, ("a_values", "b"), grad_product)


@of_tensor_op("TfCsrSpmmToShape")
def _spmm(op: OpCall, grad_product: tf.Tensor) -> Gradients:
    a, b = op.matrix("a"), op.input("b")
    transpose_a, vectors = op.attr("transpose_a"), op.attr("vectors")
    gradients = {}
    if op.needs("a_values"):
        x, y = (conj(b), grad_product) if transpose_a else (grad_product, conj(b))
        gradients["a_values"] = ops.sddmm(x, y, a.pattern, vectors)
    if op.needs("b"):
        factor, transpose = a.conj(), not transpose_a
        if transpose and not vectors and _should_share_transpose(a, b):
            factor, transpose = ops.transpose(factor), False
        gradients["b"] = ops.spmm_like(factor, grad_product, transpose, vectors, like=b)
    return gradients


def _should_share_transpose(a: Arrays, b: tf.Tensor) -> bool:
    """Whether the gradient of `a @ b` should transpose `a` in an op of its own.

    A graph merges ops that have the same inputs, so all layers on one matrix then share that op. A
    single product leaves it to its kernel, which knows its device and may need no transpose.
    """
    if isinstance(a.values, tf_private.EagerTensor):
        return False
    if a.dense_shape.shape != [2] or b.shape.rank != 2:
        return False
    rows, width = (size or 0 for size in b.shape)
    if rows < _MIN_ROWS_TO_SHARE or width < _MIN_WIDTH_TO_SHARE:
        return False
    products = [op for op in a.values.consumers() if op.type == "TfCsrSpmm"]
    plain = False, ops.PLUS_TIMES.encode()
    return (
        sum((op.get_attr("transpose_a"), op.get_attr("semiring")) == plain for op in products) > 1
    )


@of_tensor_op("TfCsrSddmm")
def _sddmm(op: OpCall, grad_values: tf.Tensor) -> Gradients:
    return _by_dense_factors(op, op.pattern("mask").with_values(grad_values), op.attr("vectors"))


@of_matrix_op("TfCsrSelectedDenseMatMul")
def _selected_dense_matmul(op: OpCall, grad: Arrays) -> Gradients:
    return _by_dense_factors(op, grad, vectors=False)


def _by_dense_factors(op: OpCall, grad: Arrays, vectors: bool) -> Gradients:
    """The gradients of some entries of x yᵀ."""
    x, y = op.input("x"), op.input("y")
    gradients = {}
    if op.needs("x"):
        gradients["x"] = ops.spmm_like(grad, conj(y), transpose_a=False, vectors=vectors, like=x)
    if op.needs("y"):
        gradients["y"] = ops.spmm_like(grad, conj(x), transpose_a=True, vectors=vectors, like=y)
    return gradients


@of_tensor_op("TfCsrMixedMaskedMatMul")
def _mixed_masked_matmul(op: OpCall, grad_values: tf.Tensor) -> Gradients:
    sparse, dense = op.matrix("m"), op.input("dense")
    grad = op.pattern("mask").with_values(grad_values)
    sparse_is_a = op.attr("sparse_is_a")
    gradients = {}
    if op.needs("m_values"):
        factors = factors_for_a if sparse_is_a else factors_for_b
        x, y, *transposes = factors(conj(dense), grad, *transposes_of(op))
        gradients["m_values"] = ops.mixed_masked_matmul(x, y, sparse.pattern, *transposes)
    if op.needs("dense"):
        factors = factors_for_b if sparse_is_a else factors_for_a
        product = factors(sparse.conj(), grad, *transposes_of(op))
        gradients["dense"] = ops.matmul_to_dense(*product, shape=tf.shape(dense, tf.int32))
    return gradients


@of_tensor_op("TfCsrMatMulToDense")
def _matmul_to_dense(op: OpCall, grad_dense: tf.Tensor) -> Gradients:
    a, b = op.matrix("a"), op.matrix("b")
    gradients = {}
    if op.needs("a_values"):
        x, y, *transposes = factors_for_a(b.conj(), grad_dense, *transposes_of(op))
        gradients["a_values"] = ops.mixed_masked_matmul(x, y, a.pattern, *transposes)
    if op.needs("b_values"):
        x, y, *transposes = factors_for_b(a.conj(), grad_dense, *transposes_of(op))
        gradients["b_values"] = ops.mixed_masked_matmul(x, y, b.pattern, *transposes)
    return gradients


@of_tensor_op("TfCsrSegmentMatMul")
def _segment_matmul(op: OpCall, grad_product: tf.Tensor) -> Gradients:
    x, ptr, weights = op.input("x"), op.input("ptr"), op.input("weights")
    transposed = op.attr("transpose_weights")
    gradients = {}
    if op.needs("x"):
        gradients["x"] = ops.segment_matmul(grad_product, ptr, conj(weights), not transposed)
    if op.needs("weights"):
        left, right = (grad_product, conj(x)) if transposed else (conj(x), grad_product)
        gradients["weights"] = ops.segment_outer(left, ptr, right)
    return gradients


@of_tensor_op("TfCsrSegmentOuter")
def _segment_outer(op: OpCall, grad_products: tf.Tensor) -> Gradients:
    x, ptr, y = op.input("x"), op.input("ptr"), op.input("y")
    gradients = {}
    if op.needs("x"):
        gradients["x"] = ops.segment_matmul(conj(y), ptr, grad_products, transpose_weights=True)
    if op.needs("y"):
        gradients["y"] = ops.segment_matmul(conj(x), ptr, grad_products)
    return gradients


# The gradient of a grouped product by either input is another grouped product. For each value of
# the attribute `transpose` and each input, this gives that product's two operands and `transpose`.
_GROUPED_GRADIENTS = {
    "none": {"xs": ("grads", "ys", "ys"), "ys": ("xs", "grads", "xs")},
    "xs": {"xs": ("ys", "grads", "ys"), "ys": ("xs", "grads", "none")},
    "ys": {"xs": ("grads", "ys", "none"), "ys": ("grads", "xs", "xs")},
}


@of_tensor_op("TfCsrGroupedMatMul")
def _grouped_matmul(op: OpCall, grad_products: list[tf.Tensor | None]) -> Gradients:
    def operands(name: str, members: list[int]) -> list[tf.Tensor]:
        if name == "grads":
            return [grad_products[i] for i in members]
        tensors = op.input(name)
        return [conj(tensors[i]) for i in members]

    gradients = {}
    recipes = _GROUPED_GRADIENTS[op.attr("transpose")]
    for name, (left, right, transpose) in recipes.items():
        members = [i for i, g in enumerate(grad_products) if g is not None and op.needs(name, i)]
        if members:
            xs, ys = operands(left, members), operands(right, members)
            by_member = dict(zip(members, ops.grouped_matmul(xs, ys, transpose), strict=True))
            gradients[name] = [by_member.get(i) for i in range(len(grad_products))]
    return gradients
