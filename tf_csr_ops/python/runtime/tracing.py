"""What a traced graph needs around our ops, so that its shapes are checked and XLA can compile it.

XLA must know each matrix's `dense_shape` as a constant. To arrange that, TensorFlow searches back
through the graph from the op that needs it, and makes a constant of every argument of the function
that it reaches. It follows all inputs of each op on the way. So in `m.T @ x`, it would go from the
product to the transpose, and from there to `m.values`, and the function would be compiled again
for each new value.

The search stops at TfCsrCheckShape. XLA gets its constant from that op's attribute if the static
shape is fully known, and otherwise from whatever constant reaches the op's input.

A function that is traced without XLA may later be called by one that is compiled, so all graphs get
these checks.
"""

from typing import Any

import tensorflow as tf

from tf_csr_ops.python.runtime import loader, tf_private
from tf_csr_ops.python.runtime.arrays import UNKNOWN_SHAPE

_ops = loader.load()

_CHECK = "TfCsrCheckShape"
_IS_DETOUR = "_tf_csr_is_detour"  # Marks the op by which the search gets around a check.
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
    if not _search_must_pass(dense_shape, shape):
        return checked
    # This is `checked`, but the search follows all inputs of the op, and so gets around the check.
    detour = tf.concat([checked, dense_shape[:0]], 0)
    tf_private.set_flag(detour.op, _IS_DETOUR, True)
    return detour


def shape_for_gradient(dense_shape: tf.Tensor) -> tf.Tensor:
    """The shape of a forward op's operand or result, in the form that its gradient should use.

    The gradient of a loop, a condition or a function gets the forward tensors from storage, where
    XLA no longer sees them as constants. So this makes a new constant where it can.
    """
    if isinstance(dense_shape, tf_private.EagerTensor):
        return dense_shape
    shape = static_shape(dense_shape)
    return tf.constant(shape.as_list(), tf.int32) if shape.is_fully_defined() else dense_shape


def constant_for_gradient(tensor: tf.Tensor) -> tf.Tensor:
    """`shape_for_gradient` for any other input that XLA needs as a constant."""
    value = None if isinstance(tensor, tf_private.EagerTensor) else tf.get_static_value(tensor)
    return tensor if value is None else tf.constant(value, tensor.dtype)


def checked_result_shape(dense_shape: tf.Tensor) -> tf.Tensor:
    """Finds what `check_shape` has made of an op's output, if the graph has it."""
    if isinstance(dense_shape, tf_private.EagerTensor):
        return dense_shape
    return next((op.outputs[0] for op in dense_shape.consumers() if op.type == _CHECK), dense_shape)


def static_shape(dense_shape: tf.Tensor) -> tf.TensorShape:
    """What tracing knows of the elements of `dense_shape`. An eager call needs none of it."""
    if isinstance(dense_shape, tf_private.EagerTensor):
        return UNKNOWN_SHAPE if tf.executing_eagerly() else tf.TensorShape(dense_shape.numpy())
    if _IS_DETOUR in dense_shape.op.node_def.attr:
        dense_shape = dense_shape.op.inputs[0]
    if dense_shape.op.type != _CHECK:
        return tf.TensorShape(tf.get_static_value(dense_shape))
    dims = dense_shape.op.get_attr("static_shape")
    return tf.TensorShape([None if dim < 0 else dim for dim in dims] or None)


def _search_must_pass(dense_shape: tf.Tensor, shape: tf.TensorShape) -> bool:
    """Whether the search is to go on past the check, to where `dense_shape` comes from."""
    if shape.is_fully_defined():
        # As a constant, an argument is checked while compiling. A check at each call would have a
        # GPU wait.
        return _is_argument_of_compiled_function(dense_shape)
    # Only an argument of the function can give the constant. But from the result of a call, the
    # search would go on to all arguments of that call.
    return not _is_result_of_call(dense_shape)


def _is_argument_of_compiled_function(tensor: tf.Tensor) -> bool:
    traces = tf_private.compiled_traces() if tensor.op.type == "Placeholder" else []
    return bool(traces) and tensor.graph is traces[0].graph


def _is_result_of_call(tensor: tf.Tensor) -> bool:
    while tensor.op.type == "Identity":
        tensor = tensor.op.inputs[0]
    return tensor.op.type in _CALLS
