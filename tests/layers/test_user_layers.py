"""A user's layer on `csr.layers.Layer` gets a CSRMatrix, whichever way Keras calls it."""

import keras
import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
import user_layers
from models import FORMS, sparse_values
from user_layers import Propagate, ShapedPropagate, ShapedSquare, Square

import tf_csr_ops as csr

each_pair = pytest.mark.parametrize(
    "kinds", [(Square, Propagate), (ShapedSquare, ShapedPropagate)], ids=["traced", "shaped"]
)


@pytest.fixture
def x(rng):
    return tf.constant(rng.normal(size=(6, 4)), tf.float32)


@pytest.fixture
def a(rng):
    return sparse_values(rng, 6, 6)


def functional(square=Square, propagate=Propagate):
    inputs = keras.Input((4,)), keras.Input((None,), sparse=True)
    squared = square()(inputs[1])
    assert squared.sparse and squared.shape == (None, None)
    return keras.Model(inputs, propagate(3, scale=2.0)(inputs[0], adjacency=squared))


def expected_of(model, x, a):
    return 2 * np.float64(a) ** 2 @ x.numpy() @ model.get_weights()[0]


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


@each_pair
@pytest.mark.parametrize("form", FORMS)
def test_a_functional_model_is_called_and_trained(x, a, kinds, form):
    model, inputs = functional(*kinds), (x, FORMS[form](tf.constant(a)))
    assert model.output_shape == (None, 3)
    assert_close(model(inputs), expected_of(model, x, a))
    dataset = tf.data.Dataset.from_tensors((inputs, tf.zeros([6, 3])))
    model.compile(keras.optimizers.SGD(0.002), "mse")
    losses = model.fit(dataset, epochs=3, shuffle=False, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    assert_close(model.predict(dataset, verbose=0), expected_of(model, x, a))


@each_pair
def test_a_functional_model_is_loaded_and_exported(x, a, kinds, tmp_path):
    model = functional(*kinds)
    model.save(tmp_path / "model.keras")
    loaded, expected = keras.saving.load_model(tmp_path / "model.keras"), expected_of(model, x, a)
    assert_close(loaded((x, tf.sparse.from_dense(a))), expected)
    loaded.export(tmp_path / "dense", verbose=False)
    served = tf.saved_model.load(tmp_path / "dense")
    assert_close(served.serve([x, a]), expected)


@each_pair
def test_a_clone_keeps_its_sparse_inputs(x, a, kinds):
    clone, m = keras.models.clone_model(functional(*kinds)), tf.sparse.from_dense(a)
    assert [each.sparse for each in clone.inputs] == [False, True]
    assert_close(clone((x, m)), expected_of(clone, x, a))
    sequential = keras.Sequential([keras.Input((6,), sparse=True), kinds[0]()])
    assert_close(keras.models.clone_model(sequential)(m).to_dense(), np.float64(a) ** 2)


def test_a_clone_on_dense_inputs_stays_dense():
    inputs = keras.Input((4,)), keras.Input((None,), sparse=True)
    model = keras.Model(inputs, csr.layers.GraphConv(2)(inputs))
    clone = keras.models.clone_model(model, (keras.Input((4,)), keras.Input((None,))))
    assert not any(each.sparse for each in clone.inputs)


def test_a_subclassed_model_is_trained_loaded_and_exported(x, a, tmp_path):
    model, inputs = user_layers.Subclassed(), (x, tf.sparse.from_dense(a))
    model.compile("sgd", "mse")
    model.fit(tf.data.Dataset.from_tensors((inputs, tf.zeros([6, 2]))), shuffle=False, verbose=0)
    kernel, weights, bias = model.get_weights()
    expected = np.float64(a) ** 2 @ x.numpy() @ kernel @ weights + bias
    model.save(tmp_path / "model.keras")
    assert_close(keras.saving.load_model(tmp_path / "model.keras")(inputs), expected)
    model.export(tmp_path / "dense", verbose=False)
    served = tf.saved_model.load(tmp_path / "dense")
    assert_close(served.serve((x, a)), expected)


@pytest.mark.parametrize("square", [Square, ShapedSquare])
@pytest.mark.parametrize("has_input", [True, False])
def test_a_sequential_model_on_scipy_rows(a, square, has_input, tmp_path):
    first = [keras.Input((6,), sparse=True)] * has_input
    model = keras.Sequential([*first, square(), square(), csr.layers.SparseDense(2, 0.5)])
    model.compile("sgd", "mse")
    model.fit(sp.csr_array(a), np.ones((6, 2)), batch_size=4, verbose=0)
    last = model.layers[-1]
    expected = np.float64(a) ** 4 @ last.kernel.to_dense().numpy() + last.bias.numpy()
    model.save(tmp_path / "model.keras")
    for each in model, keras.saving.load_model(tmp_path / "model.keras"):
        assert each.inputs[0].sparse
        assert_close(each.predict(sp.csr_array(a), verbose=0), expected)


def test_a_matrix_comes_out_of_an_inner_model(a):
    inner = keras.Sequential([keras.Input((6,), sparse=True), Square()])
    given = keras.Input((6,), sparse=True)
    model = keras.Model(given, Square()(inner(given)))
    assert_close(model(csr.CSRMatrix.from_dense(a)).to_dense(), np.float64(a) ** 4)


class Total(csr.layers.Layer):
    def call(self, first, /, *others, named, sign=1, **more):
        matrices = first, *others, *named["pair"], *more.values()
        return {"sum": sign * sum(matrices), "rows": first.sum(-1)}


@pytest.mark.parametrize(
    "form", [sp.coo_array, sp.csr_matrix, tf.sparse.from_dense, csr.CSRMatrix.from_dense]
)
def test_any_signature_and_nesting(run, a, form):
    def call(m):
        return Total()(m, m, named={"pair": [m, m]}, sign=-1, last=m)

    m = form(a)
    result = run(lambda: call(m))
    assert_close(result["sum"].to_dense(), -5 * a)
    symbolic = call(keras.Input((6,), sparse=True))
    assert symbolic["sum"].sparse and not symbolic["rows"].sparse
    assert symbolic["sum"].shape == (None, 6)


class Kind(csr.layers.Layer):
    def call(self, x):
        return tf.constant([isinstance(x, csr.CSRMatrix)])


def test_a_shared_layer_leaves_its_dense_input_dense(a):
    inputs, layer = (keras.Input((6,), sparse=True), keras.Input((6,))), Kind()
    model, m = keras.Model(inputs, list(map(layer, inputs))), tf.sparse.from_dense(a)
    assert [bool(each) for each in model((m, tf.constant(a)))] == [True, False]
    layer = Kind()
    assert layer(m) and not layer(a) and not tf.function(layer)(a)


def test_other_uses_of_a_layer_change_no_result(a):
    layer, given, dense = Kind(), keras.Input((6,), sparse=True), tf.constant(a)
    model = keras.Model(given, layer(given))
    assert model(dense) and not layer(dense)
    other = keras.Sequential([keras.Input((6,)), layer])
    assert model(dense) and not other(dense) and not layer(dense)


class PlainBlock(keras.layers.Layer):
    def __init__(self):
        super().__init__()
        self.propagate = Propagate(3, scale=2.0)

    def call(self, features, adjacency):
        return self.propagate(features, adjacency)


def test_a_layer_inside_a_plain_one_is_exported_before_it_has_seen_data(x, a, tmp_path):
    inputs = keras.Input((4,)), keras.Input((None,), sparse=True)
    model = keras.Model(inputs, PlainBlock()(*inputs))
    model.export(tmp_path / "dense", verbose=False)
    served = tf.saved_model.load(tmp_path / "dense")
    assert_close(served.serve((x, a)), 2 * np.float64(a) @ x.numpy() @ model.get_weights()[0])


def test_saving_and_cloning_add_no_steps_and_name_no_private_module():
    model = functional()
    loaded = keras.models.model_from_json(model.to_json())
    assert "tf_csr_ops.python" not in model.to_json()
    for other in loaded, keras.models.clone_model(model):
        assert len(other.operations) == len(model.operations)


@user_layers.register
class Values(csr.layers.Layer):
    def call(self, m):
        return m.values


def integers(*values):
    return tf.sparse.from_dense(tf.constant([values], tf.int64))


@pytest.mark.parametrize("policy", ["float32", "mixed_float16", "mixed_bfloat16", "bfloat16"])
def test_integers_are_not_rounded(policy):
    keras.mixed_precision.set_global_policy(policy)
    ids = [257, -4099, 2**24 - 1]
    given = keras.Input((3,), sparse=True, dtype="int64")
    model, layer = keras.Model(given, Values()(given)), Values()
    dropped = csr.layers.SparseDropout(0.5)(sp.csr_array([ids]))
    results = model(integers(*ids)), model(tf.constant([ids])), layer(sp.csr_array([ids]))
    for values in *results, dropped.values:
        assert values.numpy().tolist() == ids


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function], ids=["eager", "graph"])
def test_integers_that_could_be_rounded_are_refused(wrap):
    for layer in Values(), Values(autocast=False), csr.layers.SparseDropout(0.5):
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"2\*\*24 or more.*float64"):
            wrap(layer)(integers(1, 2**24 + 1))
    wide = Values(dtype="float64")
    assert wrap(wide)(integers(2**24 + 1)).numpy().tolist() == [2**24 + 1]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"2\*\*53 or more"):
        wrap(wide)(integers(-(2**53) - 1))


def test_a_sequential_model_needs_an_input_for_integers():
    with pytest.raises(ValueError, match=r"Input\(\(2,\), sparse=True, dtype='int64'\)"):
        keras.Sequential([Values()])(integers(1, 2))


def test_sublayers_are_built_on_a_matrix(x, a):
    class Outer(csr.layers.Layer):
        def __init__(self):
            super().__init__()
            self.dense = keras.layers.Dense(3, use_bias=False)

        def call(self, inputs):
            return self.dense(inputs[1].T @ inputs[0])

    inputs = keras.Input((4,)), keras.Input((None,), sparse=True)
    model = keras.Model(inputs, Outer()(inputs))
    expected = np.float64(a).T @ x.numpy() @ model.get_weights()[0]
    assert_close(model((x, tf.sparse.from_dense(a))), expected)


def test_a_layer_that_keras_cannot_trace_may_give_its_shape(a):
    class Eager(csr.layers.Layer):
        def call(self, m):
            return tf.constant(m.to_scipy().toarray())

        def compute_output_shape(self, input_shape):
            return input_shape

    model = keras.Sequential([keras.Input((6,), sparse=True), Eager()])
    assert_close(model(tf.sparse.from_dense(a)), a)


@each_pair
@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16", "float64"])
def test_dtype_policies(x, a, kinds, policy):
    keras.mixed_precision.set_global_policy(policy)
    model = functional(*kinds)
    result, expected = model((x, tf.sparse.from_dense(a))), expected_of(model, x, a)
    assert result.dtype == model.output.dtype == model.compute_dtype
    np.testing.assert_allclose(tf.cast(result, tf.float64), expected, atol=0.03 * expected.max())
    assert Square()(tf.sparse.from_dense([[False, True]])).dtype == model.compute_dtype
    assert Square(autocast=False)(tf.sparse.from_dense(a)).dtype == tf.float32


def test_the_config_has_the_choice_of_xla_only_if_the_caller_made_it():
    class Fixed(csr.layers.Layer):
        def __init__(self, **options):
            super().__init__(supports_jit=False, **options)

    class Written(Propagate):
        def get_config(self):
            return {**super().get_config(), "units": self.units}

    for layer in Fixed(), Propagate(2, supports_jit=False), Written(2, supports_jit=False):
        clone = type(layer).from_config(layer.get_config())
        assert not clone.supports_jit and clone.get_config() == layer.get_config()
    assert Propagate(2).supports_jit and isinstance(csr.layers.GraphConv(1), csr.layers.Layer)


@pytest.mark.parametrize("form", [sp.csr_array, tf.sparse.from_dense, csr.CSRMatrix.from_dense])
def test_numpy_features_beside_a_matrix(x, a, form):
    features, m = np.float64(x), form(a)
    own, ours = Propagate(3), csr.layers.GraphConv(3, normalization=None, self_loops=False)
    for layer, result in (own, own(features, m)), (ours, ours((features, m))):
        assert_close(result, a @ features @ layer.kernel.numpy())


def test_numpy_features_beside_a_matrix_in_a_model(x, a):
    m, subclassed, model = csr.CSRMatrix.from_dense(a), user_layers.Subclassed(), functional()
    assert_close(subclassed((x.numpy(), m)), subclassed((x, m)))
    # Keras checks a Functional model's arguments before any of our code runs, as the manual says.
    with pytest.raises(ValueError, match="cannot mix tensors and non-tensors"):
        model((x.numpy(), m))
