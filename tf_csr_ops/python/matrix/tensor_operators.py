"""The operators of a tensor or variable whose other operand is a CSRMatrix.

For `tensor @ m`, TensorFlow first calls `tf.matmul`. If that fails it tries `m.__rmatmul__`, but if
that fails too it reports the first error. For our error messages to be seen, `tf.matmul` and the
functions behind the other operators must therefore accept a matrix themselves.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_csr_ops.python.matrix import arguments, refusals
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix
from tf_csr_ops.python.matrix.matmul import matmul
from tf_csr_ops.python.runtime import tf_private


def register() -> None:
    _dispatch(tf.matmul, _matmul, "a", "b")
    for api in tf.add, tf_private.TENSOR_ADD:
        _dispatch(api, _add, "x", "y")
    _dispatch(tf.subtract, _subtract, "x", "y")
    _dispatch(tf.multiply, _multiply, "x", "y")
    _dispatch(tf.truediv, _divide, "x", "y")
    for api in tf.equal, tf.not_equal, tf.less, tf.less_equal, tf.greater, tf.greater_equal:
        _dispatch(api, _compare, "x", "y")
    for api in tf_private.TENSOR_EQUALITY:
        _dispatch(api, _compare, "other")


def _dispatch(api: Callable[..., Any], function: Callable[..., Any], *parameters: str) -> None:
    """Makes `api` call `function` when one of its `parameters` is a matrix."""
    tf.experimental.dispatch_for_api(api, *({name: CSRMatrix} for name in parameters))(function)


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
    """Has the parameters of `tf.matmul`. Those that go unused are hints for dense kernels."""
    product = matmul(a, b, transpose_a, transpose_b, adjoint_a, adjoint_b)
    if output_type is not None and arguments.value_dtype(output_type) != product.dtype:
        raise TypeError(
            f"a product with a CSRMatrix has its operands' dtype, {product.dtype.name}: "
            "cast them instead of passing output_type"
        )
    return product


# These call the matrix's methods by name, since a tensor's operator would lead back here.


def _add(x: Any, y: Any) -> Any:
    return x.__add__(y) if isinstance(x, CSRMatrix) else y.__radd__(x)


def _subtract(x: Any, y: Any) -> Any:
    return x.__sub__(y) if isinstance(x, CSRMatrix) else y.__rsub__(x)


def _multiply(x: Any, y: Any) -> Any:
    return x.__mul__(y) if isinstance(x, CSRMatrix) else y.__rmul__(x)


def _divide(x: Any, y: Any) -> CSRMatrix:
    if not isinstance(x, CSRMatrix):
        raise TypeError(
            "cannot divide by a CSRMatrix, since the entries that it does not store are zero. "
            "Divide by m.to_dense(), or by m.values and pass the result to m.with_values()."
        )
    return x.__truediv__(y)


def _compare(*operands: Any, **options: Any) -> None:
    refusals.refuse_comparison()
