"""`csr.export`: SavedModels that take and give named plain tensors."""

import json

import keras
import models
import numpy as np
import pytest
import tensorflow as tf
import user_layers
from models import sparse_values

import tf_csr_ops as csr

SERVE_WITHOUT_OUR_PYTHON = """
    import json, numpy as np, tensorflow as tf
    tf.config.experimental.enable_tensor_float_32_execution(False)
    folder = sys.argv[1]
    for path in json.loads(sys.argv[2]):
        tf.load_op_library(path)
    inputs = {name: tf.constant(x) for name, x in np.load(f"{folder}/inputs.npz").items()}
    loaded = tf.saved_model.load(f"{folder}/served")
    serve = loaded.signatures["serving_default"]
    for results in serve(**inputs), loaded.serve(**inputs):
        expected = np.load(f"{folder}/expected.npz")
        assert results.keys() == set(expected)
        for name, result in results.items():
            np.testing.assert_allclose(result, expected[name], atol=1e-4)

    # Dense, this adjacency would take 4 TB.
    nodes = 10**6
    inputs["features_dense_shape"] = tf.constant([nodes, 5], tf.int64)
    inputs["adjacency_dense_shape"] = tf.constant([nodes, nodes], tf.int64)
    inputs["ptr"] = tf.constant([0, 2, 2, nodes])
    assert serve(**inputs)["scores"].shape == (nodes, 2)
    assert "tf_csr_ops" not in sys.modules
"""


def parts(name, dense):
    """A matrix as the signature takes it, with its entries in descending order."""
    dense = np.asarray(dense)
    indices = np.argwhere(dense)[::-1]
    return {
        f"{name}_indices": tf.constant(indices),
        f"{name}_values": tf.constant(dense[tuple(indices.T)]),
        f"{name}_dense_shape": tf.constant(dense.shape, tf.int64),
    }


@pytest.fixture
def exported(tmp_path):
    def export(model, **options):
        csr.export(model, tmp_path / "served", **options)
        loaded = tf.saved_model.load(tmp_path / "served")
        return lambda **tensors: loaded.signatures["serving_default"](**tensors)

    return export


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


def test_it_runs_on_the_libraries_alone(tmp_path, run_python):
    inner = models.functional()
    outputs = {"scores": inner.output, "edges": user_layers.Square()(inner.input[1])}
    csr.export(keras.Model(inner.input, outputs), tmp_path / "served")
    (x, a, ptr), _ = models.graph(9, "dense")
    np.savez(tmp_path / "inputs.npz", **parts("features", x), **parts("adjacency", a), ptr=ptr)
    edges = {"indices": np.argwhere(a), "values": a[a != 0] ** 2, "dense_shape": a.shape}
    edges = {f"edges_{part}": array for part, array in edges.items()}
    np.savez(tmp_path / "expected.npz", scores=inner((x, a, ptr)), **edges)
    run_python(SERVE_WITHOUT_OUR_PYTHON, tmp_path, json.dumps(list(map(str, csr.library_paths()))))


@pytest.mark.parametrize("batch", [(), (2,)])
def test_dict_inputs_of_any_size(rng, exported, batch):
    nodes = (None,) * len(batch)
    inputs = {
        "Node-features": keras.Input((*nodes, 4), name="Node-features"),
        "graph": keras.Input((*nodes, None), sparse=True, name="graph"),
    }
    dropped = csr.layers.SparseDropout(0.5)(inputs["graph"])
    model = keras.Model(inputs, user_layers.Propagate(3)(inputs["Node-features"], dropped))
    serve, kernel = exported(model), model.get_weights()[0]
    for size, density in (3, 0.5), (8, 0.3), (2, 0):
        x = sparse_values(rng, *batch, size, 4, density=1)
        a = sparse_values(rng, *batch, size, size, density=density)
        results = serve(Node_features=tf.constant(x), **parts("graph", a))
        assert_close(results["output_0"], np.float64(a) @ x @ kernel)


@pytest.mark.parametrize("has_input", [True, False])
@pytest.mark.usefixtures("each_path")
def test_a_sequential_model(rng, exported, has_input, tmp_path):
    layer, x = csr.layers.SparseDense(3, 0.5), sparse_values(rng, 7, 6)
    model = keras.Sequential([keras.Input((6,), sparse=True)] * has_input + [layer])
    model(csr.CSRMatrix.from_dense(x[:2]))
    model.save(tmp_path / "model.keras")
    for each in model, keras.saving.load_model(tmp_path / "model.keras"):
        results = exported(each)(**parts("input_0", x))
        assert_close(results["output_0"], np.float64(x) @ layer.kernel.to_dense().numpy())


def test_a_sequential_model_has_to_say_that_it_is_dense(rng, exported, tmp_path):
    x = sparse_values(rng, 7, 6)
    model = keras.Sequential([keras.layers.Dense(3), csr.layers.SparseDense(2, 0.5)])
    expected = model(tf.sparse.from_dense(x))
    model.save(tmp_path / "model.keras")
    for each in model, keras.saving.load_model(tmp_path / "model.keras"):
        with pytest.raises(ValueError, match="no Input that is sparse or named"):
            exported(each)
    serve = exported(model, inputs=keras.Input((6,), sparse=True, name="x"))
    assert_close(serve(**parts("x", x))["output_0"], expected)
    named = keras.Sequential([keras.Input((6,), name="x"), *model.layers])
    assert_close(exported(named)(x=tf.constant(x))["output_0"], expected)


def test_inputs_without_names_are_numbered(rng, exported, tmp_path):
    inputs = keras.Input((4,)), keras.Input((None,), sparse=True)
    model = keras.Model(inputs, csr.layers.GraphConv(2)(inputs))
    model.save(tmp_path / "model.keras")
    loaded, x = keras.saving.load_model(tmp_path / "model.keras"), tf.ones([3, 4])
    for each in model, loaded, keras.models.clone_model(model):
        results = exported(each)(input_0=x, **parts("input_1", np.eye(3, dtype=np.float32)))
        assert_close(results["output_0"], each((x, csr.eye(3))))


class TwoArguments(keras.Model):
    def call(self, x, a):
        return a.softmax() @ x


@pytest.mark.parametrize("used_before", [False, True])
def test_a_subclassed_model_gets_a_matrix_for_its_second_argument(rng, exported, used_before):
    x, a = tf.constant(sparse_values(rng, 5, 4)), sparse_values(rng, 5, 5)
    inputs = {"x": keras.Input((4,), name="x"), "a": keras.Input((None,), sparse=True, name="a")}
    if used_before:
        keras.layers.Identity()(inputs["a"])
    model = TwoArguments()
    expected = model(x, csr.CSRMatrix.from_dense(a))
    for given in inputs, tuple(inputs.values()):
        assert_close(exported(model, inputs=given)(x=x, **parts("a", a))["output_0"], expected)
    with pytest.raises(ValueError, match=r"is called on \(x, a\), so `inputs` must be a tuple"):
        exported(model, inputs=inputs["x"])


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_keras_own_layers_get_a_sparse_tensor(rng, exported, dtype):
    given = keras.Input((6,), sparse=True, dtype=dtype, name="x")
    model = keras.Model(given, keras.layers.Dense(3)(keras.ops.cast(given, "float32")))
    x = (4 * sparse_values(rng, 5, 6)).astype(dtype)
    assert_close(exported(model)(**parts("x", x))["output_0"], x @ model.get_weights()[0])


@pytest.mark.parametrize(
    ("spec", "name"),
    [
        (lambda: keras.Input((None,), sparse=True, name="graph"), "graph"),
        (lambda: csr.CSRMatrix.Spec([None, None]), "input_1"),
        (lambda: tf.SparseTensorSpec([None, None]), "input_1"),
    ],
)
def test_a_subclassed_model(rng, exported, spec, name):
    model, x, a = user_layers.Subclassed(), sparse_values(rng, 5, 4), sparse_values(rng, 5, 5)
    model((tf.ones([2, 4]), csr.eye(2)))
    with pytest.raises(ValueError, match=r"which of its inputs are sparse.* inputs="):
        exported(model)
    serve = exported(model, inputs=(tf.TensorSpec([None, 4], name="x"), spec()))
    kernel, weights, bias = model.get_weights()
    results = serve(x=tf.constant(x), **parts(name, a))
    assert_close(results["output_0"], np.float64(a) ** 2 @ x @ kernel @ weights + bias)


def test_lookup_tables_and_plain_variables_are_saved(exported):
    class Doubled(csr.layers.Layer):
        def __init__(self):
            super().__init__()
            self.factor = tf.Variable(2.0)

        def call(self, m):
            return m * self.factor

    words = keras.Input((), dtype="string", name="words")
    graph = keras.Input((None,), sparse=True, name="graph")
    hot = keras.layers.StringLookup(vocabulary=["a", "b"], output_mode="one_hot")(words)
    serve = exported(
        keras.Model((words, graph), csr.layers.SparseMatMul()([Doubled()(graph), hot]))
    )
    results = serve(words=tf.constant(["b", "a"]), **parts("graph", np.float32([[1, 3]])))
    assert_close(results["output_0"], [[0, 6, 2]])


def test_bad_requests(exported):
    serve = exported(
        keras.Sequential([keras.Input((6,), sparse=True, name="x"), csr.layers.SparseDense(3)])
    )
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"x_dense_shape must fit.*\[2 7\]"):
        serve(**parts("x", np.eye(2, 7, dtype=np.float32)))
    outside = parts("x", np.eye(1, 6, dtype=np.float32))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"outside|out of"):
        serve(**outside | {"x_indices": tf.constant([[0, 6]], tf.int64)})


def test_mistakes_write_nothing(tmp_path):
    inputs = keras.Input((2,), name="a_values"), keras.Input((None,), sparse=True, name="a")
    model, path = keras.Model(inputs, csr.layers.GraphConv(2)(inputs)), tmp_path / "served"
    with pytest.raises(ValueError, match="2 of the exported inputs would be named 'a_values'"):
        csr.export(model, path)
    with pytest.raises(ValueError, match="'input_1' needs a known rank"):
        csr.export(model, path, inputs=(inputs[0], tf.SparseTensorSpec(None)))
    with pytest.raises(TypeError, match="each input must be"):
        csr.export(model, path, inputs=(inputs[0], csr.eye(2)))
    with pytest.raises(TypeError, match=r"expected a keras\.Model, not GraphConv"):
        csr.export(model.layers[-1], path)
    with pytest.raises(ValueError, match="is not built"):
        csr.export(user_layers.Subclassed(), path)
    inner = keras.Sequential([keras.Input((2,), sparse=True), user_layers.Square()])
    with pytest.raises(ValueError, match=r"start it with keras\.Input\(\(2,\), sparse=True"):
        csr.export(keras.Sequential([inner, user_layers.Square()]), path)
    assert not path.exists()
