"""A sparse matrix as one of TensorFlow's linear operators."""

from typing import Any

import tensorflow as tf

from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix, as_matrix_or_tensor
from tf_csr_ops.python.matrix.matmul import matmul, matvec
from tf_csr_ops.python.matrix.operands import check_sparse
from tf_csr_ops.python.runtime import tf_private


class LinearOperator(tf.linalg.LinearOperator):  # type: ignore[misc]
    """A sparse matrix as `tf.linalg.experimental.conjugate_gradient` and its like take one.

    Products, the adjoint, the diagonal and the trace stay sparse, and are differentiable in the
    matrix's values. `solve`, `determinant`, `cholesky` and the like are TensorFlow's defaults,
    which first make the matrix dense.

    Args:
        m: a sparse matrix, or a batch of them. It is kept as the attribute `m`.
        **hints: `is_self_adjoint`, `is_positive_definite`, `is_non_singular`, `is_square` and
            `name`, as for any `tf.linalg.LinearOperator`. They are promises, and are not checked
            against the values.

    Raises:
        TypeError: if `m` is dense, or a hint is unknown.
        ValueError: if the hints contradict each other, or the shape.

    Example:
        >>> m = csr.diags([-1, 2, -1], offsets=[-1, 0, 1], shape=[3, 3])
        >>> operator = csr.LinearOperator(m, is_self_adjoint=True, is_positive_definite=True)
        >>> solution = tf.linalg.experimental.conjugate_gradient(operator, tf.constant([1.0, 0, 1]))
        >>> print(solution.x.numpy())
        [1. 1. 1.]
    """

    def __init__(self, m: Any, **hints: Any) -> None:
        check_sparse(m, "m")
        matrix: CSRMatrix = as_matrix_or_tensor(m)
        super().__init__(matrix.dtype, parameters={"m": matrix, **hints}, **hints)
        self.m = matrix
        size = matrix.shape.with_rank_at_least(2)[-2:]
        if self.is_square and size.is_fully_defined() and size[0] != size[1]:
            raise ValueError(f"the hints {hints} need a square matrix, not shape {matrix.shape}")

    def __getitem__(self, key: Any) -> "LinearOperator":
        """Indexes the batch axes, as for TensorFlow's own operators."""
        parts = key if isinstance(key, tuple) else (key,)
        rest = () if any(part is Ellipsis for part in parts) else (...,)
        return LinearOperator(
            **self.parameters | {"m": self.m[(*parts, *rest, slice(None), slice(None))]}
        )

    def _shape(self) -> tf.TensorShape:
        return self.m.shape

    def _shape_tensor(self) -> tf.Tensor:
        return self.m.dense_shape

    def _matmul(self, x: tf.Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> tf.Tensor:
        return matmul(self.m, x, adjoint_a=adjoint, adjoint_b=adjoint_arg)

    def _matvec(self, x: tf.Tensor, adjoint: bool = False) -> tf.Tensor:
        return matvec(self.m, x, adjoint_a=adjoint)

    def _to_dense(self) -> tf.Tensor:
        return self.m.to_dense()

    def _diag_part(self) -> tf.Tensor:
        return self.m.diagonal()

    @property
    def _composite_tensor_fields(self) -> tuple[str, ...]:
        return ("m",)


tf_private.make_composite(LinearOperator)
