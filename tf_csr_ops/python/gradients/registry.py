"""Lets a gradient rule use the names of an op's inputs and outputs, instead of their positions.

The names are those of the op's signature in cc/core/api. A rule reads the forward call through an
`OpCall`, and returns a dict of gradients by the names of the inputs:

    @of_matrix_op("TfCsrPrune")
    def _prune(op: OpCall, grad: Arrays) -> Gradients:
        return {"m_values": ops.sample(grad, op.pattern("m"))}
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import tensorflow as tf

from tf_csr_ops.python.runtime import tf_private, tracing
from tf_csr_ops.python.runtime.arrays import Arrays, Pattern

# Maps the name of an input to its gradient, or to a list of gradients if the input is a list of
# tensors. An input that is left out, or mapped to None, gets no gradient.
Gradients = dict[str, Any]

_Rule = TypeVar("_Rule", bound=Callable[..., Gradients])
# Maps the name of each input, or of each output, to its place in TensorFlow's flat list of them.
_Places = dict[str, int | slice]

_VALUES_OUTPUT = Arrays._fields.index("values")


class _Arguments:
    """The inputs, or the outputs, that an op's definition declares."""

    def __init__(self, definitions: Sequence[Any]) -> None:
        # A list of tensors names the attribute that holds its length. For one tensor that is "".
        self._length_attrs = {each.name: each.number_attr for each in definitions}
        # Without lists, the places are the same in every call.
        has_lists = any(self._length_attrs.values())
        self._fixed_places = None if has_lists else self._find_places(op=None)

    def places(self, op: Any) -> _Places:
        return self._fixed_places or self._find_places(op)

    def _find_places(self, op: Any) -> _Places:
        places: _Places = {}
        start = 0
        for name, length_attr in self._length_attrs.items():
            length = op.get_attr(length_attr) if length_attr else 1
            places[name] = slice(start, start + length) if length_attr else start
            start += length
        return places


class OpCall:
    """The call of an op that is being differentiated."""

    def __init__(self, op: Any, inputs: _Arguments) -> None:
        self._op = op
        self._inputs = list(op.inputs)
        self._places = inputs.places(op)

    def attr(self, name: str) -> Any:
        """A graph keeps a string as bytes, and a tape as it was given. Both come out as a str."""
        value = self._op.get_attr(name)
        return value.decode() if isinstance(value, bytes) else value

    def input(self, name: str) -> Any:
        """The input with this name: a tensor, or a list of tensors."""
        return self._inputs[self._places[name]]

    def matrix(self, name: str) -> Arrays:
        """The four inputs `NAME_row_pointers`, `NAME_col_indices`, and so on."""
        return Arrays._make(self._sparse_inputs(name))

    def matrices(self, name: str) -> list[Arrays]:
        """`matrix` for an op whose inputs are lists."""
        *arrays, dense_shapes = (self.input(f"{name}_{field}") for field in Arrays._fields)
        members = zip(*arrays, map(tracing.shape_for_gradient, dense_shapes), strict=True)
        return list(map(Arrays._make, members))

    def constant(self, name: str) -> tf.Tensor:
        """An input that XLA must know as a constant."""
        return tracing.constant_for_gradient(self.input(name))

    def pattern(self, name: str) -> Pattern:
        """The three inputs that hold the pattern of the matrix or mask with this name."""
        row_pointers, col_indices, *_, dense_shape = self._sparse_inputs(name)
        return Pattern(row_pointers, col_indices, dense_shape)

    def result(self) -> tf.Tensor:
        """The op's only output, or the values of the matrix that it gives."""
        outputs = self._op.outputs
        return outputs[0] if len(outputs) == 1 else outputs[_VALUES_OUTPUT]

    def output(self, position: int) -> tf.Tensor:
        return self._op.outputs[position]

    def needs(self, name: str, member: int = 0) -> bool:
        """Whether the gradient by an input, or by one member of a list input, is wanted.

        Only a tape that has recorded the op itself ever says no. The gradient of a whole function
        or loop asks for all, and the graph later prunes the unused ones.
        """
        place = self._places[name]
        position = place.start + member if isinstance(place, slice) else place
        return position not in tf_private.skipped_inputs(self._op)

    def by_position(self, gradients: Gradients) -> list[tf.Tensor | None]:
        """Lists a rule's gradients in the order of the inputs, as TensorFlow takes them."""
        listed: list[Any] = [None] * len(self._inputs)
        for name, gradient in gradients.items():
            listed[self._places[name]] = gradient
        return listed

    def _sparse_inputs(self, name: str) -> list[tf.Tensor]:
        """A signature declares the tensors of a matrix or pattern one after the other."""
        first, last = self._places[f"{name}_row_pointers"], self._places[f"{name}_dense_shape"]
        assert isinstance(first, int) and isinstance(last, int)
        *arrays, dense_shape = self._inputs[first : last + 1]
        return [*arrays, tracing.shape_for_gradient(dense_shape)]


def of_tensor_op(*op_names: str) -> Callable[[_Rule], _Rule]:
    """Registers a rule for ops whose outputs are plain tensors.

    The rule gets the `OpCall`, and for each output NAME its gradient as the argument `grad_NAME`.
    """
    return _registrar(op_names, tensor_op_gradient)


def of_matrix_op(*op_names: str) -> Callable[[_Rule], _Rule]:
    """Registers a rule for ops whose outputs start with the four arrays of a matrix.

    The rule gets the `OpCall`, and the gradient by the result as a matrix on the result's pattern.
    """
    return _registrar(op_names, _matrix_op_gradient)


def tensor_op_gradient(op_name: str, rule: Callable[..., Gradients]) -> Callable[..., Any]:
    """Adapts a rule, as `of_tensor_op` describes it, to the function that TensorFlow calls."""
    definition = tf_private.op_definition(op_name)
    inputs, outputs = _Arguments(definition.input_arg), _Arguments(definition.output_arg)

    def gradient(op: Any, *grads: Any) -> list[tf.Tensor | None]:
        tensors = [_as_tensor(grad) for grad in grads]
        by_name = {f"grad_{name}": tensors[place] for name, place in outputs.places(op).items()}
        call = OpCall(op, inputs)
        return call.by_position(rule(call, **by_name))

    return gradient


def _matrix_op_gradient(op_name: str, rule: Callable[..., Gradients]) -> Callable[..., Any]:
    inputs = _Arguments(tf_private.op_definition(op_name).input_arg)

    def gradient(op: Any, *grads: Any) -> list[tf.Tensor | None]:
        if len(grads) == 1:
            # On an eager tape, runtime.calls records the values as the only output, and the
            # result's pattern after the inputs.
            pattern, values = Pattern(*op.inputs[-len(Pattern._fields) :]), grads[0]
        else:
            result = Arrays(*op.outputs[: len(Arrays._fields)])
            pattern, values = result.pattern, grads[_VALUES_OUTPUT]
            checked = tracing.checked_result_shape(pattern.dense_shape)
            pattern = pattern._replace(dense_shape=tracing.shape_for_gradient(checked))
        call = OpCall(op, inputs)
        return call.by_position(rule(call, pattern.with_values(_as_tensor(values))))

    return gradient


def _registrar(op_names: Sequence[str], adapt: Callable[..., Any]) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        for op_name in op_names:
            tf.RegisterGradient(op_name)(adapt(op_name, rule))
        return rule

    return register


def _as_tensor(grad: Any) -> tf.Tensor | None:
    """Our ops cannot take IndexedSlices, which is how the gradient of a tf.gather arrives."""
    return grad if grad is None or isinstance(grad, tf.Tensor) else tf.convert_to_tensor(grad)
