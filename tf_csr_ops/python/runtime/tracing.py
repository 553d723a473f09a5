"""What a traced graph needs around our ops, so that its shapes are checked and XLA can compile it.

XLA must know each matrix's `dense_shape` as a constant. To arrange that, TensorFlow searches back
through the graph from the op that needs it, and makes a constant of every argument of the function
that it reaches. It follows all inputs of each op on the way. So in `m.T @ x`, it would go from the
product to the transpose, and from there to `m.values`, and the function would be compiled again
for each new value.

The search stops at TfCsrCheckShape. XLA gets its constant from that op's attribute if the static
shape is fully known, and otherwise from whatever constant reaches the op's input.

A function cannot tell while it is traced whether it will be compiled, so all graphs get the same.
"""

from typing import Any

import tensorflow as tf

from tf_csr_ops.python.runtime import loader, tf_private
from tf_csr_ops.python.runtime.arrays import UNKNOWN_SHAPE

_ops = loader.load()

_CHECK = "TfCsrCheckShape"
# The ops that run a function.
_CALLS = {
    "PartitionedCall",
    "StatefulPartitionedCall",
    *(prefix + op for prefix in ("", "Stateless") for op in ("If", "Case", "While")),
}


def unclustered(outputs: Any) -> Any:
    """Returns an op's outputs. In a graph, it marks the op so that auto-clustering leaves it out.

    The mark does not hinder `jit_compile=True`. cc/xla/lowering.cc compiles only the nodes that
    have it, and says why.
    """
    if type(outputs) is tf_private.EagerTensor:  # The usual eager call needs no more time.
        return outputs
    first = outputs[0] if isinstance(outputs, tuple | list) else outputs
    if not isinstance(first, tf_private.EagerTensor):
        tf_private.set_flag(first.op, "_XlaCompile", False)
    return outputs


def check_shape(dense_shape: tf.Tensor, shape: tf.TensorShape) -> tf.Tensor:
    """Returns `dense_shape`. In a graph, it fails at run time unless that fits the static `shape`.

    Each shape that an op gives goes through here, to stop the search.
    """
    if isinstance(dense_shape, tf_private.EagerTensor):
        return dense_shape
    dims = [] if shape.rank is None else [-1 if dim is None else dim for dim in shape]
    return unclustered(_ops.tf_csr_check_shape(dense_shape, static_shape=dims))


def check_operand_shape(dense_shape: tf.Tensor, shape: tf.TensorShape) -> tf.Tensor:
    """`check_shape` for a symbolic shape that an op is about to take.

    A tf.while_loop can change `dense_shape` without noticing that `shape` is no longer true.
    """
    if dense_shape.op.type == _CHECK and static_shape(dense_shape).is_subtype_of(shape):
        return dense_shape
    checked = check_shape(dense_shape, shape)
    # From the result of a call, the search would go on to all arguments of that call.
    if shape.is_fully_defined() or _is_result_of_call(dense_shape):
        return checked
    # Here the constant must come from an argument of the function, so the search has to get past
    # the check. The maximum of two equal tensors gives it a second path, and keeps the check alive.
    return tf.maximum(dense_shape, checked)


def shape_for_gradient(dense_shape: tf.Tensor) -> tf.Tensor:
    """The shape of a forward op's operand or result, in the form that its gradient should use.

    The gradient of a loop, a condition or a function gets the forward tensors from storage, where
    XLA no longer sees them as constants. So this makes a new constant where it can.
    """
    if isinstance(dense_shape, tf_private.EagerTensor):
        return dense_shape
    shape = static_shape(dense_shape)
    return tf.constant(shape.as_list(), tf.int32) if shape.is_fully_defined() else dense_shape


def checked_result_shape(dense_shape: tf.Tensor) -> tf.Tensor:
    """Finds what `check_shape` has made of an op's output, if the graph has it."""
    if isinstance(dense_shape, tf_private.EagerTensor):
        return dense_shape
    return next((op.outputs[0] for op in dense_shape.consumers() if op.type == _CHECK), dense_shape)


def static_shape(dense_shape: tf.Tensor) -> tf.TensorShape:
    """What tracing knows of the elements of `dense_shape`. An eager call needs none of it."""
    if isinstance(dense_shape, tf_private.EagerTensor):
        return UNKNOWN_SHAPE if tf.executing_eagerly() else tf.TensorShape(dense_shape.numpy())
    if dense_shape.op.type != _CHECK:
        return tf.TensorShape(tf.get_static_value(dense_shape))
    dims = dense_shape.op.get_attr("static_shape")
    return tf.TensorShape([None if dim < 0 else dim for dim in dims] or None)


def _is_result_of_call(tensor: tf.Tensor) -> bool:
    while tensor.op.type == "Identity":
        tensor = tensor.op.inputs[0]
    return tensor.op.type in _CALLS
