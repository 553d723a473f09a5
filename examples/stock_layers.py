"""GraphConv and GraphPool as the examples use them, written with stock ops, for step_times.py.

An adjacency is dense, or a tf.SparseTensor. The stock product has no batches, so a sparse batch
comes as one block-diagonal matrix.
"""

from typing import Any

import tensorflow as tf

import tf_csr_ops as csr


def multiply(a: Any, x: tf.Tensor) -> tf.Tensor:
    if not isinstance(a, tf.SparseTensor):
        return tf.tensordot(a, x, 1) if x.shape.rank == 2 else tf.matmul(a, x)
    product = tf.sparse.sparse_dense_matmul(a, tf.reshape(x, [-1, x.shape[-1]]))
    return product if x.shape.rank == 2 else tf.reshape(product, tf.shape(x))


def masked(x: tf.Tensor, mask: Any) -> tf.Tensor:
    return x if mask is None or mask[0] is None else x * tf.cast(mask[0], x.dtype)[..., None]


class GraphConv(csr.layers.GraphConv):
    """Inherits only the weights of our layer, and computes with stock ops."""

    def call(self, inputs: Any, mask: Any = None) -> tf.Tensor:
        features, adjacency = inputs
        kernel = tf.convert_to_tensor(self.kernel)
        widens = self.units > kernel.shape[0]
        x = features if widens else multiply(features, kernel)
        scale = tf.math.rsqrt(multiply(adjacency, tf.ones_like(x[..., :1])) + 1)
        sent = scale * x
        x = scale * (multiply(adjacency, sent) + sent)
        return masked(self.activation((multiply(x, kernel) if widens else x) + self.bias), mask)


class GraphPool(csr.layers.GraphPool):
    """Uses a dense assignment, since stock TensorFlow's sparse product has no reliable gradient."""

    def call(self, inputs: Any, mask: Any = None) -> list[tf.Tensor]:
        features, adjacency = inputs
        shares = tf.nn.softmax(multiply(features, tf.convert_to_tensor(self.kernel)) + self.bias)
        kept = tf.one_hot(tf.math.top_k(shares, self.top_k).indices, self.units)
        assignment = masked(shares * tf.reduce_sum(kept, -2), mask)
        return [
            tf.matmul(assignment, x, transpose_a=True)
            for x in (features, multiply(adjacency, assignment))
        ]
