"""Keras models that are compiled with `jit_compile=True`."""

import keras
import models
import numpy as np
import pytest
import tensorflow as tf

import tf_csr_ops as csr

NODES = 12


class Propagate(keras.layers.Layer):
    """A layer as a user would write it."""

    def __init__(self, adjacency):
        super().__init__()
        self.adjacency = adjacency

    def call(self, features):
        return csr.matmul(self.adjacency, features)


class MadeInBuild(keras.Model):
    """Keras cannot ask these layers whether they object to XLA, since they come after `compile`."""

    def build(self, _):
        self.embed = csr.layers.SparseDense(6, density=0.5, seed=0)
        self.relate = csr.layers.SegmentDense(6, 3)
        self.convolve = csr.layers.GraphConv(2, hops=2)

    def call(self, inputs):
        features, adjacency, ptr = inputs
        hidden = tf.tanh(self.embed(tf.ones([NODES, 3])) + self.relate([features, ptr]))
        return self.convolve([hidden, adjacency])


def losses(make, inputs, target, jit_compile):
    keras.utils.set_random_seed(0)
    model = make()
    model.compile(keras.optimizers.SGD(0.02), "mse", jit_compile=jit_compile)
    dataset = tf.data.Dataset.from_tensors((inputs, target))
    history = model.fit(dataset, epochs=10, shuffle=False, verbose=0).history
    assert model.jit_compile == jit_compile
    return history["loss"]


def assert_trains_as_without_xla(*arguments):
    compiled, plain = losses(*arguments, True), losses(*arguments, False)
    assert compiled[-1] < 0.95 * compiled[0]
    np.testing.assert_allclose(compiled, plain, rtol=1e-4)


def test_a_users_layer_that_calls_matmul():
    (features, adjacency, _), target = models.graph(NODES)

    def make():
        return keras.Sequential([keras.layers.Dense(2), Propagate(adjacency / 4)])

    assert_trains_as_without_xla(make, features.to_dense(), target)


def test_our_layers_once_they_no_longer_object():
    (features, adjacency, _), target = models.graph(NODES)

    def make():
        inputs = keras.Input((models.WIDTH,)), keras.Input((NODES,), sparse=True)
        convolve, score = csr.layers.GraphConv(4), csr.layers.SparseDense(2, density=0.75)
        convolve.supports_jit = score.supports_jit = True
        return keras.Model(inputs, score(convolve(inputs)))

    assert_trains_as_without_xla(make, (features.to_dense(), adjacency), target)


@pytest.mark.parametrize("form", ["matrix", "sparse_tensor"])
def test_our_layers_made_in_build(form):
    assert_trains_as_without_xla(MadeInBuild, *models.graph(NODES, form))
