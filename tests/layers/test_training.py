"""The layers inside models, under `fit`."""

import keras
import models
import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf

from tf_csr_ops import layers


@pytest.mark.parametrize(
    ("make", "form", "policy"),
    [
        (models.functional, "matrix", "float32"),
        (models.functional, "sparse_tensor", "mixed_float16"),
        (models.Subclassed, "matrix", "mixed_bfloat16"),
        (models.Subclassed, "dense", "float32"),
    ],
    ids=lambda value: getattr(value, "__name__", value),
)
def test_fit_lowers_the_loss_and_moves_every_weight(make, form, policy):
    keras.mixed_precision.set_global_policy(policy)
    model, dataset = make(), models.graphs_of_sizes((6, 11, 4), form)
    result = model(models.graph(5, form)[0])
    assert result.dtype == model.compute_dtype
    before = model.get_weights()
    model.compile(keras.optimizers.Adam(0.02), "mse")
    losses = model.fit(dataset, epochs=15, shuffle=False, verbose=0).history["loss"]
    assert losses[-1] < 0.7 * losses[0] and not model.jit_compile
    for weight, old in zip(model.weights, before, strict=True):
        assert np.any(weight.numpy() != old) == weight.trainable
        assert weight.dtype == ("float32" if weight.trainable else "int64")


@pytest.mark.usefixtures("each_path")
def test_fit_on_scipy_rows_that_are_unsorted_and_repeat(rng):
    x = sp.csr_matrix(
        (np.ones(200, np.float32), rng.integers(20, size=200), range(0, 201, 10)), (20, 20)
    )
    model = keras.Sequential([keras.Input((20,), sparse=True), layers.SparseDense(3, density=0.5)])
    model.compile("sgd", "mse")
    model.fit(x, np.ones((20, 3)), batch_size=8, verbose=0)
    np.testing.assert_allclose(model.predict(x, verbose=0), model(x.toarray()), atol=1e-5)


def test_inputs_take_the_models_dtype():
    model, (inputs, _) = models.functional(), models.graph(5)
    wide = (*(m.astype(tf.float64) for m in inputs[:2]), inputs[2])
    np.testing.assert_allclose(model(wide), model(inputs), atol=1e-6)


@pytest.mark.parametrize("kind", [layers.GraphConv, layers.GraphPool])
@pytest.mark.parametrize("width", [None, 50])
def test_an_adjacency_cut_into_row_batches_says_what_to_do(kind, width):
    inputs = keras.Input((3,)), keras.Input((width,), sparse=True)
    model = keras.Model(inputs, keras.ops.sum(tf.nest.flatten(kind(2)(inputs))[0], keepdims=True))
    model.compile("sgd", "mse")
    with pytest.raises(
        (ValueError, tf.errors.InvalidArgumentError), match=r"Dataset\.from_tensors"
    ):
        model.fit([np.ones((50, 3)), sp.eye(50, format="csr")], np.ones((50, 1)), verbose=0)


def test_another_backend_is_refused(monkeypatch):
    monkeypatch.setattr(keras.backend, "backend", lambda: "jax")
    with pytest.raises(RuntimeError, match="KERAS_BACKEND=tensorflow"):
        layers.GraphConv(2)
