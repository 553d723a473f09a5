"""A user's layers that call `embedding_bag` and `sample_neighbors`."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from models import sparse_values
from user_layers import register

import tf_csr_ops as csr


@register
class Bags(csr.layers.Layer):
    def build(self, input_shape):
        self.table = self.add_weight(shape=(input_shape[-1], 2))

    def call(self, m):
        return csr.embedding_bag(m, self.table)


@register
class Sampled(csr.layers.Layer):
    def __init__(self, **options):
        super().__init__(**options)
        self.sage = csr.layers.GraphSAGE(2)

    def build(self, features_shape, graph_shape):
        self.sage.build([features_shape, graph_shape])

    def call(self, features, graph):
        block, columns = csr.sample_neighbors(graph, tf.range(3), 2, seed=1)
        return self.sage([tf.gather(features, columns), block])


@register
class NotingSGD(keras.optimizers.SGD):
    def update_step(self, gradient, variable, learning_rate):
        self.gradient_type = type(gradient)
        super().update_step(gradient, variable, learning_rate)


def assert_loads_and_exports(model, inputs, tensors, folder):
    expected = np.float32(model(inputs))
    model.save(folder / "model.keras")
    loaded = keras.saving.load_model(folder / "model.keras")
    np.testing.assert_allclose(np.float32(loaded(inputs)), expected, atol=1e-2)
    csr.export(loaded, folder / "served")
    served = tf.saved_model.load(folder / "served")
    np.testing.assert_allclose(np.float32(served.serve(**tensors)["output_0"]), expected, atol=1e-2)


def parts(m):
    return {f"m_{part}": getattr(m, part) for part in ("indices", "values", "dense_shape")}


@pytest.mark.parametrize("policy", ["float32", "mixed_bfloat16", "mixed_float16"])
def test_a_table_gets_a_sparse_gradient(rng, policy, tmp_path):
    keras.mixed_precision.set_global_policy(policy)
    a, optimizer = sparse_values(rng, 4, 50, density=0.05), NotingSGD(0.1)
    m = tf.sparse.from_dense(a)
    model = keras.Sequential([keras.Input((50,), sparse=True, name="m"), Bags()])
    (before,) = model.get_weights()
    model.compile(optimizer, "mse")
    model.fit(tf.data.Dataset.from_tensors((m, tf.ones([4, 2]))), shuffle=False, verbose=0)
    assert optimizer.gradient_type is tf.IndexedSlices
    gradient = a.T @ (a @ before - 1) / 4
    np.testing.assert_allclose(model.get_weights()[0], before - 0.1 * gradient, atol=2e-3)
    assert_loads_and_exports(model, m, parts(m), tmp_path)


@pytest.mark.parametrize("policy", ["float32", "mixed_bfloat16"])
def test_a_layer_samples_its_neighbours(rng, policy, tmp_path):
    keras.mixed_precision.set_global_policy(policy)
    x, m = tf.random.normal([9, 4]), tf.sparse.from_dense(sparse_values(rng, 9, 9))
    inputs = keras.Input((4,), name="x"), keras.Input((None,), sparse=True, name="m")
    model = keras.Model(inputs, Sampled()(*inputs))
    model.compile("sgd", "mse")
    dataset = tf.data.Dataset.from_tensors(((x, m), tf.ones([3, 2])))
    losses = model.fit(dataset, epochs=3, shuffle=False, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    assert_loads_and_exports(model, (x, m), {"x": x, **parts(m)}, tmp_path)
