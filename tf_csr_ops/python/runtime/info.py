"""What was built, and which kernels run on this machine's devices."""

import os
import platform
from typing import Any

import tensorflow as tf

from tf_csr_ops.python.runtime import tf_private
from tf_csr_ops.python.runtime.loader import STOCK_PRODUCT, library_paths, native
from tf_csr_ops.python.runtime.version import VERSION

# The library that each type of device can use instead of our kernels.
_VENDORS = {"CPU": "eigen", "GPU": "cusparse"}


def build_info() -> dict[str, Any]:
    """Tells how this copy of the package was built.

    Returns:
        A dict with these keys.

        - "version": that of this package.
        - "tensorflow_version": the minor version of TensorFlow that it needs, such as "2.22".
        - "compiler_version": that of the C++ compiler.
        - "cuda_version": that of nvcc, or None if there are no GPU kernels.
        - "cuda_archs": the GPU architectures that have kernels, such as [80, 90].
        - "algorithms": the values of `matmul`'s `algorithm` that this build has.

    Example:
        >>> built = csr.build_info()
        >>> tf.__version__.startswith(built["tensorflow_version"])
        True
        >>> built["algorithms"][:2]
        ['auto', 'eigen']
    """
    return {
        "version": VERSION,
        "tensorflow_version": native.TENSORFLOW_SERIES,
        "compiler_version": native.COMPILER_VERSION,
        "cuda_version": native.CUDA_VERSION or None,
        "cuda_archs": [int(arch) for arch in native.CUDA_ARCHS.split(",") if arch],
        "algorithms": ["auto", "eigen", *(["cusparse"] if native.WITH_CUSPARSE else [])],
    }


def _why_stock(device_type: str, ordinal: int) -> str:
    """Why a device runs the stock kernel; empty if it runs ours."""
    if device_type not in tf_private.overridden_device_types(STOCK_PRODUCT):
        return "turned off by TF_CSR_OPS_OVERRIDE"
    return native.why_gpu_unusable(ordinal) if device_type == "GPU" else ""


def describe_device(device_type: str, ordinal: int = 0) -> str:
    """The name of a GPU, or the architecture and the number of usable cores of the CPU."""
    if device_type == "GPU":
        gpu = tf.config.list_physical_devices("GPU")[ordinal]
        return str(tf.config.experimental.get_device_details(gpu).get("device_name", "GPU"))
    return f"{platform.machine()}, {len(os.sched_getaffinity(0))} cores"


def _describe_kernel(device_type: str, ordinal: int) -> str:
    if reason := _why_stock(device_type, ordinal):
        return f"stock kernel ({reason})"
    algorithm = os.environ.get("TF_CSR_OPS_ALGORITHM") or "auto"
    if algorithm not in ("auto", *_VENDORS.values()):
        return f"fails: TF_CSR_OPS_ALGORITHM={algorithm} is not auto, eigen or cusparse"
    active = algorithm if algorithm == _VENDORS[device_type] else "auto"
    return f"tf_csr_ops kernel, algorithm {active}"


def report() -> str:
    """The text that `python -m tf_csr_ops info` prints."""
    built = build_info()
    archs = ", ".join(f"sm_{arch}" for arch in built["cuda_archs"])
    rows = {
        "tf_csr_ops": built["version"],
        "TensorFlow": f"{tf.__version__} (built for {built['tensorflow_version']})",
        "Python": platform.python_version(),
        "C++ compiler": built["compiler_version"],
        "GPU kernels": f"CUDA {built['cuda_version']} for {archs}" if archs else "not built",
        "algorithms": ", ".join(built["algorithms"]),
        "libraries": " ".join(library_paths()),
    }
    for device_type in _VENDORS:
        devices = tf.config.list_physical_devices(device_type)
        for ordinal in range(len(devices)):
            name = describe_device(device_type, ordinal)
            rows[f"{device_type}:{ordinal}"] = f"{name}: {_describe_kernel(device_type, ordinal)}"
        if not devices:
            rows[device_type] = "none visible to TensorFlow"
    return "\n".join(f"{name:<14}{value}" for name, value in rows.items())
