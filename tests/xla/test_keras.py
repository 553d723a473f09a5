"""Keras models that XLA compiles, and those that it must leave alone."""

import keras
import models
import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf

import tf_csr_ops as csr

NODES = 12

pytestmark = pytest.mark.usefixtures("soft_placement")  # Parts of Keras need the CPU.


@pytest.fixture
def default(device):
    """What Keras's default comes to on a GPU. The CPU has to ask for it."""
    return "auto" if device == "GPU" else True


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
    model.compile(keras.optimizers.SGD(0.04), "mse", jit_compile=jit_compile)
    dataset = tf.data.Dataset.from_tensors((inputs, target))
    history = model.fit(dataset, epochs=10, shuffle=False, verbose=0).history
    assert model.jit_compile == bool(jit_compile)
    return history["loss"]


def assert_trains_as_without_xla(default, *arguments):
    compiled, plain = losses(*arguments, default), losses(*arguments, False)
    assert compiled[-1] < 0.95 * compiled[0]
    np.testing.assert_allclose(compiled, plain, rtol=1e-4)


def test_a_users_layer_that_calls_matmul(default):
    (features, adjacency, _), target = models.graph(NODES)

    def make():
        return keras.Sequential([keras.layers.Dense(2), Propagate(adjacency / 4)])

    assert_trains_as_without_xla(default, make, features.to_dense(), target)


def test_a_fixed_graph_needs_one_argument(default):
    (features, adjacency, _), target = models.graph(NODES)

    def make():
        inputs = keras.Input((models.WIDTH,)), keras.Input((NODES,), sparse=True)
        hidden = csr.layers.GraphConv(4, supports_jit=True)(inputs)
        return keras.Model(inputs, csr.layers.SparseDense(2, density=0.75)(hidden))

    assert_trains_as_without_xla(default, make, (features.to_dense(), adjacency), target)


@pytest.mark.parametrize("form", ["matrix", "sparse_tensor"])
def test_our_layers_made_in_build(default, form):
    assert_trains_as_without_xla(default, MadeInBuild, *models.graph(NODES, form))


@pytest.mark.parametrize(("form", "choice"), [("dense", None), ("matrix", True)])
def test_sparse_dense(default, form, choice):
    (features, _, _), target = models.graph(NODES, form)

    def make():
        first = keras.Input((models.WIDTH,), sparse=form != "dense")
        return keras.Sequential([first, csr.layers.SparseDense(2, 0.75, supports_jit=choice)])

    assert_trains_as_without_xla(default, make, features, target)


def test_the_choice_is_saved(tmp_path):
    inputs = keras.Input((3,)), keras.Input((5,), sparse=True)
    hidden = csr.layers.GraphConv(4, supports_jit=True)(inputs)
    hidden = csr.layers.SparseDense(4, supports_jit=False)(hidden)
    keras.Model(inputs, csr.layers.SparseDense(2)(hidden)).save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert [layer.supports_jit for layer in loaded.layers[2:]] == [True, False, True]


def test_a_choice_that_cannot_be_met():
    with pytest.raises(ValueError, match="GraphPool cannot have supports_jit=True"):
        csr.layers.GraphPool(2, supports_jit=True)
    with pytest.raises(ValueError, match="supports_jit must be True, False or None"):
        csr.layers.GraphConv(2, supports_jit="auto")


class Calling(keras.Model):
    """Calls `function` on one of our layers and the inputs."""

    def __init__(self, layer, function):
        super().__init__()
        self.layer, self.function = layer, function

    def call(self, inputs):
        return self.function(self.layer, *(inputs if isinstance(inputs, tuple) else [inputs]))


def compiled_steps(model, jit_compile, *data, **options):
    """Trains, and counts the steps that XLA has run."""
    count, train_step = tf.Variable(0.0), model.train_step

    def counting_step(data):
        count.assign_add(float(tf.__internal__.get_enclosing_xla_context() is not None))
        return train_step(data)

    model.train_step = counting_step
    model.compile("sgd", "mse", jit_compile=jit_compile)
    history = model.fit(*data, shuffle=False, verbose=0, **options).history
    assert np.isfinite(history["loss"]).all()
    return int(count)


@pytest.mark.filterwarnings("ignore:Model doesn't support `jit_compile=True`")
@pytest.mark.parametrize("form", ["matrix", "sparse_tensor"])
@pytest.mark.parametrize(
    ("kind", "function", "most"),
    [
        ("GraphConv", lambda layer, x, a, ptr: layer([x, a]), 0),
        ("SegmentDense", lambda layer, x, a, ptr: layer([x, ptr]), 0),
        ("SparseDense", lambda layer, x, a, ptr: layer(x), 1),
        ("SparseDense", lambda layer, x, a, ptr: layer(csr.matmul(a, csr.matmul(x, tf.eye(5)))), 2),
    ],
    ids=["graph", "segments", "sparse_features", "own_product"],
)
def test_sizes_that_change_are_not_compiled_at_each_step(default, kind, function, most, form):
    model = Calling(getattr(csr.layers, kind)(2), function)
    graphs = models.graphs_of_sizes(range(4, 12), form)
    assert compiled_steps(model, default, graphs) <= most


@pytest.mark.filterwarnings("ignore:Model doesn't support `jit_compile=True`")
@pytest.mark.parametrize(
    ("declared", "sparse", "steps"), [(True, True, 0), (False, True, 1), (False, False, 8)]
)
def test_sparse_dense_on_batches_of_rows(default, rng, declared, sparse, steps):
    x = models.sparse_values(rng, 64, 20)
    layer = csr.layers.SparseDense(2, density=0.5)
    if declared:
        model = keras.Sequential([keras.Input((20,), sparse=True), layer])
    else:
        model = Calling(layer, lambda layer, x: layer(x))
    inputs = sp.csr_array(x) if sparse else x
    assert compiled_steps(model, default, inputs, np.ones((64, 2)), batch_size=8) == steps
    expected = x @ layer.kernel.to_dense() + layer.bias
    np.testing.assert_allclose(model.predict(inputs, verbose=0), expected, atol=1e-5)
