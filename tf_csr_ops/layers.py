"""Keras layers. Where one takes a matrix, that may be sparse, in any form, or dense."""

from tf_csr_ops.python.layers.graph_conv import GraphConv
from tf_csr_ops.python.layers.graph_pool import GraphPool
from tf_csr_ops.python.layers.segment_dense import SegmentDense
from tf_csr_ops.python.layers.sparse_dense import SparseDense
from tf_csr_ops.python.layers.sparse_matmul import SparseMatMul

__all__ = ["GraphConv", "GraphPool", "SegmentDense", "SparseDense", "SparseMatMul"]
