"""The ops of cc/ops, on tuples of tensors. Arguments are neither converted nor checked here."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tf_csr_ops.python.runtime import loader, tf_private

_ops = loader.load()


class Pattern(NamedTuple):
    row_pointers: tf.Tensor
    col_indices: tf.Tensor
    dense_shape: tf.Tensor

    def with_values(self, values: tf.Tensor) -> "Arrays":
        return Arrays(self.row_pointers, self.col_indices, values, self.dense_shape)


class Arrays(NamedTuple):
    row_pointers: tf.Tensor
    col_indices: tf.Tensor
    values: tf.Tensor
    dense_shape: tf.Tensor

    @property
    def pattern(self) -> Pattern:
        return Pattern(self.row_pointers, self.col_indices, self.dense_shape)

    def conj(self) -> "Arrays":
        return self.pattern.with_values(conj(self.values))


def conj(x: tf.Tensor) -> tf.Tensor:
    return tf.math.conj(x) if x.dtype.is_complex else x


def _matrix_op(name: str, run: Callable[..., Any], *inputs: tf.Tensor, **attrs: Any) -> Arrays:
    """Runs an op that gives a matrix.

    An eager tape fills in zeros for each output that has no gradient, and for the columns that can
    cost more than the op. So it is told that the op takes the result's pattern as further inputs,
    and gives only the values.
    """
    if not (tf_private.could_possibly_record() and tf.executing_eagerly()):
        return Arrays(*run(*inputs, **attrs))
    with tf_private.stop_recording():
        result = Arrays(*run(*inputs, **attrs))
    tf_private.record_op(name, [*inputs, *result.pattern], attrs, result.values)
    return result


def matmul(a: Arrays, b: Arrays, transpose_a: bool, transpose_b: bool, algorithm: str) -> Arrays:
    attrs = {"transpose_a": transpose_a, "transpose_b": transpose_b, "algorithm": algorithm}
    return _matrix_op("TfCsrMatMul", _ops.tf_csr_mat_mul, *a, *b, **attrs)


def masked_matmul(
    a: Arrays, b: Arrays, mask: Pattern, transpose_a: bool, transpose_b: bool
) -> tf.Tensor:
    """The product's values on `mask`, summed over the batch axes that it lacks."""
    return _ops.tf_csr_masked_mat_mul(
        *a, *b, *mask, transpose_a=transpose_a, transpose_b=transpose_b
    )


def matmul_gradients(
    a: Arrays, b: Arrays, grad: Arrays, transpose_a: bool, transpose_b: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    """Those of a real product by the values of `a` and of `b`, from one walk where that pays."""
    by_a, by_b = _ops.tf_csr_mat_mul_gradients(*a, *b, *grad, transpose_a, transpose_b)
    return by_a, by_b


def repeat_mask(mask: Pattern, a_dense_shape: tf.Tensor, b_dense_shape: tf.Tensor) -> Pattern:
    """Repeats `mask` over the batch axes of two other shapes."""
    return Pattern(*_ops.tf_csr_repeat_mask(*mask, a_dense_shape, b_dense_shape))


class Selection(NamedTuple):
    """Scalars on the host."""

    top_k: tf.Tensor
    threshold: tf.Tensor
    use_threshold: bool


def selected_matmul(
    a: Arrays, b: Arrays, transpose_a: bool, transpose_b: bool, selection: Selection
) -> Arrays:
    *limits, use_threshold = selection
    attrs = {"transpose_a": transpose_a, "transpose_b": transpose_b, "use_threshold": use_threshold}
    return _matrix_op("TfCsrSelectedMatMul", _ops.tf_csr_selected_mat_mul, *a, *b, *limits, **attrs)


def select(m: Arrays, selection: Selection) -> Arrays:
    *limits, use_threshold = selection
    return _matrix_op("TfCsrSelect", _ops.tf_csr_select, *m, *limits, use_threshold=use_threshold)


def kron(a: Arrays, b: Arrays) -> Arrays:
    return _matrix_op("TfCsrKron", _ops.tf_csr_kron, *a, *b)


def kron_adjoint(
    weights: tf.Tensor, other: Arrays, target: Pattern, target_is_left: bool
) -> tf.Tensor:
    """The gradient of a real `kron` by one factor, where `weights` is that by its values."""
    return _ops.tf_csr_kron_adjoint(weights, *other, *target, target_is_left=target_is_left)


def spmm(a: Arrays, b: tf.Tensor, transpose_a: bool, vectors: bool) -> tf.Tensor:
    """With `vectors`, `b` and the result lack their last axis."""
    return _ops.tf_csr_spmm(*a, b, transpose_a, vectors)


def spmm_like(
    a: Arrays, b: tf.Tensor, transpose_a: bool, vectors: bool, like: tf.Tensor
) -> tf.Tensor:
    """`spmm`, summed over the batch axes that `like` lacks."""
    return _ops.tf_csr_spmm_to_shape(*a, b, tf.shape(like, tf.int32), transpose_a, vectors)


def sddmm(x: tf.Tensor, y: tf.Tensor, mask: Pattern, vectors: bool) -> tf.Tensor:
    """The values of x yᵀ on `mask`, summed over the batch axes that it lacks."""
    return _ops.tf_csr_sddmm(x, y, *mask, vectors)


def mixed_masked_matmul(
    a: Any, b: Any, mask: Pattern, transpose_a: bool, transpose_b: bool
) -> tf.Tensor:
    """`masked_matmul` where one operand is a dense tensor."""
    sparse_is_a = isinstance(a, Arrays)
    sparse, dense = (a, b) if sparse_is_a else (b, a)
    return _ops.tf_csr_mixed_masked_mat_mul(
        *sparse, dense, *mask, sparse_is_a, transpose_a, transpose_b
    )


def segment_matmul(
    x: tf.Tensor, ptr: tf.Tensor, weights: tf.Tensor, transpose_weights: bool = False
) -> tf.Tensor:
    return _ops.tf_csr_segment_mat_mul(x, ptr, weights, transpose_weights)


def segment_outer(x: tf.Tensor, ptr: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    """xᵀ y over each segment of their rows."""
    return _ops.tf_csr_segment_outer(x, ptr, y)


def grouped_matmul(
    xs: Sequence[tf.Tensor], ys: Sequence[tf.Tensor], transpose: str = "none"
) -> list[tf.Tensor]:
    """`transpose` may be "xs" or "ys"."""
    return list(_ops.tf_csr_grouped_mat_mul(xs, ys, transpose))


def from_csr(
    row_pointers: tf.Tensor, col_indices: tf.Tensor, values: tf.Tensor, shape: tf.Tensor
) -> Arrays:
    inputs = (row_pointers, col_indices, values, shape)
    return _matrix_op("TfCsrFromCsr", _ops.tf_csr_from_csr, *inputs)


def from_coo(indices: tf.Tensor, values: tf.Tensor, shape: tf.Tensor) -> Arrays:
    return _matrix_op("TfCsrFromCoo", _ops.tf_csr_from_coo, indices, values, shape)


def from_dense(dense: tf.Tensor) -> Arrays:
    return _matrix_op("TfCsrFromDense", _ops.tf_csr_from_dense, dense)


def add(a: Arrays, b: Arrays) -> Arrays:
    return _matrix_op("TfCsrAdd", _ops.tf_csr_add, *a, *b)


def prune(m: Arrays) -> Arrays:
    return _matrix_op("TfCsrPrune", _ops.tf_csr_prune, *m)


def transpose(m: Arrays) -> Arrays:
    return _matrix_op("TfCsrTranspose", _ops.tf_csr_transpose, *m)


def indices(pattern: Pattern) -> tf.Tensor:
    return _ops.tf_csr_indices(*pattern)


def gather(m: Arrays, indices: tf.Tensor) -> tf.Tensor:
    """The value at each of the [n, rank] indices, or zero."""
    return _ops.tf_csr_gather(*m, indices)


def sample(m: Arrays, pattern: Pattern) -> tf.Tensor:
    """The value at each entry of `pattern`, or zero, summed over the batch axes that it lacks."""
    return _ops.tf_csr_sample(*m, *pattern)


def spread(dense: tf.Tensor, pattern: Pattern) -> tf.Tensor:
    """The element of `dense`, broadcast, at each entry of `pattern`."""
    return _ops.tf_csr_spread(dense, *pattern)


def reduce(m: Arrays, shape: tf.Tensor) -> tf.Tensor:
    """Sums `m` to a dense tensor whose `shape` broadcasts to that of `m`."""
    return _ops.tf_csr_reduce(*m, shape)


def check_shape(dense_shape: tf.Tensor, shape: tf.TensorShape) -> tf.Tensor:
    """`dense_shape`, once it has turned out to fit `shape`, whose rank is known."""
    dims = [-1 if dim is None else dim for dim in shape]
    return _ops.tf_csr_check_shape(dense_shape, static_shape=dims)


def check_values(values: tf.Tensor, col_indices: tf.Tensor) -> tf.Tensor:
    """`values`, once there has turned out to be one for each entry."""
    return _ops.tf_csr_check_values(values, col_indices)


def from_variant(variant: tf.Tensor, dtype: tf.DType) -> Arrays:
    return _matrix_op("TfCsrFromVariant", _ops.tf_csr_from_variant, variant, T=dtype)


def to_variant(m: Arrays, static_shape: tf.TensorShape) -> tf.Tensor:
    return _ops.tf_csr_to_variant(*m, static_shape=static_shape)


def sample_to_variant(m: Arrays, like: tf.Tensor) -> tf.Tensor:
    """A variant with the values of `m` at the entries of `like`, in its stored order."""
    return _ops.tf_csr_sample_to_variant(like, *m)
