"""Registers a function with TensorFlow's dispatch."""

from collections.abc import Callable
from typing import Any, TypeVar

import tensorflow as tf

from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix

_Function = TypeVar("_Function", bound=Callable[..., Any])


def stands_in_for(
    api: Callable[..., Any], *parameters: str, kind: Any = CSRMatrix
) -> Callable[[_Function], _Function]:
    """Makes `api` call the decorated function when one of its `parameters` has this kind."""

    def register(function: _Function) -> _Function:
        tf.experimental.dispatch_for_api(api, *({name: kind} for name in parameters))(function)
        return function

    return register
