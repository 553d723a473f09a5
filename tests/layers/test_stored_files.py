"""What each release stored, by tests/stored_models.py, still opens and gives the same results."""

import pickle

import keras
import models
import numpy as np
import pytest
import stored_models
import tensorflow as tf

import tf_csr_ops as csr

RELEASES = sorted(stored_models.ROOT.iterdir())

each_release = pytest.mark.parametrize("folder", RELEASES, ids=lambda path: path.name)
each_release_since_0_2_0 = pytest.mark.parametrize(
    "folder", [path for path in RELEASES if path.name != "0.1.0"], ids=lambda path: path.name
)


def test_this_release_has_stored_its_files():
    assert stored_models.ROOT / csr.__version__ in RELEASES


@each_release
def test_the_matrices_that_each_release_stored_still_open(folder):
    batch = pickle.loads((folder / "matrix.pickle").read_bytes())
    members = list(tf.data.Dataset.load(str(folder / "dataset")))
    for m, expected in zip(
        [batch, *members], [stored_models.BATCH, *stored_models.BATCH], strict=True
    ):
        assert isinstance(m, csr.CSRMatrix) and m.dtype == tf.float64
        np.testing.assert_array_equal((m @ m.T).to_dense(), expected @ expected.swapaxes(-1, -2))


@each_release
def test_what_each_release_stored_still_opens(folder):
    fresh = models.functional()
    fresh.load_weights(folder / "model.weights.h5")
    loaded = keras.saving.load_model(folder / "model.keras")
    saved_model = tf.saved_model.load(folder / "saved_model")
    serve = saved_model.signatures["serving_default"]
    inputs, served = (
        models.graph(stored_models.NODES)[0],
        models.serving_inputs(stored_models.NODES),
    )
    for scores in fresh(inputs), loaded(inputs), serve(**served)["scores"]:
        np.testing.assert_allclose(scores, np.loadtxt(folder / "scores.txt"), atol=1e-5)


@each_release_since_0_2_0
def test_the_attention_model_opens_in_each_format(folder):
    folder = folder / "attention"
    from_weights, from_checkpoint = stored_models.attention_model(), stored_models.attention_model()
    from_weights.load_weights(folder / "model.weights.h5")
    tf.train.Checkpoint(from_checkpoint).read(str(folder / "checkpoint")).assert_consumed()
    loaded = keras.saving.load_model(folder / "model.keras")
    saved_model = tf.saved_model.load(folder / "saved_model")

    features, adjacency = inputs = stored_models.attention_inputs()
    served = saved_model.signatures["serving_default"](
        features=features,
        adjacency_indices=adjacency.indices,
        adjacency_values=adjacency.values,
        adjacency_dense_shape=tf.constant(adjacency.shape, tf.int64),
    )
    for scores in from_weights(inputs), from_checkpoint(inputs), loaded(inputs), served["output_0"]:
        np.testing.assert_allclose(scores, np.loadtxt(folder / "scores.txt"), atol=1e-5)


@each_release_since_0_2_0
def test_the_attention_model_trains_on_with_its_pattern_and_constraint(folder):
    model = keras.saving.load_model(folder / "attention/model.keras")
    inputs, (given, pruned) = stored_models.attention_inputs(), model.layers[-2:]
    before = given.kernel.values.numpy()
    model.compile("sgd", "mse")
    model.fit(
        tf.data.Dataset.from_tensors((inputs, tf.ones([stored_models.NODES, 2]))),
        shuffle=False,
        verbose=0,
    )
    assert np.all(given.kernel.values != before)
    np.testing.assert_array_equal(given.kernel.indices, np.argwhere(stored_models.PATTERN))
    np.testing.assert_allclose(tf.norm(pruned.kernel.to_dense(), axis=0), 1, rtol=1e-5)


@each_release_since_0_2_0
def test_matrix_files_and_a_dataset_of_rows_open(folder):
    (rows,) = tf.data.Dataset.load(str(folder / "rows")).batch(2)
    for m in csr.load(folder / "matrix.mtx"), csr.load(folder / "matrix.npz"), rows:
        assert m.shape == (2, 3) and m.dtype == tf.float64
        np.testing.assert_array_equal(m.to_dense(), stored_models.BATCH[0])


@each_release_since_0_2_0
def test_a_stored_plan_multiplies_new_values(folder):
    dense = stored_models.BATCH**2
    batch = csr.CSRMatrix.from_dense(dense)
    saved_model = tf.saved_model.load(folder / "plan")
    plans = pickle.loads((folder / "plan.pickle").read_bytes()), saved_model.get_plan()
    for product in *(plan(batch, batch) for plan in plans), saved_model.multiply(batch.values):
        np.testing.assert_array_equal(product.to_dense(), dense @ dense.swapaxes(-1, -2))
