import pytest
import tensorflow as tf
from matrices import DTYPES, Runner
from tensorflow.python.framework import config


@pytest.fixture(autouse=True)
def on_device(device):
    """Every test here runs on each device, where an op without a kernel is an error."""
    with tf.device(device):
        yield


@pytest.fixture(params=DTYPES, ids=lambda dtype: dtype.name)
def dtype(request):
    return request.param


@pytest.fixture(params=["eager", "graph", "relaxed"])
def run(request):
    return Runner(request.param)


@pytest.fixture
def fixed_order():
    tf.config.experimental.enable_op_determinism()
    yield
    config.disable_op_determinism()


@pytest.fixture(params=["any_order", "fixed_order"])
def summation(request, device):
    """The GPU has a second kernel, for `enable_op_determinism`."""
    if request.param == "fixed_order":
        if device == "CPU":
            pytest.skip("the CPU has one kernel, which always sums in a fixed order")
        request.getfixturevalue("fixed_order")
