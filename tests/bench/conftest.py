import argparse

import pytest
import tensorflow as tf

from tf_csr_ops.bench import command


@pytest.fixture
def as_in_worker(device, soft_placement):
    with tf.device(device):
        yield device.lower()


@pytest.fixture
def run_bench():
    """Runs the command in this process, and gives its exit status."""

    def run(*arguments):
        parser = argparse.ArgumentParser()
        command.add_arguments(parser)
        return command.run(parser.parse_args(list(map(str, arguments))))

    return run
