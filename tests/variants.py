"""TensorFlow's CSR variant, to and from a Batch, by stock ops alone."""

import math
import struct

import numpy as np
import tensorflow as tf
from oracle import Batch
from tensorflow.core.framework import tensor_pb2


def coo_indices(batch):
    tall = batch.tall
    tall_rows = np.repeat(np.arange(tall.shape[0]), np.diff(tall.indptr))
    rows = [tall_rows] if len(batch.shape) == 2 else divmod(tall_rows, max(batch.shape[1], 1))
    return np.stack([*rows, tall.indices], axis=1, dtype=np.int64)


def to_variant(batch):
    """Converts a Batch, and keeps its stored order and any repeated columns."""
    with tf.device("CPU"):
        return tf.raw_ops.SparseTensorToCSRSparseMatrix(
            indices=coo_indices(batch),
            values=batch.tall.data,
            dense_shape=np.array(batch.shape, np.int64),
        )


def from_variant(variant, dtype):
    with tf.device("CPU"):
        coo = tf.raw_ops.CSRSparseMatrixToSparseTensor(sparse_matrix=variant, type=dtype)
    indices, values, shape = (part.numpy() for part in coo)
    tall_rows = indices[:, -2] + (indices[:, 0] * shape[1] if len(shape) == 3 else 0)
    row_pointers = np.searchsorted(tall_rows, np.arange(math.prod(shape[:-1]) + 1))
    return Batch.from_csr(shape.tolist(), row_pointers, indices[:, -1], values)


def forge_variant(shape, batch_pointers, row_pointers, cols, values):
    """A float32 variant with any contents, as a damaged file would give."""
    parts = [
        np.array(shape, np.int64),
        *(np.array(indices, np.int32) for indices in (batch_pointers, row_pointers, cols)),
        np.array(values, np.float32),
    ]
    data = tensor_pb2.VariantTensorDataProto(
        type_name="tensorflow::CSRSparseMatrix",
        metadata=struct.pack("?i", True, tf.float32.as_datatype_enum),
        tensors=map(tf.make_tensor_proto, parts),
    )
    proto = tensor_pb2.TensorProto(dtype=tf.variant.as_datatype_enum, variant_val=[data])
    with tf.device("CPU"):
        return tf.io.parse_tensor(proto.SerializeToString(), tf.variant)


class Op:
    """tf.raw_ops.SparseMatrixSparseMatMul on one device, eagerly or in a graph."""

    def __init__(self, device, graph=False):
        self.device, self.graph = device, graph

    def on_variants(self, a, b, dtype=tf.float32, **flags):
        with tf.device(self.device):
            return tf.raw_ops.SparseMatrixSparseMatMul(a=a, b=b, type=dtype, **flags)

    def run(self, function):
        return tf.function(lambda: function(), autograph=False)() if self.graph else function()

    def __call__(self, a, b, **flags):
        dtype = tf.as_dtype(a.tall.dtype)
        # Built inside the graph, the operands' shapes take part in shape inference.
        product = self.run(lambda: self.on_variants(to_variant(a), to_variant(b), dtype, **flags))
        assert self.graph or self.device in product.device
        return from_variant(product, dtype)
