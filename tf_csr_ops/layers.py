"""Keras layers. Each matrix that they take may be dense, or sparse in any of the usual forms."""

from tf_csr_ops.python.layers.base import Layer
from tf_csr_ops.python.layers.graph_attention import GraphAttention
from tf_csr_ops.python.layers.graph_conv import GraphConv
from tf_csr_ops.python.layers.graph_pool import GraphPool
from tf_csr_ops.python.layers.graph_sage import GraphSAGE
from tf_csr_ops.python.layers.segment_dense import SegmentDense
from tf_csr_ops.python.layers.sparse_dense import SparseDense
from tf_csr_ops.python.layers.sparse_dropout import SparseDropout
from tf_csr_ops.python.layers.sparse_matmul import SparseMatMul
from tf_csr_ops.python.runtime import public_names as _public_names

__all__ = [
    "GraphAttention",
    "GraphConv",
    "GraphPool",
    "GraphSAGE",
    "Layer",
    "SegmentDense",
    "SparseDense",
    "SparseDropout",
    "SparseMatMul",
]

_public_names.publish(__name__)
