import pytest
import tensorflow as tf


@pytest.fixture(autouse=True)
def on_device(placed):
    """Runs every test on each device, with float32 products in full precision."""
    tf.config.experimental.enable_tensor_float_32_execution(False)
    yield
    tf.config.experimental.enable_tensor_float_32_execution(True)
