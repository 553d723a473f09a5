"""Every use of TensorFlow's private Python names, so that a new version is checked in one place."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.autograph.core import config as autograph_config
from tensorflow.python.autograph.operators import control_flow as autograph_control_flow
from tensorflow.python.eager import backprop, context
from tensorflow.python.eager.record import could_possibly_record, stop_recording
from tensorflow.python.framework import cpp_shape_inference_pb2, kernels, ops
from tensorflow.python.framework.ops import EagerTensor
from tensorflow.python.framework.tensor_util import constant_value_as_shape
from tensorflow.python.ops import handle_data_util

# Registers the stock gradients now: it would fail if ours were there first.
from tensorflow.python.ops.linalg.sparse import sparse_csr_matrix_grad  # noqa: F401
from tensorflow.python.ops.parallel_for import pfor
from tensorflow.python.util import dispatch

__all__ = ["EagerTensor", "constant_value_as_shape", "could_possibly_record", "stop_recording"]

# The functions behind a tensor's `+`, `==` and `!=`. Its other operators call public ones.
TENSOR_ADD = tf.__operators__.add
TENSOR_EQUALITY = tf.__operators__.eq, tf.__operators__.ne


def exempt_from_autograph(package: str) -> None:
    """As TensorFlow's own modules are. Tracing is faster, and does not warn about newer syntax."""
    autograph_config.CONVERSION_RULES += (autograph_config.DoNotConvert(package),)


def skipped_inputs(op: Any) -> Sequence[int]:
    """Those whose gradients the tape that calls a rule does not want."""
    return getattr(op, "skip_input_indices", None) or ()


def iterate_in_python(cls: type) -> None:
    """AutoGraph would make a tf.while_loop of a loop over anything that is like a tensor."""
    autograph_control_flow.for_loop_registry.register(cls, autograph_control_flow._py_for_stmt)


def set_fallback(api: Callable[..., Any], cls: type, function: Callable[..., Any]) -> None:
    """For when `api` raises on an argument of type `cls`. It must have the same signature."""
    dispatch.dispatch_for_types(api, cls)(function)


def clear_kernel_cache() -> None:
    eager_context = context.context_safe()
    if eager_context is not None:
        eager_context.clear_kernel_cache()


def overridden_device_types(op: str) -> set[str]:
    """The device types on which `op` has a kernel of raised priority."""
    registered = kernels.get_registered_kernels_for_op(op).kernel
    return {kernel.device_type for kernel in registered if kernel.priority > 0}


def replace_gradient(op: str, gradient: Callable[..., Any]) -> None:
    ops._gradient_registry._registry.pop(op)
    tf.RegisterGradient(op)(gradient)


def record_op(
    name: str, inputs: Sequence[tf.Tensor], attrs: dict[str, Any], output: tf.Tensor
) -> None:
    """Tells the tapes of a step whose gradient is registered under `name`."""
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
    data = cpp_shape_inference_pb2.CppShapeInferenceResult.HandleData(is_set=True)
    data.shape_and_type.add(shape=shape.as_proto(), dtype=dtype.as_datatype_enum)
    handle_data_util.set_handle_data(variant, data)


def customize_composite(
    cls: Any,
    to_components: Callable[[Any], Any],
    from_components: Callable[[Any, Any], Any],
) -> None:
    """Sets the methods that an ExtensionType may not define in its own body."""
    cls.Spec._to_components = staticmethod(to_components)
    cls.Spec._from_components = from_components

    def relaxed_spec(value: Any, shape: tf.TensorShape) -> Any:
        # tf.map_fn asks for an unknown rank, which could not be batched.
        return cls.Spec(
            [None] * value.shape.rank if shape.rank is None and value.shape.rank else shape,
            value.dtype,
        )

    cls._shape_invariant_to_type_spec = relaxed_spec


def vectorize_by_loop(op: str) -> None:
    """For an op that gives a variant: tf.vectorized_map does not fall back to a loop for those."""
    if op not in pfor._pfor_converter_registry:
        pfor.RegisterPFor(op)(pfor._fallback_converter)
