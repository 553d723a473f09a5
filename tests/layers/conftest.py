import keras
import pytest
import tensorflow as tf

from tf_csr_ops.layers import SparseDense


@pytest.fixture(autouse=True)
def on_device(device, soft_placement):
    """Runs every test on each device, with soft placement since parts of Keras need the CPU."""
    keras.utils.set_random_seed(0)
    tf.config.experimental.enable_tensor_float_32_execution(False)
    with tf.device(device):
        yield
    tf.config.experimental.enable_tensor_float_32_execution(True)
    keras.mixed_precision.set_global_policy("float32")


@pytest.fixture(params=["sparse_path", "dense_path"])
def each_path(request, monkeypatch):
    """Runs a test on both paths of SparseDense. Left alone, a small layer takes the dense one."""
    monkeypatch.setattr(SparseDense, "_forced_dense_path", request.param == "dense_path")
