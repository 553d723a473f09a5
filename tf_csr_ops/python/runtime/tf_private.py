"""Every use of TensorFlow's private Python names, so that a new version is checked in one place."""

import inspect
import sys
import traceback
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow.python.autograph.core import config as autograph_config
from tensorflow.python.autograph.operators import control_flow as autograph_control_flow
from tensorflow.python.data.ops import dataset_ops
from tensorflow.python.eager import backprop, context
from tensorflow.python.eager.polymorphic_function import tracing_compilation
from tensorflow.python.eager.record import could_possibly_record, stop_recording
from tensorflow.python.framework import cpp_shape_inference_pb2, kernels, op_def_registry, ops
from tensorflow.python.framework.config import is_op_determinism_enabled
from tensorflow.python.framework.ops import EagerTensor
from tensorflow.python.framework.tensor_util import constant_value_as_shape
from tensorflow.python.ops import control_flow_util, handle_data_util
from tensorflow.python.ops.linalg import linear_operator

# This import registers the stock gradients. Were it to happen after we have registered ours for the
# same op, it would fail.
from tensorflow.python.ops.linalg.sparse import sparse_csr_matrix_grad  # noqa: F401
from tensorflow.python.ops.parallel_for import pfor
from tensorflow.python.util import dispatch

__all__ = [
    "EagerTensor",
    "constant_value_as_shape",
    "could_possibly_record",
    "is_op_determinism_enabled",
    "stop_recording",
]

# The functions behind a tensor's `+`, `==` and `!=`. Its other operators call public ones.
TENSOR_ADD = tf.__operators__.add
TENSOR_EQUALITY = tf.__operators__.eq, tf.__operators__.ne

_MUST_COMPILE = "_XlaMustCompile"  # The attribute that `jit_compile=True` gives a function.


def exempt_from_autograph(package: str) -> None:
    """Stops AutoGraph from rewriting a package's functions, as it does for TensorFlow's own.

    Tracing is then faster, and does not warn about syntax that AutoGraph cannot parse.
    """
    autograph_config.CONVERSION_RULES += (autograph_config.DoNotConvert(package),)


def constant_on_host(array: np.ndarray) -> tf.Tensor:
    """`tf.constant` under `tf.device("CPU")`, which eagerly would take as long as a small op."""
    if context.executing_eagerly():
        context.ensure_initialized()
        return EagerTensor(array, "/device:CPU:0")
    with tf.device("CPU"):
        return tf.constant(array)


def variable_behind(keras_variable: Any) -> Any:
    """The tf.Variable. Under mixed precision, the public `value` would be a cast of all of it."""
    is_initialized = keras_variable._value is not None
    return keras_variable._value if is_initialized else keras_variable.value


def op_definition(name: str) -> Any:
    """The OpDef that C++ has registered, which names the op's inputs and outputs."""
    return op_def_registry.get(name)


def set_flag(op: tf.Operation, name: str, value: bool) -> None:
    """Sets an attribute on a node of a graph that is being traced."""
    op._set_attr(name, tf.compat.v1.AttrValue(b=value))


class CompiledTrace(NamedTuple):
    """A tf.function with `jit_compile=True`, while it is being traced."""

    name: str
    graph: Any
    attributes: dict[str, Any]  # TensorFlow reads them when the trace ends.

    def run_without_xla(self) -> None:
        """Applies to this trace and to later ones. Earlier traces of the function stay compiled."""
        self.attributes[_MUST_COMPILE] = False

    def at_end(self, callback: Callable[[], None]) -> None:
        """Calls back once the function's body has been traced."""
        self.graph._add_scope_exit_callback(callback)

    def op_types(self) -> set[str]:
        """Those in the graph, and in the loops, conditions and functions that it calls."""
        inner = (function.cached_definition for function in self.graph._functions.values())
        nested = {node.op for definition in inner for node in definition.node_def}
        return nested | {op.type for op in self.graph.get_operations()}


def compiled_traces() -> list[CompiledTrace]:
    """The compiled functions that are being traced now, from the outermost one inward.

    A graph does not tell whether it will be compiled. Only the call that traces it knows, so this
    looks for such calls on the stack.
    """
    if not control_flow_util.GraphOrParentsInXlaContext(ops.get_default_graph()):
        return []
    traces = []
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code is tracing_compilation._create_concrete_function.__code__:
            options, graph = frame.f_locals["tracing_options"], frame.f_locals["func_graph"]
            if (options.attributes or {}).get(_MUST_COMPILE):
                traces.append(CompiledTrace(options.name, graph, options.attributes))
    return traces[::-1]


def skipped_inputs(op: Any) -> Sequence[int]:
    """The positions of the inputs whose gradients an eager tape does not need."""
    return getattr(op, "skip_input_indices", None) or ()


def iterate_in_python(cls: type) -> None:
    """Keeps a `for` loop over an instance of `cls` a Python loop inside a tf.function.

    AutoGraph would turn a loop over anything for which `tf.is_tensor` is true into a tf.while_loop.
    """
    autograph_control_flow.for_loop_registry.register(cls, autograph_control_flow._py_for_stmt)


def set_fallback(api: Callable[..., Any], cls: type, function: Callable[..., Any]) -> None:
    """Calls `function`, of the same signature, when `api` fails on an argument of type `cls`."""
    dispatch.dispatch_for_types(api, cls)(function)


def with_dispatch(module: Any, name: str) -> Any:
    """Returns one of TensorFlow's functions, after giving it dispatch if it has none.

    That replaces it by the wrapper which TensorFlow's other functions have: in its public module,
    and where it is defined, since pickle looks for it there.
    """
    function = getattr(module, name)
    if hasattr(function, dispatch.TYPE_BASED_DISPATCH_ATTR):
        return function
    wrapper = dispatch.add_dispatch_support(function)
    setattr(module, name, wrapper)
    setattr(sys.modules[function.__module__], function.__name__, wrapper)
    return wrapper


def make_composite(linear_operator_class: type) -> None:
    """Lets a LinearOperator pass into and out of a tf.function, as TensorFlow's own do."""
    linear_operator.make_composite_tensor(linear_operator_class, module_name="tf_csr_ops")


def clear_kernel_cache() -> None:
    """Makes eager execution look up each op's kernel afresh."""
    eager_context = context.context_safe()
    if eager_context is not None:
        eager_context.clear_kernel_cache()


def overridden_device_types(op: str) -> set[str]:
    """The device types on which `op` has a kernel of raised priority, as ours are."""
    registered = kernels.get_registered_kernels_for_op(op).kernel
    return {kernel.device_type for kernel in registered if kernel.priority > 0}


def replace_gradient(op: str, gradient: Callable[..., Any]) -> None:
    """Registers a gradient function for an op that has one already."""
    ops._gradient_registry._registry.pop(op)
    tf.RegisterGradient(op)(gradient)


def record_op(
    name: str, inputs: Sequence[tf.Tensor], attrs: dict[str, Any], output: tf.Tensor
) -> None:
    """Records a call on the active tapes, to be differentiated by the gradient of the op `name`."""
    flat_attrs = tuple(part for item in attrs.items() for part in item)
    backprop.record_gradient(name, list(inputs), flat_attrs, [output])


def variant_shape(variant: tf.Tensor) -> tf.TensorShape:
    """The static shape that a CSR variant carries, if any."""
    data = (
        variant._handle_data
        if isinstance(variant, EagerTensor)
        else handle_data_util.get_resource_handle_data(variant)
    )
    known = data is not None and data.is_set and len(data.shape_and_type) == 1
    return tf.TensorShape(data.shape_and_type[0].shape if known else None)


def set_variant_shape(variant: tf.Tensor, shape: tf.TensorShape, dtype: tf.DType) -> None:
    """Attaches a static shape and a dtype to a CSR variant, for shape inference to read."""
    data = cpp_shape_inference_pb2.CppShapeInferenceResult.HandleData(is_set=True)
    data.shape_and_type.add(shape=shape.as_proto(), dtype=dtype.as_datatype_enum)
    handle_data_util.set_handle_data(variant, data)


def customize_composite(
    cls: Any,
    to_components: Callable[[Any], Any],
    from_components: Callable[[Any, Any], Any],
) -> None:
    """Sets how an ExtensionType is taken apart and rebuilt, which its own body may not define."""
    cls.Spec._to_components = staticmethod(to_components)
    cls.Spec._from_components = from_components

    def relaxed_spec(value: Any, shape: tf.TensorShape) -> Any:
        # tf.map_fn asks for an unknown rank, but batching needs the rank, so we keep it.
        return cls.Spec(
            [None] * value.shape.rank if shape.rank is None and value.shape.rank else shape,
            value.dtype,
        )

    cls._shape_invariant_to_type_spec = relaxed_spec


def decode_without_nest(cls: Any) -> None:
    """Hands tf.data's tensors straight to a batch encoder whose encoding is a flat tuple of them.

    TensorFlow's general way goes through tf.nest, which takes longer than the decoding itself.
    """
    encoder = cls.__batch_encoder__
    cls.Spec._flat_tensor_specs = property(lambda spec: list(encoder.encoding_specs(spec)))
    cls.Spec._from_compatible_tensor_list = lambda spec, tensors: encoder.decode(spec, tensors)


def with_element_spec(dataset: tf.data.Dataset, spec: Any) -> tf.data.Dataset:
    """The same tensors, in the same order, read as another structure. Unlike `map`, it is free."""
    return dataset_ops._RestructuredDataset(dataset, spec)


def vectorize_by_loop(op: str) -> None:
    """Lets tf.vectorized_map run `op` in a loop, which it refuses to do if `op` gives a variant."""
    if op not in pfor._pfor_converter_registry:
        pfor.RegisterPFor(op)(pfor._fallback_converter)
