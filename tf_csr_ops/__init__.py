"""Fast sparse matrix products for TensorFlow, with right gradients.

`CSRMatrix` and `matmul` work like a tensor and its product. The import also gives
`tf.raw_ops.SparseMatrixSparseMatMul` our kernels and our gradient.
"""

import pkgutil as _pkgutil

# When Python starts in a checkout, this folder hides the installed copy of the package. Search that
# copy too, since only it has the compiled libraries.
__path__ = _pkgutil.extend_path(__path__, __name__)

from tf_csr_ops import data, distribute, layers
from tf_csr_ops.python.gradients import stock_product as _stock_product
from tf_csr_ops.python.io.files import load, save
from tf_csr_ops.python.layers.export import export
from tf_csr_ops.python.matrix import dispatch as _dispatch  # noqa: F401
from tf_csr_ops.python.matrix.attention import additive_attention, attention
from tf_csr_ops.python.matrix.combine import block_diag, concat, stack
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix
from tf_csr_ops.python.matrix.diagonals import diags, eye, tril, triu
from tf_csr_ops.python.matrix.grouped import grouped_matmul, segment_matmul
from tf_csr_ops.python.matrix.linear_operator import LinearOperator
from tf_csr_ops.python.matrix.matmul import matmul, matvec
from tf_csr_ops.python.matrix.minibatch import embedding_bag, sample_neighbors
from tf_csr_ops.python.matrix.outer import kron, outer
from tf_csr_ops.python.matrix.plan import MatMulPlan
from tf_csr_ops.python.runtime import public_names as _public_names
from tf_csr_ops.python.runtime import version as _version
from tf_csr_ops.python.runtime.info import build_info
from tf_csr_ops.python.runtime.loader import library_paths

__all__ = [
    "CSRMatrix",
    "LinearOperator",
    "MatMulPlan",
    "additive_attention",
    "attention",
    "block_diag",
    "build_info",
    "concat",
    "data",
    "diags",
    "distribute",
    "embedding_bag",
    "export",
    "eye",
    "grouped_matmul",
    "kron",
    "layers",
    "library_paths",
    "load",
    "matmul",
    "matvec",
    "outer",
    "sample_neighbors",
    "save",
    "segment_matmul",
    "stack",
    "tril",
    "triu",
]
__version__ = _version.VERSION

_public_names.publish(__name__)
CSRMatrix.Spec.__module__ = MatMulPlan.Spec.__module__ = __name__
_stock_product.install()
