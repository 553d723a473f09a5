"""Input pipelines for graphs, on tf.data."""

from tf_csr_ops.python.data.batch_graphs import batch_graphs
from tf_csr_ops.python.runtime import public_names as _public_names

__all__ = ["batch_graphs"]

_public_names.publish(__name__)
