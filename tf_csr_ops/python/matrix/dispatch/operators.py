"""The operators of a tensor or variable whose other operand is a CSRMatrix.

For `tensor @ m`, TensorFlow first calls `tf.matmul`. If that fails it tries `m.__rmatmul__`, but if
that fails too it reports the first error. For our error messages to be seen, `tf.matmul` and the
functions behind the other operators must therefore accept a matrix themselves.
"""

from typing import Any

import tensorflow as tf

from tf_csr_ops.python.matrix import arguments, refusals
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix
from tf_csr_ops.python.matrix.dispatch.registry import stands_in_for
from tf_csr_ops.python.matrix.matmul import matmul, matvec
from tf_csr_ops.python.runtime import tf_private


@stands_in_for(tf.matmul, "a", "b")
def _matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    output_type: Any = None,
    grad_a: bool = False,
    grad_b: bool = False,
) -> Any:
    """The parameters that go unused are hints for dense kernels."""
    product = matmul(a, b, transpose_a, transpose_b, adjoint_a, adjoint_b)
    if output_type is not None and arguments.value_dtype(output_type) != product.dtype:
        raise TypeError(
            f"a product with a CSRMatrix has its operands' dtype, {product.dtype.name}: "
            "cast them instead of passing output_type"
        )
    return product


@stands_in_for(tf.linalg.matvec, "a")
def _matvec(
    a: CSRMatrix,
    b: Any,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
) -> tf.Tensor:
    return matvec(a, b, transpose_a, adjoint_a)


# These call the matrix's methods by name, since a tensor's operator would lead back here.


@stands_in_for(tf.add, "x", "y")
@stands_in_for(tf_private.TENSOR_ADD, "x", "y")
def _add(x: Any, y: Any) -> Any:
    return x.__add__(y) if isinstance(x, CSRMatrix) else y.__radd__(x)


@stands_in_for(tf.subtract, "x", "y")
def _subtract(x: Any, y: Any) -> Any:
    return x.__sub__(y) if isinstance(x, CSRMatrix) else y.__rsub__(x)


@stands_in_for(tf.multiply, "x", "y")
def _multiply(x: Any, y: Any) -> Any:
    return x.__mul__(y) if isinstance(x, CSRMatrix) else y.__rmul__(x)


@stands_in_for(tf.truediv, "x", "y")
@stands_in_for(tf.divide, "x", "y")
def _divide(x: Any, y: Any) -> CSRMatrix:
    if not isinstance(x, CSRMatrix):
        refusals.refuse_division()
    return x.__truediv__(y)


@stands_in_for(tf.pow, "x")
def _pow(x: CSRMatrix, y: Any) -> CSRMatrix:
    return x.__pow__(y)


def _compare(*operands: Any, **options: Any) -> None:
    refusals.refuse_comparison()


for _api in tf.equal, tf.not_equal, tf.less, tf.less_equal, tf.greater, tf.greater_equal:
    stands_in_for(_api, "x", "y")(_compare)
for _api in tf_private.TENSOR_EQUALITY:
    stands_in_for(_api, "other")(_compare)
