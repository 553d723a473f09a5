"""Fast sparse matrix products for TensorFlow.

Importing this package gives `tf.raw_ops.SparseMatrixSparseMatMul` its CPU and GPU kernels.
"""

import pkgutil as _pkgutil

# In a checkout, this folder hides the installed copy, which has the compiled libraries.
__path__ = _pkgutil.extend_path(__path__, __name__)

from tf_csr_ops.python import loader as _loader
from tf_csr_ops.python.info import build_info
from tf_csr_ops.python.loader import library_paths

__all__ = ["build_info", "library_paths"]
__version__ = "0.1.0"

_loader.load()
