"""What needs a new process: a late import, a SavedModel, and auto-clustering."""

from pathlib import Path

import pytest
import tensorflow as tf

import tf_csr_ops as csr


@pytest.fixture(autouse=True)
def same_device_in_new_processes(device, monkeypatch):
    if device == "CPU":
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def test_an_import_after_xla_has_run(run_python):
    script = """
        import tensorflow as tf
        assert tf.function(lambda x: x + 1, jit_compile=True)(tf.constant(1)) == 2
        import tf_csr_ops as csr
        signature = csr.CSRMatrix.Spec([None, None]), tf.TensorSpec([1, 1])
        function = tf.function(lambda m, x: m.T @ x, signature, jit_compile=True)
        result = function(csr.CSRMatrix.from_dense([[2.0, 3.0]]), tf.ones([1, 1]))
        assert result.numpy().tolist() == [[2], [3]]
    """
    run_python(script)


def test_a_saved_model_with_only_the_libraries_loaded(run_python, tmp_path):
    module = tf.Module()
    module.weights = tf.Variable([[1.0], [10.0]])

    def serve(indices, values, shape):
        return csr.CSRMatrix.from_coo(indices, values, shape).T @ module.weights

    signature = (
        tf.TensorSpec([None, 2], tf.int64),
        tf.TensorSpec([None]),
        tf.TensorSpec([2], tf.int64),
    )
    module.serve = tf.function(serve, signature, jit_compile=True)
    tf.saved_model.save(module, str(tmp_path))
    script = """
        import numpy as np, pytest, tensorflow as tf
        for path in sys.argv[2:]:
            tf.load_op_library(path)
        module = tf.saved_model.load(sys.argv[1])
        serve = module.serve
        result = serve(np.int64([[1, 0], [0, 2]]), np.float32([2, 3]), np.int64([2, 3]))
        assert result.numpy().tolist() == [[20], [0], [3]] and "tf_csr_ops" not in sys.modules
        # Only the compiled constructor refuses this, so the function was compiled.
        with pytest.raises(tf.errors.InvalidArgumentError, match="distinct positions"):
            serve(np.int64([[1, 0], [1, 0]]), np.float32([2, 3]), np.int64([2, 3]))
    """
    run_python(script, str(tmp_path), *csr.library_paths())


AUTO_CLUSTERED = """
    from pathlib import Path
    import models, numpy as np, tensorflow as tf
    import tf_csr_ops as csr

    tf.config.experimental.enable_tensor_float_32_execution(False)

    def program(indices, values, x):
        with tf.GradientTape() as tape:
            tape.watch(values)
            m = csr.CSRMatrix.from_coo(indices, tf.exp(values), [tf.shape(x)[0]] * 2)
            square = (m @ m.T + m).prune()
            hidden = tf.tanh(csr.matmul(square, m, top_k=2) @ tf.sin(x)) + 1
            pair = csr.stack([m, square])
            loss = tf.reduce_sum(m @ hidden) + csr.kron(pair, pair).sum() + pair[1].sum()
            positive = tf.where(x > 0)  # XLA would pad these indices.
            marks = csr.CSRMatrix.from_coo(positive, tf.cast(positive[:, 1], x.dtype), tf.shape(x))
            loss += tf.reduce_sum(tf.cos(m @ marks.to_dense()))
        return loss, tape.gradient(loss, values)

    rng = np.random.default_rng(0)
    specs = [None, 2], [None], [None, 4]
    dtypes = tf.int64, tf.float64, tf.float64
    function = tf.function(program, list(map(tf.TensorSpec, specs, dtypes)))
    for nodes in 4, 4, 4, 4, 6, 6, 6:
        # There are more entries than positions, so some repeat.
        indices = tf.constant(rng.integers(nodes, size=(40, 2)))
        arguments = indices, *(tf.constant(rng.normal(size=size)) for size in (40, (nodes, 4)))
        for result, expected in zip(function(*arguments), program(*arguments)):
            np.testing.assert_allclose(result, expected, rtol=1e-9)

    stored = Path(sys.argv[2])
    saved_model = tf.saved_model.load(str(stored / "saved_model"))
    serve = saved_model.signatures["serving_default"]
    for _ in range(4):
        scores = serve(**models.serving_inputs(7))["scores"]
        np.testing.assert_allclose(scores, np.loadtxt(stored / "scores.txt"), atol=1e-5)

    compiled = "".join(path.read_text() for path in Path(sys.argv[1]).glob("*.txt"))
    assert "tanh" in compiled and "custom_call_target=\\"TfCsr" not in compiled
"""


def test_auto_clustering_leaves_our_ops_out_also_in_a_released_saved_model(run_python, tmp_path):
    run_python(
        AUTO_CLUSTERED,
        str(tmp_path),
        str(Path(__file__).parents[1] / "layers/stored/0.1.0"),
        TF_XLA_FLAGS="--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit --tf_xla_min_cluster_size=1",
        XLA_FLAGS=f"--xla_dump_to={tmp_path}",
    )
