"""A product whose rows are shared out among the replicas of a tf.distribute strategy."""

from tf_csr_ops.python.distribute.replicas import gather_rows, local_rows, matmul
from tf_csr_ops.python.distribute.row_splits import row_splits
from tf_csr_ops.python.runtime import public_names as _public_names

__all__ = ["gather_rows", "local_rows", "matmul", "row_splits"]

_public_names.publish(__name__)
