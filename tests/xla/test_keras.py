"""Keras models that XLA compiles, and those that it must leave alone."""

import keras
import models
import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
import user_layers
from raw_ops import COMPILED_OPS, OPS

import tf_csr_ops as csr
from tf_csr_ops.python.layers.compiled_steps import _REFUSED_BY_XLA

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

    choice = True

    def build(self, _):
        self.embed = csr.layers.SparseDense(6, density=0.5, seed=0)
        self.relate = csr.layers.SegmentDense(6, 3, supports_jit=self.choice)
        self.convolve = csr.layers.GraphConv(2, hops=2, supports_jit=self.choice)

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


class OwnStep(keras.Model):
    """Its step calls another model, as that of a GAN does."""

    def __init__(self, layer):
        super().__init__()
        self.inner = Calling(layer, lambda layer, x: layer(x))

    def train_step(self, data):
        return {"loss": tf.reduce_sum(self.inner(data[0]))}


def compiled_steps(model, jit_compile, *data, steps_per_execution=1, **options):
    """Trains, and counts the steps that XLA has run."""
    count, train_step = tf.Variable(0.0), model.train_step

    def counting_step(data):
        count.assign_add(is_run_by_xla())
        return train_step(data)

    model.train_step = counting_step
    model.compile("sgd", "mse", jit_compile=jit_compile, steps_per_execution=steps_per_execution)
    history = model.fit(*data, shuffle=False, verbose=0, **options).history
    assert np.isfinite(history["loss"]).all()
    return int(count)


def is_run_by_xla():
    """1 or 0. Under XLA, an op finds itself on none of the listed devices."""
    return tf.cast(tf.equal(tf.raw_ops.DeviceIndex(device_names=["CPU", "GPU"]), 2), tf.float32)


@pytest.mark.filterwarnings("ignore:Model doesn't support `jit_compile=True`")
@pytest.mark.parametrize("form", models.FORMS)
@pytest.mark.parametrize(
    ("kind", "function"),
    [
        ("GraphConv", lambda layer, x, a, ptr: layer([x, a])),
        ("SegmentDense", lambda layer, x, a, ptr: layer([x, ptr])),
        ("SparseDense", lambda layer, x, a, ptr: layer(x)),
        ("SparseDense", lambda layer, x, a, ptr: layer(csr.matmul(a, csr.matmul(x, tf.eye(5))))),
    ],
    ids=["graph", "segments", "features", "own_product"],
)
def test_sizes_that_change_are_not_compiled_at_each_step(default, kind, function, form):
    model = Calling(getattr(csr.layers, kind)(2), function)
    graphs = models.graphs_of_sizes(range(4, 12), form)
    assert compiled_steps(model, default, graphs) == (kind == "SparseDense" and form == "dense")


MODELS = {
    "declared": lambda layer: keras.Sequential([keras.Input((20,), sparse=True), layer]),
    "deferred": lambda layer: keras.Sequential([layer]),
    # XLA cannot compile Keras's own product with a sparse input.
    "behind_dense": lambda layer: keras.Sequential(
        [keras.Input((20,), sparse=True), keras.layers.Dense(20), layer]
    ),
    "subclassed": lambda layer: Calling(layer, lambda layer, x: layer(x)),
    "own_step": OwnStep,
}


@pytest.mark.parametrize("steps_per_execution", [1, 4])
@pytest.mark.parametrize("name", MODELS)
def test_sparse_batches_are_never_compiled(default, rng, name, steps_per_execution):
    model = MODELS[name](csr.layers.SparseDense(2, density=0.5))
    data = sp.csr_array(models.sparse_values(rng, 64, 20)), np.ones((64, 2))
    options = {"batch_size": 8, "steps_per_execution": steps_per_execution}
    assert compiled_steps(model, default, *data, **options) == 0


def test_a_repeated_position_is_still_summed(default):
    model = MODELS["subclassed"](csr.layers.SparseDense(1, density=1, kernel_initializer="ones"))
    model.compile(jit_compile=default)
    x = sp.csr_array(([1.0, 2.0], [1, 1], [0, 2]), (1, 20), np.float32)
    assert model.predict(x, verbose=0).tolist() == [[3]]


def test_all_dense_batches_are_compiled_but_a_short_one(default, rng):
    model = MODELS["deferred"](csr.layers.SparseDense(2, density=0.5))
    data = rng.normal(size=(36, 20)), np.ones((36, 2))
    assert compiled_steps(model, default, *data, batch_size=8, epochs=3) == 3 * 4


@pytest.mark.parametrize(
    "own",
    [
        lambda m: m @ m,
        lambda m: m + m,
        lambda m: m.prune(),
        lambda m: csr.matmul(m, m, top_k=1),
        lambda m: tf.function(lambda: csr.CSRMatrix.from_variant(m.to_variant(), m.dtype))(),
    ],
)
def test_an_op_that_xla_refuses_still_works_beside_sparse_dense(default, own):
    m = csr.eye(4)
    model = Calling(csr.layers.SparseDense(4), lambda layer, x: csr.matmul(layer(x), own(m)))
    assert compiled_steps(model, default, np.ones((4, 3)), np.ones((4, 4)), epochs=2) == 0


def test_the_layers_know_every_op_that_xla_refuses():
    assert set(OPS) - set(COMPILED_OPS) == _REFUSED_BY_XLA


@pytest.mark.parametrize("choice", [None, True])
def test_layers_made_in_build_still_decide(default, choice):
    model = MadeInBuild()
    model.choice = choice
    dataset = tf.data.Dataset.from_tensors(models.graph(NODES))
    assert compiled_steps(model, default, dataset, epochs=3) == (3 if choice else 0)


@pytest.mark.parametrize(("choice", "steps"), [(None, 0), (True, 3)])
def test_a_users_layer_on_our_base_is_compiled_if_it_asks(default, choice, steps):
    inputs = keras.Input((models.WIDTH,)), keras.Input((NODES,), sparse=True)
    dropped = csr.layers.SparseDropout(0.5)(inputs[1])
    model = keras.Model(inputs, user_layers.Propagate(2, supports_jit=choice)(inputs[0], dropped))
    (features, adjacency, _), target = models.graph(NODES)
    dataset = tf.data.Dataset.from_tensors(((features.to_dense(), adjacency), target))
    assert compiled_steps(model, default, dataset, epochs=3) == steps


@pytest.mark.parametrize(("own", "steps"), [(lambda m: m, 2), (lambda m: m @ m, 0)])
def test_a_users_layer_on_our_base_is_compiled_if_xla_can(default, own, steps):
    m = csr.eye(4)

    class Own(csr.layers.Layer):
        def call(self, x):
            return own(m) @ x

    model = keras.Sequential([keras.layers.Dense(3), Own()])
    assert compiled_steps(model, default, np.ones((4, 3)), np.ones((4, 3)), epochs=2) == steps
