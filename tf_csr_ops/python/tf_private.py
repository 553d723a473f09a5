"""Every use of TensorFlow's private Python names, so that a new version is checked in one place."""

from tensorflow.python.eager import context
from tensorflow.python.framework import kernels


def clear_kernel_cache() -> None:
    eager_context = context.context_safe()
    if eager_context is not None:
        eager_context.clear_kernel_cache()


def overridden_device_types(op: str) -> set[str]:
    """The device types on which `op` has a kernel of raised priority."""
    registered = kernels.get_registered_kernels_for_op(op).kernel
    return {kernel.device_type for kernel in registered if kernel.priority > 0}
