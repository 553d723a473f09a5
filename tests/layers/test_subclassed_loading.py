"""A subclassed model is loaded with its saved weights or not at all.

Keras builds it on dense tensors, and on its own would only warn if that failed.
"""

import keras
import numpy as np
import pytest
import tensorflow as tf
from models import sparse_values

import tf_csr_ops as csr

pytestmark = pytest.mark.filterwarnings(
    "ignore:Model .* had a build config", "ignore:.*unbuilt state", "ignore:Skipping variable"
)


class SumOfHops(csr.layers.Layer):
    def call(self, x, matrices):
        return sum(m.softmax() @ x for m in matrices)


class Transpose(csr.layers.Layer):
    def call(self, m):
        return tf.transpose(m)


class Base(keras.Model):
    def __init__(self, **options):
        super().__init__(**options)
        # Keras loads attributes in alphabetical order, so `dense` comes before any layer of ours.
        self.dense, self.unused = keras.layers.Dense(2), keras.layers.Dense(1)
        self.hops, self.transpose = SumOfHops(), Transpose()
        self.dropout = csr.layers.SparseDropout(0.1)


class ManyMatrices(Base):
    def call(self, inputs):
        return self.dense(self.hops(inputs[0], [inputs[1]] * 6))


class MethodOfAResult(Base):
    def call(self, inputs):
        return self.dense(self.transpose(inputs[1]).softmax() @ inputs[0])


class Pruned(Base):
    def call(self, inputs):
        return self.dense(self.dropout(inputs[1]).prune() @ inputs[0])


class MethodOfAnInput(Base):
    def call(self, inputs):
        return self.dense(inputs[1].softmax() @ inputs[0])


class TakesDense(Base):
    def call(self, inputs):
        return self.dense(self.dropout(inputs[1]) @ inputs[0])


@pytest.fixture
def inputs(rng):
    x = tf.constant(rng.normal(size=(6, 4)), tf.float32)
    return x, csr.CSRMatrix.from_dense(sparse_values(rng, 6, 6))


def trained_and_saved(kind, inputs, path):
    model = kind()
    model.compile("adam", "mse")
    model.fit(tf.data.Dataset.from_tensors((inputs, tf.ones([6, 2]))), shuffle=False, verbose=0)
    model.save(path)
    return model


@pytest.mark.parametrize("kind", [ManyMatrices, MethodOfAResult, Pruned, MethodOfAnInput])
def test_a_model_that_needs_a_matrix_is_refused_until_it_builds_itself(inputs, kind, tmp_path):
    class Building(kind):
        def build_from_config(self, config):
            self((tf.zeros([1, 4]), csr.eye(1)))

    path = tmp_path / "model.keras"
    model = trained_and_saved(kind, inputs, path)
    with pytest.raises(ValueError, match=r"weights of dense.*build_from_config"):
        keras.saving.load_model(path, {kind.__name__: kind})
    loaded = keras.saving.load_model(path, {kind.__name__: Building})
    np.testing.assert_allclose(loaded(inputs), model(inputs), rtol=1e-6)
    for actual, saved in zip(loaded.optimizer.variables, model.optimizer.variables, strict=True):
        np.testing.assert_array_equal(actual, saved)


def test_a_model_that_takes_dense_tensors_needs_nothing(inputs, tmp_path):
    model = trained_and_saved(TakesDense, inputs, tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras", {"TakesDense": TakesDense})
    np.testing.assert_allclose(loaded(inputs), model(inputs), rtol=1e-6)
