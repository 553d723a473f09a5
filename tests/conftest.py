import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

# TensorFlow reads these as it starts. It must leave GPU memory for CuPy and for child processes.
os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"
os.environ.pop("TF_CSR_OPS_ALGORITHM", None)
os.environ.pop("TF_CSR_OPS_OVERRIDE", None)

import tensorflow as tf
from matrices import DTYPES, Runner
from tensorflow.python.framework import config

import tf_csr_ops  # noqa: F401

# An op must run on the device that the test names, and must not be folded into a constant.
tf.config.set_soft_device_placement(False)
tf.config.optimizer.set_experimental_options({"constant_folding": False})


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def gpu():
    if not tf.config.list_physical_devices("GPU"):
        pytest.skip("no GPU")
    return "GPU"


@pytest.fixture(params=["CPU", "GPU"])
def device(request):
    return request.getfixturevalue("gpu") if request.param == "GPU" else "CPU"


@pytest.fixture
def placed(device):
    """Runs the test on each device, where an op without a kernel is an error."""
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
    """Runs a test with and without `enable_op_determinism`, for which the GPU has other kernels."""
    if request.param == "fixed_order":
        if device == "CPU":
            pytest.skip("the CPU has one kernel, which always sums in a fixed order")
        request.getfixturevalue("fixed_order")


@pytest.fixture
def run_python():
    """Runs a script in a new process, which can import the tests' helpers, and demands success."""

    def run(script, *arguments, **environment):
        prelude = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n"
        done = subprocess.run(
            [sys.executable, "-c", prelude + textwrap.dedent(script), *arguments],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def soft_placement():
    """Restores TensorFlow's default, for stock features with parts that only the CPU can run."""
    tf.config.set_soft_device_placement(True)
    yield
    tf.config.set_soft_device_placement(False)
