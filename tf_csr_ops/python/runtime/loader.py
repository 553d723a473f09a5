"""Finds the compiled libraries and loads them into TensorFlow."""

import functools
from pathlib import Path
from types import ModuleType

import tensorflow as tf

from tf_csr_ops.python.runtime import tf_private

try:
    import tf_csr_ops._native as native
except ModuleNotFoundError as error:
    raise ImportError(
        f"tf_csr_ops is not compiled for this Python: run `pip install {Path(__file__).parents[3]}`"
    ) from error

__all__ = ["STOCK_PRODUCT", "library_paths", "load", "native"]

# TensorFlow's own sparse product, whose kernels and gradient we replace.
STOCK_PRODUCT = "SparseMatrixSparseMatMul"


def library_paths() -> list[str]:
    """Lists the compiled libraries, for a program that loads them without importing this package.

    Such a program, a model server for example, gets our ops and kernels. It does not get the
    gradients, which are written in Python.

    Returns:
        The paths to give to `tf.load_op_library`, in the order in which to load them.

    Example:
        >>> from pathlib import Path
        >>> [Path(path).name for path in csr.library_paths()]
        ['_cpu_ops.so', '_gpu_ops.so']
    """
    # An editable install keeps compiled files apart from the Python source.
    folder = Path(native.__file__).parent
    return [str(folder / name) for name in ("_cpu_ops.so", "_gpu_ops.so")]


@functools.cache
def load() -> ModuleType:
    """Loads the libraries once, and returns the module that TensorFlow generates for our ops."""
    # This check comes first, since a library built for another version may crash as it loads.
    if not tf.__version__.startswith(f"{native.TENSORFLOW_SERIES}."):
        raise ImportError(
            f"tf_csr_ops was built for TensorFlow {native.TENSORFLOW_SERIES}, but this is "
            f"TensorFlow {tf.__version__}. Rebuild it in this environment: in its source folder, "
            "run `pip install --force-reinstall --no-deps --no-cache-dir .`"
        )
    generated: list[ModuleType] = [tf.load_op_library(path) for path in library_paths()]
    # An op that has already run would keep its stock kernel.
    tf_private.clear_kernel_cache()
    return generated[0]
