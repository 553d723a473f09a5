"""MatMulPlan: a sparse product for operands whose patterns do not change."""

from typing import Any

import numpy as np
import tensorflow as tf

from tf_csr_ops.python.functional import plans
from tf_csr_ops.python.functional.sparse import Sparse, conjugate
from tf_csr_ops.python.matrix import arguments
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix, wrap
from tf_csr_ops.python.matrix.operands import as_operands, as_sparse
from tf_csr_ops.python.runtime import ops

_DEFAULT_MAX_BYTES = 2**30
_WORD_BYTES = 4

# The row pointers, the columns, and the shape as a tensor and as far as tracing knows it.
_Pattern = tuple[tf.Tensor, tf.Tensor, tf.Tensor, tf.TensorShape]


def _fields_of(m: Sparse) -> _Pattern:
    return m.row_pointers, m.col_indices, m.dense_shape, m.shape


def _as_pattern(fields: _Pattern) -> Sparse:
    row_pointers, col_indices, dense_shape, shape = fields
    return Sparse(row_pointers, col_indices, None, dense_shape, shape)


class MatMulPlan(tf.experimental.ExtensionType):  # type: ignore[misc]
    """The product of two sparse matrices, prepared for operands that keep their patterns.

    Most of a sparse product's time goes to finding the pattern of the result, and where each term
    belongs in it. A plan does that once. Calling it then only multiplies and adds, and so do its
    gradients. The result has a known size, so XLA can compile the call.

    A plan holds plain tensors and no values, so it serves any dtype and either device. It can be
    pickled. A `tf.function` can take it, return it or capture it, also in a SavedModel.

    Args:
        a: the left operand, which must be sparse. Only its pattern is read.
        b: the same for the right operand. Batch axes broadcast, as for `matmul`.
        transpose_a: whether to transpose the last two axes of `a` first.
        transpose_b: the same for `b`.
        adjoint_a: whether to conjugate and transpose `a` first.
        adjoint_b: the same for `b`.
        mask: a sparse matrix, whose values are ignored. The product is computed only at its
            entries, as for `matmul`.
        max_bytes: the most that `nbytes` may be, by default 1 GiB. More than 8 GiB is never used.
            If the whole plan would be larger, it covers the first rows, and the others are formed
            as a masked product in each call.

    Raises:
        ValueError: if the shapes do not fit, an operand is both transposed and adjoint, or
            `max_bytes` is negative.
        TypeError: if an operand or the mask is dense, a flag is not a bool, or `max_bytes` is not
            an integer.
        tf.errors.InvalidArgumentError: if an operand or the product has 2³¹ entries or more.

    Example:
        >>> a = csr.CSRMatrix.from_dense([[1, 2], [0, 3]])
        >>> plan = csr.MatMulPlan(a, a, transpose_b=True)
        >>> print(plan(a, 10 * a).to_dense().numpy())
        [[50. 60.]
         [60. 90.]]
    """

    # SavedModels store this name and those of the fields, so they must not change.
    __name__ = "tf_csr_ops.MatMulPlan"

    _a: _Pattern
    _b: _Pattern
    _product: _Pattern
    _arrays: tuple[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor]
    _transposes: tuple[bool, bool]
    _conjugates: tuple[bool, bool]

    def __init__(
        self,
        a: Any,
        b: Any,
        transpose_a: bool = False,
        transpose_b: bool = False,
        adjoint_a: bool = False,
        adjoint_b: bool = False,
        *,
        mask: Any = None,
        max_bytes: int | None = None,
    ) -> None:
        transposes = (
            arguments.transposes("a", transpose_a, adjoint_a),
            arguments.transposes("b", transpose_b, adjoint_b),
        )
        limit = _as_limit(_DEFAULT_MAX_BYTES if max_bytes is None else max_bytes)
        mask = None if mask is None else as_sparse(mask, "mask")
        plan = plans.make(as_sparse(a, "a"), as_sparse(b, "b"), transposes, mask, limit)
        self._a, self._b, self._product = map(_fields_of, (plan.a, plan.b, plan.product))
        self._arrays = tuple(plan.arrays)
        self._transposes = transposes
        self._conjugates = bool(adjoint_a), bool(adjoint_b)

    def __call__(self, a: Any, b: Any) -> CSRMatrix:
        """Multiplies two operands on the planned patterns.

        It is differentiable in the values of both, to any order.

        Args:
            a: a sparse matrix with the pattern that the plan was made for, or only its values.
                Those are a vector in the order of a CSRMatrix's `values`: by row, and then by
                column. A SciPy matrix's `data` may be in another order.
            b: the same for the right operand.

        Returns:
            What `matmul` gives with the plan's flags and mask. All results share one pattern.

        Raises:
            ValueError: if an operand has another shape, or a vector has another length.
            TypeError: if the dtypes differ.
            tf.errors.InvalidArgumentError: if a matrix has another pattern. Compiled by XLA for a
                GPU, the result is NaN instead.

        Example:
            >>> a = csr.CSRMatrix.from_dense([[1, 2], [0, 3]])
            >>> plan = csr.MatMulPlan(a, a)
            >>> print(plan(a, [1.0, 0.0, -1.0]).values.numpy())
            [ 1. -2. -3.]
        """
        x, y = as_operands(a, b, names=("a", "b"))
        conjugate_a, conjugate_b = self._conjugates
        patterns = _as_pattern(self._a), _as_pattern(self._b), _as_pattern(self._product)
        plan = plans.Plan(*patterns, ops.PlanArrays(*self._arrays), self._transposes)
        x, y = conjugate(x) if conjugate_a else x, conjugate(y) if conjugate_b else y
        return wrap(plans.multiply(plan, x, y))

    @property
    def nbytes(self) -> Any:
        """The memory of the plan, apart from the patterns that it shares with operands and results.

        It is an int, or a tensor if the plan's size is not known while tracing.

        Example:
            >>> csr.MatMulPlan(csr.eye(1000), csr.eye(1000)).nbytes
            18028
        """
        lengths = (
            x.shape[0] if x.shape[0] is not None else tf.size(x, tf.int64) for x in self._arrays
        )
        return _WORD_BYTES * sum(lengths)

    # A plan is used like a function, and `tf.function(plan)` needs to hash it.

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        a, b, product = (fields[-1] for fields in (self._a, self._b, self._product))
        return f"<MatMulPlan a={a} b={b} product={product}>"


def _as_limit(max_bytes: Any) -> tf.Tensor:
    if isinstance(max_bytes, bool) or not isinstance(max_bytes, int | np.integer):
        raise TypeError(f"max_bytes must be an integer, not {max_bytes!r}")
    limit = int(max_bytes)
    if limit < 0:
        raise ValueError(f"max_bytes must not be negative, but is {limit}")
    return arguments.on_host(min(limit, tf.int64.max), tf.int64)
