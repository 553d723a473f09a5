"""The elementwise functions that keep zero at zero, and so need only the stored values."""

import inspect
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix
from tf_csr_ops.python.matrix.dispatch.registry import stands_in_for

_OF_MATH = (
    *("abs", "negative", "sign", "square", "sqrt", "round", "rint", "floor", "ceil"),
    *("sin", "tan", "asin", "atan", "sinh", "tanh", "asinh", "atanh"),
    *("expm1", "log1p", "erf", "erfinv", "real", "imag", "conj", "angle"),
)
_OF_NN = "relu", "relu6", "leaky_relu", "elu", "selu", "gelu", "silu", "softsign"


def _apply_to_values(api: Callable[..., tf.Tensor]) -> None:
    operand = next(iter(inspect.signature(api).parameters))

    @stands_in_for(api, operand)
    def mapped(*args: Any, **options: Any) -> CSRMatrix:
        m, *others = args or [options.pop(operand)]
        result: CSRMatrix = m.map_values(lambda values: api(values, *others, **options))
        return result


for _module, _names in (tf.math, _OF_MATH), (tf.nn, _OF_NN):
    for _name in _names:
        _apply_to_values(getattr(_module, _name))
