"""What a traced graph needs around our ops, so that its shapes are checked and XLA can compile it.

XLA must know each matrix's `dense_shape` as a constant. TensorFlow meets such a demand by walking
back through the graph, and treating every input of every op on the way as a constant too. If the
walk passed through a transpose, say, the matrix's values would become constants, and the function
would be compiled again whenever they change. The walk stops at TfCsrCheckShape, so this module puts
that op wherever the walk must end.

A function cannot tell while it is traced whether it will be compiled, so all graphs get the same.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tf_csr_ops.python.runtime import loader, tf_private

_ops = loader.load()

_ANY_RANK: list[int] = []
# These run a function. The walk would go from any of their outputs to all of their inputs.
_CALLS = {
    "PartitionedCall",
    "StatefulPartitionedCall",
    *(prefix + op for prefix in ("", "Stateless") for op in ("If", "Case", "While")),
}


def call(op: Callable[..., Any], *inputs: Any, **attrs: Any) -> Any:
    """Calls one of our ops. In a graph, it hides the node from XLA's auto-clustering.

    The mark does not hinder `jit_compile=True`. cc/xla/lowering.cc compiles only the nodes that
    have it, and says why.
    """
    outputs = op(*inputs, **attrs)
    if type(outputs) is tf_private.EagerTensor:  # The usual eager call needs no more time.
        return outputs
    first = outputs[0] if isinstance(outputs, (tuple, list)) else outputs
    if not isinstance(first, tf_private.EagerTensor):
        tf_private.set_flag(first.op, "_XlaCompile", False)
    return outputs


def shape_of_operand(dense_shape: tf.Tensor, shape: tf.TensorShape) -> tf.Tensor:
    """Returns the symbolic `dense_shape`, but fails at run time unless it fits the static `shape`.

    A tf.while_loop can change the one without noticing that the other is no longer true.
    """
    dims = _ANY_RANK if shape.rank is None else [-1 if dim is None else dim for dim in shape]
    checked = _check_shape(dense_shape, dims)
    if shape.is_fully_defined() or _source(dense_shape).op.type in _CALLS:
        return checked
    # The static shape does not give XLA its constant, so the walk needs a way around the check, to
    # reach the function's argument. The two operands are equal.
    return tf.maximum(dense_shape, checked)


def shape_of_result(dense_shape: tf.Tensor) -> tf.Tensor:
    """Returns `dense_shape`, without passing a demand for a constant on to the op that gave it."""
    if isinstance(dense_shape, tf_private.EagerTensor):
        return dense_shape
    return _check_shape(dense_shape, _ANY_RANK)


def static_dims(dense_shape: tf.Tensor) -> list[int] | None:
    """The elements of a symbolic shape, if all are known while tracing.

    The gradient of a loop or a condition gets its forward tensors from storage, where XLA no longer
    sees them as constants. So a gradient rule makes a new constant where it can.
    """
    if isinstance(dense_shape, tf_private.EagerTensor):
        return None
    if dense_shape.op.type == "TfCsrCheckShape":
        dims: list[int] = dense_shape.op.get_attr("static_shape")
        return dims if dims and min(dims) >= 0 else None
    value = tf.get_static_value(dense_shape)
    return None if value is None else list(value.tolist())


def _check_shape(dense_shape: tf.Tensor, dims: Sequence[int]) -> tf.Tensor:
    return call(_ops.tf_csr_check_shape, dense_shape, static_shape=dims)


def _source(tensor: tf.Tensor) -> tf.Tensor:
    while tensor.op.type == "Identity":
        tensor = tensor.op.inputs[0]
    return tensor
