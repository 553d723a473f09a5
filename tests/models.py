"""A small model with every layer, and inputs for it."""

import keras
import numpy as np
import tensorflow as tf

import tf_csr_ops as csr
from tf_csr_ops import layers

WIDTH = 5
FORMS = {
    "matrix": csr.CSRMatrix.from_dense,
    "sparse_tensor": tf.sparse.from_dense,
    "dense": tf.identity,
}


def sparse_values(rng, *shape, density=0.4):
    return (rng.uniform(0.5, 1.5, shape) * (rng.random(shape) < density)).astype(np.float32)


def graph(nodes, form="matrix", seed=0):
    """The model's inputs (features, an adjacency and segments), and a target."""
    rng = np.random.default_rng(seed)
    features, adjacency = (
        FORMS[form](tf.constant(sparse_values(rng, nodes, cols))) for cols in (WIDTH, nodes)
    )
    return (features, adjacency, tf.constant([0, 2, 2, nodes])), tf.constant(
        sparse_values(rng, nodes, 2)
    )


def graphs_of_sizes(sizes, form):
    spec = {
        "matrix": csr.CSRMatrix.Spec,
        "sparse_tensor": tf.SparseTensorSpec,
        "dense": tf.TensorSpec,
    }[form]
    inputs = spec([None, WIDTH]), spec([None, None]), tf.TensorSpec([4], tf.int32)
    with tf.device("CPU"):
        graphs = [graph(nodes, form) for nodes in sizes]
        dataset = tf.data.Dataset.from_generator(
            lambda: graphs, output_signature=(inputs, tf.TensorSpec([None, 2]))
        )
        return dataset.apply(tf.data.experimental.assert_cardinality(len(graphs))).cache()


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.square = layers.SparseMatMul(transpose_b=True, top_k=3)
        self.embed = layers.SparseDense(6, density=0.5, activation="tanh")
        self.relate = layers.SegmentDense(6, 3, bias_initializer="random_normal")
        self.convolve = layers.GraphConv(4, hops=2, activation="tanh")
        self.pool = layers.GraphPool(3)
        self.convolve_pooled = layers.GraphConv(2, normalization="row")
        self.score = layers.SparseDense(2, density=0.75)

    def call(self, inputs):
        features, adjacency, ptr = inputs
        x = self.embed(features) + self.relate([features, ptr])
        x = self.convolve([x, self.square([adjacency, adjacency])])
        summary = self.convolve_pooled(self.pool([x, adjacency]))
        return self.score(x) + keras.ops.mean(summary, 0)


def functional():
    inputs = (
        keras.Input((WIDTH,), sparse=True, name="features"),
        keras.Input((None,), sparse=True, name="adjacency"),
        keras.Input(batch_shape=(4,), dtype="int32", name="ptr"),
    )
    return keras.Model(inputs, Subclassed().call(inputs))


def export_for_serving(model, path):
    """Writes a SavedModel that takes the adjacency as plain tensors."""

    def serve(features, indices, values, ptr):
        adjacency = csr.CSRMatrix.from_coo(indices, values, [tf.shape(features)[0]] * 2)
        return {"scores": model((features, adjacency, ptr))}

    archive = keras.export.ExportArchive()
    archive.track(model)
    signature = [
        tf.TensorSpec([None, WIDTH], name="features"),
        tf.TensorSpec([None, 2], tf.int64, "indices"),
        tf.TensorSpec([None], name="values"),
        tf.TensorSpec([4], tf.int32, "ptr"),
    ]
    archive.add_endpoint("serve", serve, signature)
    archive.write_out(str(path), verbose=False)


def serving_inputs(nodes):
    (features, adjacency, ptr), _ = graph(nodes)
    return {
        "features": features.to_dense(),
        "indices": adjacency.indices,
        "values": adjacency.values,
        "ptr": ptr,
    }
