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

STOCK_PRODUCT = "SparseMatrixSparseMatMul"


def library_paths() -> list[str]:
    """The files to give `tf.load_op_library`, in order, in a program that does not import us."""
    # An editable install keeps compiled files apart from the Python source.
    folder = Path(native.__file__).parent
    return [str(folder / name) for name in ("_cpu_ops.so", "_gpu_ops.so")]


@functools.cache
def load() -> ModuleType:
    """Returns the module that TensorFlow generates for our ops."""
    # Checked first: a library built for another version may crash as it loads.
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
