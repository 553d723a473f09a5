import keras
import pytest
import tensorflow as tf


@pytest.fixture(autouse=True)
def on_device(device, soft_placement):
    """Runs every test on each device, with soft placement since tf.data needs the CPU."""
    keras.utils.set_random_seed(0)
    tf.config.experimental.enable_tensor_float_32_execution(False)
    with tf.device(device):
        yield
    tf.config.experimental.enable_tensor_float_32_execution(True)
