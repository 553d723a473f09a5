"""One function for each op of cc/core/api. Arguments are neither converted nor checked here.

The ops that only move a matrix's entries to new places are in `moves`.

Several ops sum "over the batch axes that a pattern lacks". That is the adjoint of broadcasting: if
the operands have batch axes that the given pattern or shape does not have, or has with size 1, the
result is summed along them. Gradients need it, since an operand may have been broadcast.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tf_csr_ops.python.runtime import loader, tf_private, tracing
from tf_csr_ops.python.runtime.arrays import (
    Arrays,
    Pattern,
    transposed_shape,
)
from tf_csr_ops.python.runtime.calls import matrix_op
from tf_csr_ops.python.runtime.tracing import unclustered

_ops = loader.load()

# The values of the attribute `semiring`. The latter two take only float32 and float64.
PLUS_TIMES, MAX_TIMES, MIN_PLUS = "plus_times", "max_times", "min_plus"


class Selection(NamedTuple):
    """Which entries of each row to keep. The two tensors are scalars that are read on the host."""

    top_k: tf.Tensor
    threshold: tf.Tensor
    use_threshold: bool


class Winners(NamedTuple):
    """For each element of a max or min product, where the two values of its winning term are."""

    in_a: tf.Tensor
    in_b: tf.Tensor


class AttentionInputs(NamedTuple):
    """The inputs of attention, in their order. cc/core/attention/attention.h has their shapes."""

    query: tf.Tensor
    key: tf.Tensor
    value: tf.Tensor
    bias: tf.Tensor  # It is read only if the attribute `has_bias` is set.
    mask: Pattern
    parameter: tf.Tensor  # The scale of a dot product, or the negative slope of an additive score.
    seed: tf.Tensor
    dropout: tf.Tensor


class PlannedPatterns(NamedTuple):
    """What a plan is made for. `product` is the pattern of the whole product, or a mask."""

    a: Pattern
    b: Pattern
    product: Pattern


class PlanArrays(NamedTuple):
    """A plan, as vectors of 32-bit words. cc/core/planned/planned.h says what they hold."""

    tile_pointers: tf.Tensor
    runs: tf.Tensor
    places: tf.Tensor
    b_positions: tf.Tensor


def matmul(
    a: Arrays, b: Arrays, transpose_a: bool, transpose_b: bool, algorithm: str, semiring: str
) -> Arrays:
    """The whole product of two sparse matrices."""
    attrs = {"transpose_a": transpose_a, "transpose_b": transpose_b, "algorithm": algorithm}
    return matrix_op("TfCsrMatMul", _ops.tf_csr_mat_mul, *a, *b, **attrs, semiring=semiring)


def matmul_to_dense(
    a: Arrays, b: Arrays, transpose_a: bool, transpose_b: bool, shape: tf.Tensor
) -> tf.Tensor:
    """`matmul` as a dense tensor, summed over the batch axes that `shape` lacks."""
    return unclustered(_ops.tf_csr_mat_mul_to_dense(*a, *b, shape, transpose_a, transpose_b))


def masked_matmul(
    a: Arrays,
    b: Arrays,
    mask: Pattern,
    transpose_a: bool,
    transpose_b: bool,
    semiring: str = PLUS_TIMES,
) -> tf.Tensor:
    """The product's values at the entries of `mask`, summed over the batch axes that it lacks."""
    return unclustered(
        _ops.tf_csr_masked_mat_mul(*a, *b, *mask, transpose_a, transpose_b, semiring)
    )


def matmul_gradients(
    a: Arrays, b: Arrays, grad: Arrays, transpose_a: bool, transpose_b: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    """The gradients of a product by the values of `a` and of `b`, without conjugating either.

    It gives what two calls of `masked_matmul` would, but shares their work where that is faster.
    """
    by_a, by_b = unclustered(_ops.tf_csr_mat_mul_gradients(*a, *b, *grad, transpose_a, transpose_b))
    return by_a, by_b


def make_plan(
    patterns: PlannedPatterns, max_bytes: tf.Tensor, transpose_a: bool, transpose_b: bool
) -> PlanArrays:
    """Lists the product's terms, for as many of its first entries as `max_bytes` allows."""
    a, b, product = patterns
    arrays = _ops.tf_csr_make_plan(*a, *b, *product, max_bytes, transpose_a, transpose_b)
    return PlanArrays(*unclustered(arrays))


def sum_planned(
    target: str,
    x: tf.Tensor,
    y: tf.Tensor,
    patterns: PlannedPatterns,
    arrays: PlanArrays,
    transpose_a: bool,
    transpose_b: bool,
) -> tf.Tensor:
    """The values on the pattern that `target` names, from `x` and `y` on the other two, in order.

    For "a" or "b" that is a gradient of the product, without conjugation.
    """
    a, b, product = patterns
    values = _ops.tf_csr_sum_planned(
        x, y, *a, *b, *product, *arrays, target, transpose_a, transpose_b
    )
    if not isinstance(values, tf_private.EagerTensor):
        values.set_shape(getattr(patterns, target).col_indices.shape)
    return unclustered(values)


def check_pattern(m: Arrays, planned: Pattern) -> tf.Tensor:
    """Returns the values of `m`, but fails at run time unless its pattern is `planned`."""
    return unclustered(_ops.tf_csr_check_pattern(*m, *planned))


def repeat_mask(
    mask: Pattern, a_dense_shape: tf.Tensor, b_dense_shape: tf.Tensor, static_shape: tf.TensorShape
) -> Pattern:
    """Broadcasts `mask` over the batch axes of two operands with the given shapes."""
    pattern = Pattern(*unclustered(_ops.tf_csr_repeat_mask(*mask, a_dense_shape, b_dense_shape)))
    return pattern._replace(dense_shape=tracing.check_shape(pattern.dense_shape, static_shape))


def selected_matmul(
    a: Arrays, b: Arrays, transpose_a: bool, transpose_b: bool, selection: Selection
) -> Arrays:
    """`select` of `matmul`, without ever holding the whole product."""
    *limits, use_threshold = selection
    attrs = {"transpose_a": transpose_a, "transpose_b": transpose_b, "use_threshold": use_threshold}
    return matrix_op("TfCsrSelectedMatMul", _ops.tf_csr_selected_mat_mul, *a, *b, *limits, **attrs)


def selected_matmul_except(
    a: Arrays,
    b: Arrays,
    transpose_a: bool,
    transpose_b: bool,
    excluded: Pattern,
    selection: Selection,
) -> Arrays:
    """`selected_matmul`, among the positions that `excluded` does not store."""
    *limits, use_threshold = selection
    attrs = {"transpose_a": transpose_a, "transpose_b": transpose_b, "use_threshold": use_threshold}
    run = _ops.tf_csr_selected_mat_mul_except
    return matrix_op("TfCsrSelectedMatMulExcept", run, *a, *b, *excluded, *limits, **attrs)


def selected_dense_matmul(
    x: tf.Tensor, y: tf.Tensor, excluded: Pattern, selection: Selection
) -> Arrays:
    """`selected_matmul_except` for the dense product x yᵀ."""
    *limits, use_threshold = selection
    run = _ops.tf_csr_selected_dense_mat_mul
    return matrix_op(
        "TfCsrSelectedDenseMatMul", run, x, y, *excluded, *limits, use_threshold=use_threshold
    )


def exclude(m: Arrays, excluded: Pattern) -> Arrays:
    """Drops the entries at the positions that `excluded` stores."""
    return matrix_op("TfCsrExclude", _ops.tf_csr_exclude, *m, *excluded)


def select(m: Arrays, selection: Selection) -> Arrays:
    """Keeps the entries of each row that pass the threshold and are among the `top_k` largest."""
    *limits, use_threshold = selection
    return matrix_op("TfCsrSelect", _ops.tf_csr_select, *m, *limits, use_threshold=use_threshold)


def kron(a: Arrays, b: Arrays) -> Arrays:
    """The Kronecker product."""
    return matrix_op("TfCsrKron", _ops.tf_csr_kron, *a, *b)


def kron_adjoint(
    weights: tf.Tensor, other: Arrays, target: Pattern, target_is_left: bool
) -> tf.Tensor:
    """The gradient of `kron` by the values of one factor, `target`, without conjugating `other`.

    `weights` is the gradient by the values of the Kronecker product.
    """
    return unclustered(
        _ops.tf_csr_kron_adjoint(weights, *other, *target, target_is_left=target_is_left)
    )


def spmm(
    a: Arrays, b: tf.Tensor, transpose_a: bool, vectors: bool, semiring: str = PLUS_TIMES
) -> tf.Tensor:
    """Sparse times dense. With `vectors`, `b` and the result hold vectors instead of matrices."""
    return unclustered(_ops.tf_csr_spmm(*a, b, transpose_a, vectors, semiring))


def spmm_like(
    a: Arrays, b: tf.Tensor, transpose_a: bool, vectors: bool, like: tf.Tensor
) -> tf.Tensor:
    """`spmm`, summed over the batch axes that `like` lacks."""
    return unclustered(
        _ops.tf_csr_spmm_to_shape(*a, b, tf.shape(like, tf.int32), transpose_a, vectors)
    )


def sddmm(x: tf.Tensor, y: tf.Tensor, mask: Pattern, vectors: bool) -> tf.Tensor:
    """The dense product x yᵀ at the entries of `mask`, summed over the batch axes that it lacks."""
    return unclustered(_ops.tf_csr_sddmm(x, y, *mask, vectors))


def mixed_masked_matmul(
    a: Any, b: Any, mask: Pattern, transpose_a: bool, transpose_b: bool
) -> tf.Tensor:
    """`masked_matmul` where one operand is a dense tensor."""
    sparse_is_a = isinstance(a, Arrays)
    sparse, dense = (a, b) if sparse_is_a else (b, a)
    return unclustered(
        _ops.tf_csr_mixed_masked_mat_mul(
            *sparse, dense, *mask, sparse_is_a, transpose_a, transpose_b
        )
    )


def spmm_winners(
    a: Arrays, b: tf.Tensor, product: tf.Tensor, vectors: bool, semiring: str
) -> Winners:
    """`product` is what `spmm` gave for the other arguments."""
    return Winners(*unclustered(_ops.tf_csr_spmm_winners(*a, b, product, vectors, semiring)))


def spmm_gradient_at_winners(
    a: Arrays, b: tf.Tensor, product: tf.Tensor, grad: tf.Tensor, vectors: bool, semiring: str
) -> tf.Tensor:
    """The gradient of a max or min `spmm` by `b`, in one op."""
    run = _ops.tf_csr_spmm_gradient_at_winners
    return unclustered(run(*a, b, product, grad, vectors, semiring))


def sparse_winners(
    a: Arrays, b: Arrays, product: Arrays, transpose_a: bool, transpose_b: bool, semiring: str
) -> Winners:
    """`product` is what `matmul` or `masked_matmul` gave for the other arguments."""
    winners = _ops.tf_csr_sparse_winners(*a, *b, *product, transpose_a, transpose_b, semiring)
    return Winners(*unclustered(winners))


def largest_entries(m: Arrays, shape: tf.Tensor) -> tf.Tensor:
    """Like `reduce`, but gives the position of the largest value instead of the sum."""
    return unclustered(_ops.tf_csr_largest_entries(*m, shape))


def take(source: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
    """The element of `source` at each flat position, or zero for the one that means "no term"."""
    return unclustered(_ops.tf_csr_take(source, positions))


def take_adjoint(values: tf.Tensor, positions: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    """Adds each value at its flat position, to zeros with the shape of `like`."""
    return unclustered(_ops.tf_csr_take_adjoint(values, positions, tf.shape(like, tf.int32)))


def softmax(m: Arrays, shape: tf.Tensor) -> tf.Tensor:
    """Each entry's share among those that `reduce` would sum together."""
    return unclustered(_ops.tf_csr_softmax(*m, shape))


def attention(inputs: AttentionInputs, score: str, has_bias: bool) -> tf.Tensor:
    """`score` is "dot" or "additive"."""
    return unclustered(_ops.tf_csr_attention(*tf.nest.flatten(inputs), score, has_bias))


def attention_gradients(
    inputs: AttentionInputs,
    grad: tf.Tensor,
    transposed: Arrays,
    score: str,
    has_bias: bool,
    with_by_bias: bool,
) -> list[tf.Tensor]:
    """The gradients by the query, key, value and bias. The last is [repeats, nnz, heads].

    `transposed` is the mask's transpose, with each entry's position in the mask as its value.
    """
    tensors = (*tf.nest.flatten(inputs), grad, *transposed.pattern, transposed.values)
    arguments = (*tensors, score, has_bias, with_by_bias)
    return list(unclustered(_ops.tf_csr_attention_gradients(*arguments)))


def dropout_factors(like: tf.Tensor, seed: tf.Tensor, dropout: tf.Tensor) -> tf.Tensor:
    """What attention's dropout multiplies each share by, if `like` is [repeats, nnz, heads]."""
    return unclustered(_ops.tf_csr_dropout_factors(like, seed, dropout))


def segment_matmul(
    x: tf.Tensor, ptr: tf.Tensor, weights: tf.Tensor, transpose_weights: bool = False
) -> tf.Tensor:
    """Multiplies each segment of the rows of `x` by its own matrix of weights."""
    return unclustered(_ops.tf_csr_segment_mat_mul(x, ptr, weights, transpose_weights))


def segment_outer(x: tf.Tensor, ptr: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    """For each segment of rows, the product xᵀ y of those rows of `x` and `y`."""
    return unclustered(_ops.tf_csr_segment_outer(x, ptr, y))


def grouped_matmul(
    xs: Sequence[tf.Tensor], ys: Sequence[tf.Tensor], transpose: str = "none"
) -> list[tf.Tensor]:
    """Multiplies dense matrices pair by pair. `transpose` is "none", "xs" or "ys"."""
    return list(unclustered(_ops.tf_csr_grouped_mat_mul(xs, ys, transpose)))


def from_csr(
    row_pointers: tf.Tensor,
    col_indices: tf.Tensor,
    values: tf.Tensor,
    shape: tf.Tensor,
    static_shape: tf.TensorShape,
) -> Arrays:
    """Validates the arrays, sorts each row, and sums the values that share a position."""
    inputs = (row_pointers, col_indices, values, shape)
    return matrix_op("TfCsrFromCsr", _ops.tf_csr_from_csr, *inputs, static_shape=static_shape)


def from_coo(
    indices: tf.Tensor, values: tf.Tensor, shape: tf.Tensor, static_shape: tf.TensorShape
) -> Arrays:
    """Validates [n, rank] indices, sorts them, and sums the values that share a position."""
    return matrix_op(
        "TfCsrFromCoo", _ops.tf_csr_from_coo, indices, values, shape, static_shape=static_shape
    )


def from_dense(dense: tf.Tensor) -> Arrays:
    """Stores the elements that are not zero."""
    return matrix_op("TfCsrFromDense", _ops.tf_csr_from_dense, dense)


def add(a: Arrays, b: Arrays) -> Arrays:
    """The sum, on the union of the two patterns."""
    return matrix_op("TfCsrAdd", _ops.tf_csr_add, *a, *b)


def multiply(a: Arrays, b: Arrays) -> Arrays:
    """The elementwise product, at the positions that both store."""
    return matrix_op("TfCsrMultiply", _ops.tf_csr_multiply, *a, *b)


def filter_entries(m: Arrays, keep: tf.Tensor) -> Arrays:
    """Keeps the entries whose bool in `keep` is true."""
    return matrix_op("TfCsrFilter", _ops.tf_csr_filter, *m, keep)


def band(m: Arrays, offsets: tf.Tensor) -> Arrays:
    """Keeps the diagonals from `offsets[0]` to `offsets[1]`."""
    return matrix_op("TfCsrBand", _ops.tf_csr_band, *m, offsets)


def find(m: Arrays, indices: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """For each column of [rank, n] indices: its place in the values or -1, and its value or 0."""
    places, values = unclustered(_ops.tf_csr_find(*m, indices))
    return places, values


def diagonal(m: Arrays, offset: tf.Tensor) -> tf.Tensor:
    """The elements on the diagonal `offset[0]` of each member."""
    return unclustered(_ops.tf_csr_diagonal(*m, offset))


def compact_columns(
    pattern: Pattern, table_shape: tf.Tensor, static_shape: tf.TensorShape
) -> tuple[Pattern, tf.Tensor]:
    """Renumbers the columns to those in use, and lists which those are."""
    *arrays, dense_shape, columns = unclustered(_ops.tf_csr_compact_columns(*pattern, table_shape))
    return Pattern._make((*arrays, tracing.check_shape(dense_shape, static_shape))), columns


def prune(m: Arrays) -> Arrays:
    """Drops the entries whose value is zero."""
    return matrix_op("TfCsrPrune", _ops.tf_csr_prune, *m)


def transpose(m: Arrays) -> Arrays:
    """Swaps the last two axes."""
    shape = transposed_shape(tracing.static_shape(m.dense_shape))
    return matrix_op("TfCsrTranspose", _ops.tf_csr_transpose, *m, static_shape=shape)


def indices(pattern: Pattern) -> tf.Tensor:
    """The position of each entry, as int64 [nnz, rank]."""
    return unclustered(_ops.tf_csr_indices(*pattern))


def gather(m: Arrays, indices: tf.Tensor) -> tf.Tensor:
    """The value of `m` at each of the [n, rank] indices, or zero where it stores none."""
    return unclustered(_ops.tf_csr_gather(*m, indices))


def sample(m: Arrays, pattern: Pattern) -> tf.Tensor:
    """`m` at each entry of `pattern`, or zero, summed over the batch axes that `pattern` lacks."""
    return unclustered(_ops.tf_csr_sample(*m, *pattern))


def spread(dense: tf.Tensor, pattern: Pattern) -> tf.Tensor:
    """Broadcasts `dense` to the shape of `pattern`, and gives its element at each entry."""
    return unclustered(_ops.tf_csr_spread(dense, *pattern))


def reduce(m: Arrays, shape: tf.Tensor) -> tf.Tensor:
    """Sums `m` to a dense tensor whose `shape` broadcasts to that of `m`."""
    return unclustered(_ops.tf_csr_reduce(*m, shape))


def check_values(values: tf.Tensor, col_indices: tf.Tensor) -> tf.Tensor:
    """Returns `values`, but fails at run time unless there is one value for each entry."""
    return unclustered(_ops.tf_csr_check_values(values, col_indices))


def from_variant(variant: tf.Tensor, dtype: tf.DType) -> Arrays:
    """Unpacks TensorFlow's own CSRSparseMatrix, and sorts its rows if they need it."""
    return matrix_op("TfCsrFromVariant", _ops.tf_csr_from_variant, variant, T=dtype)


def to_variant(m: Arrays, static_shape: tf.TensorShape) -> tf.Tensor:
    """Packs `m` as TensorFlow's own CSRSparseMatrix."""
    return unclustered(_ops.tf_csr_to_variant(*m, static_shape=static_shape))


def sample_to_variant(m: Arrays, like: tf.Tensor) -> tf.Tensor:
    """A variant with the entries of the variant `like`, in their order, and values from `m`."""
    return unclustered(_ops.tf_csr_sample_to_variant(like, *m))
