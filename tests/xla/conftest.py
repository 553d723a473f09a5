import pytest
import tensorflow as tf


@pytest.fixture(autouse=True)
def on_cpu():
    """XLA compiles the ops only for the CPU."""
    with tf.device("CPU"):
        yield
