"""SparseDropout."""

import keras
import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from matrices import Runner
from models import FORMS, sparse_values

import tf_csr_ops as csr
from tf_csr_ops.layers import SparseDropout


@pytest.mark.parametrize("mode", ["eager", "graph", "relaxed", "compiled", "compiled_relaxed"])
def test_entries_are_dropped_or_scaled_and_stay_stored(rng, mode):
    m, layer = csr.CSRMatrix.from_dense(sparse_values(rng, 2, 80, 80)), SparseDropout(0.25)

    def drop(m):
        with tf.GradientTape() as tape:
            tape.watch(m.values)
            dropped = layer(m, training=True)
        return dropped, tape.gradient(dropped.values, m.values), layer(m, training=True)

    dropped, gradient, again = Runner(mode)(drop, m)
    kept = dropped.values.numpy() != 0
    assert kept.mean() == pytest.approx(0.75, abs=0.03)
    np.testing.assert_array_equal(dropped.indices, m.indices)
    np.testing.assert_allclose(dropped.values, m.values.numpy() * kept / 0.75, rtol=1e-6)
    np.testing.assert_allclose(gradient, kept / 0.75, rtol=1e-6)
    assert np.any(again.values != dropped.values)


@pytest.mark.parametrize("form", [*FORMS.values(), sp.csr_array], ids=[*FORMS, "scipy"])
def test_each_form_and_the_extreme_rates(rng, form):
    a = sparse_values(rng, 20, 20)

    def dense(rate, **options):
        result = SparseDropout(rate)(form(a), **options)
        assert isinstance(result, tf.Tensor if form is tf.identity else csr.CSRMatrix)
        return np.array(result if form is tf.identity else result.to_dense())

    np.testing.assert_array_equal(dense(0.5), a)
    np.testing.assert_array_equal(dense(0, training=True), a)
    np.testing.assert_array_equal(dense(1, training=True), 0 * a)
    assert set(dense(0.5, training=True)[a != 0] / a[a != 0]) == {0, 2}


def test_the_seed_is_saved_and_repeats_the_draws():
    layer = SparseDropout(0.5, seed=3)
    layers = layer, SparseDropout.from_config(layer.get_config()), SparseDropout(0.5, seed=4)
    first, same, other = (each(csr.eye(99), training=True).values for each in layers)
    assert np.all(first == same) and np.any(first != other)


def test_a_model_drops_only_in_fit_and_keeps_the_dtype():
    keras.mixed_precision.set_global_policy("mixed_float16")
    given = keras.Input((50,), sparse=True)
    dropped = SparseDropout(1.0)(given)
    assert dropped.sparse and dropped.dtype == "float32"
    assert SparseDropout(0.5)(csr.eye(2), training=True).dtype == tf.float32
    model = keras.Model(given, csr.layers.SparseDense(1, 1, kernel_initializer="ones")(dropped))
    model.compile(keras.optimizers.SGD(0.0), "mse")
    data = sp.eye(50, format="csr"), np.ones((50, 1))
    assert model.fit(*data, verbose=0).history["loss"] == [1]
    assert model.evaluate(*data, verbose=0) == 0


@pytest.mark.parametrize("make", [lambda: csr.eye(2), lambda: keras.Input((2,), sparse=True)])
def test_several_matrices_are_refused(make):
    with pytest.raises(TypeError, match="called on one matrix, not on a list"):
        SparseDropout(0.5)([make(), make()], training=True)


def test_bad_rates():
    with pytest.raises(ValueError, match=r"rate must be between 0 and 1, not 1\.5"):
        SparseDropout(1.5)
    with pytest.raises(TypeError, match="rate must be a real number, not '0'"):
        SparseDropout("0")
