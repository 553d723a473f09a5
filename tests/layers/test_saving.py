"""Models that leave the process: .keras files, weights and SavedModels."""

import json
import pickle
import pickletools
import zipfile

import keras
import models
import numpy as np
import pytest
import tensorflow as tf

import tf_csr_ops as csr

LOAD_WITH_KERAS = """
    import keras, numpy as np, models
    folder, inputs = sys.argv[1], models.graph(9)[0]
    fresh, weights = models.functional(), np.load(f"{folder}/weights.npz").values()
    fresh.load_weights(f"{folder}/model.weights.h5")
    loaded = keras.saving.load_model(f"{folder}/model.keras")
    for model in fresh, loaded:
        np.testing.assert_allclose(model(inputs), np.load(f"{folder}/scores.npy"), atol=1e-2)
        for weight, saved in zip(model.weights, weights, strict=True):
            np.testing.assert_array_equal(weight, saved)
"""

SERVE_WITHOUT_OUR_PYTHON = """
    import json, numpy as np, tensorflow as tf
    folder = sys.argv[1]
    for path in json.loads(sys.argv[2]):
        tf.load_op_library(path)
    inputs = {name: tf.constant(x) for name, x in np.load(f"{folder}/inputs.npz").items()}
    expected = np.load(f"{folder}/scores.npy")
    loaded = tf.saved_model.load(f"{folder}/sparse")
    serve = loaded.signatures["serving_default"]
    np.testing.assert_allclose(serve(**inputs)["scores"], expected, atol=1e-2)

    adjacency = tf.scatter_nd(inputs["indices"], inputs["values"], [9, 9])
    exported = tf.saved_model.load(f"{folder}/dense")
    scores = exported.serve((inputs["features"], adjacency, inputs["ptr"]))
    np.testing.assert_allclose(scores, expected, atol=1e-2)

    # Dense, this adjacency would take 4 TB.
    nodes = 10**6
    inputs |= {"features": tf.ones([nodes, 5]), "ptr": tf.constant([0, 2, 2, nodes])}
    assert serve(**inputs)["scores"].shape == (nodes, 2)
    assert "tf_csr_ops" not in sys.modules
"""


@pytest.fixture
def model(tmp_path):
    model = models.functional()
    np.save(tmp_path / "scores.npy", model(models.graph(9)[0]))
    return model


def test_keras_files_and_weights_load_in_a_new_process(model, tmp_path, run_python):
    model.save(tmp_path / "model.keras")
    model.save_weights(tmp_path / "model.weights.h5")
    np.savez(tmp_path / "weights.npz", *model.get_weights())
    run_python(LOAD_WITH_KERAS, tmp_path)


def test_saved_models_run_on_the_libraries_alone(model, tmp_path, run_python):
    models.export_for_serving(model, tmp_path / "sparse")
    model.export(tmp_path / "dense", verbose=False)
    np.savez(tmp_path / "inputs.npz", **models.serving_inputs(9))
    run_python(SERVE_WITHOUT_OUR_PYTHON, tmp_path, json.dumps(list(map(str, csr.library_paths()))))


def test_a_pruned_layer_keeps_its_pattern_in_files_and_checkpoints(tmp_path):
    def pruned_model():
        dense = keras.layers.Dense(4)
        dense.build((None, 6))
        return keras.Sequential([keras.Input((6,)), csr.layers.SparseDense.from_dense(dense, 0.3)])

    model, restored = pruned_model(), pruned_model()
    model.save(tmp_path / "pruned.keras")
    path = tf.train.Checkpoint(model).write(str(tmp_path / "checkpoint"))
    tf.train.Checkpoint(restored).read(path).assert_consumed()
    for other in restored, keras.saving.load_model(tmp_path / "pruned.keras"):
        np.testing.assert_array_equal(other(tf.eye(6)), model(tf.eye(6)))


def test_a_pattern_that_does_not_fit_is_refused_and_changes_nothing(tmp_path):
    wide, narrow = (
        keras.Sequential([keras.Input((width,)), csr.layers.SparseDense(2, density=4 / width)])
        for width in (1000, 8)
    )
    wide.save_weights(tmp_path / "wide.weights.h5")
    before = narrow(tf.eye(8))
    with pytest.raises(ValueError, match="stored pattern does not fit"):
        narrow.load_weights(tmp_path / "wide.weights.h5")
    np.testing.assert_array_equal(narrow(tf.eye(8)), before)


def test_new_files_name_only_public_modules(model, tmp_path):
    model.save(tmp_path / "model.keras")
    config = zipfile.ZipFile(tmp_path / "model.keras").read("config.json").decode()
    assert '"module": "tf_csr_ops.layers"' in config and "tf_csr_ops.python" not in config

    public = [
        csr.eye(2),
        csr.CSRMatrix.Spec,
        csr.CSRMatrix.Spec([None, 2]),
        csr.matmul,
        csr.distribute.matmul,
        csr.layers.GraphConv,
    ]
    data = pickle.dumps(public)
    strings = {str(argument) for _, argument, _ in pickletools.genops(data)}
    ours = {string for string in strings if string.startswith("tf_csr_ops")}
    assert ours == {"tf_csr_ops", "tf_csr_ops.distribute", "tf_csr_ops.layers"}
    assert pickle.loads(data) == public


NAMES_IN_PICKLES_OF_0_1_0 = {
    "combine.stack": csr.stack,
    "files.load": csr.load,
    "grouped.segment_matmul": csr.segment_matmul,
    "info.build_info": csr.build_info,
    "layers.graph_conv.GraphConv": csr.layers.GraphConv,
    "layers.graph_pool.GraphPool": csr.layers.GraphPool,
    "layers.segment_dense.SegmentDense": csr.layers.SegmentDense,
    "layers.sparse_dense.SparseDense": csr.layers.SparseDense,
    "layers.sparse_matmul.SparseMatMul": csr.layers.SparseMatMul,
    "loader.library_paths": csr.library_paths,
    "matmul.matvec": csr.matvec,
    "matrix.CSRMatrix": csr.CSRMatrix,
    "outer.kron": csr.kron,
    "replicas.matmul": csr.distribute.matmul,
    "row_splits.row_splits": csr.distribute.row_splits,
}


@pytest.mark.parametrize("old_name", NAMES_IN_PICKLES_OF_0_1_0)
def test_classes_and_functions_are_found_by_their_old_names(old_name):
    module, _, name = f"tf_csr_ops.python.{old_name}".rpartition(".")
    reference = pickle.GLOBAL + f"{module}\n{name}\n".encode() + pickle.STOP
    assert pickle.loads(reference) is NAMES_IN_PICKLES_OF_0_1_0[old_name]
