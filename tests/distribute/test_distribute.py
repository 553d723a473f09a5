"""Several replicas: logical devices in one process, and two workers on loopback."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from matrices import to_matrix
from oracle import random_batch

import tf_csr_ops as csr

ON_LOGICAL_DEVICES = """
    import os
    os.environ.pop("TF_FORCE_GPU_ALLOW_GROWTH")
    import tensorflow as tf, replica_checks
    kind = sys.argv[1]
    part = tf.config.LogicalDeviceConfiguration(256 if kind == "GPU" else None)
    tf.config.set_logical_device_configuration(tf.config.list_physical_devices(kind)[0], [part] * 3)
    tf.config.experimental.enable_tensor_float_32_execution(False)
    strategy = tf.distribute.MirroredStrategy(
        tf.config.list_logical_devices(kind), tf.distribute.ReductionToOneDevice()
    )
    replica_checks.check_products(strategy)
    replica_checks.check_products(strategy, in_function=False)
    # By default it uses collective ops, as several workers do.
    collective = tf.distribute.MirroredStrategy(tf.config.list_logical_devices(kind))
    replica_checks.check_sizes_that_change_in_a_loop(collective)
    replica_checks.check_training(strategy)
"""

ON_A_WORKER = """
    import tensorflow as tf
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    import replica_checks
    assert strategy.num_replicas_in_sync == 2
    replica_checks.check_sizes_that_change_in_a_loop(strategy)
    replica_checks.check_products(strategy)
    model = replica_checks.check_training(strategy)
    print([weight.tolist() for weight in model.get_weights()])
"""


def test_mirrored_strategy(run_python, device):
    run_python(
        ON_LOGICAL_DEVICES, device, **({"CUDA_VISIBLE_DEVICES": ""} if device == "CPU" else {})
    )


@pytest.mark.parametrize("device", ["CPU"])
def test_two_worker_processes(run_python):
    with (
        socket.create_server(("127.0.0.1", 0)) as first,
        socket.create_server(("127.0.0.1", 0)) as second,
    ):
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (first, second)]}

    def run_worker(index):
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        return run_python(ON_A_WORKER, TF_CONFIG=config, CUDA_VISIBLE_DEVICES="").stdout

    with ThreadPoolExecutor(2) as pool:
        chief, other = pool.map(run_worker, [0, 1])
    assert chief == other != ""  # Each drew its own patterns, and must have taken the chief's.


@pytest.mark.parametrize("sparse_b", [False, True])
def test_blocks_take_equal_work(rng, sparse_b):
    a, b = (
        random_batch(rng, (2000, 2000), (300 / np.arange(1, 2001) ** 0.5).astype(int)) for _ in "ab"
    )
    work = 1 + np.diff(a.tall.indptr) + sparse_b * ((a.tall != 0) @ np.diff(b.tall.indptr))
    splits = csr.distribute.row_splits(to_matrix(a), 4, to_matrix(b) if sparse_b else None).numpy()
    assert (splits[0], splits[-1]) == (0, 2000)
    assert np.ptp(np.add.reduceat(work, splits[:-1])) <= 2 * work.max()


def test_one_replica_needs_no_strategy():
    m = 2 * csr.eye(3)
    block = csr.distribute.local_rows(m)
    assert csr.distribute.gather_rows(block @ m).values.numpy().tolist() == [4, 4, 4]


def test_mistakes(device):
    with pytest.raises(ValueError, match="a must be one matrix"):
        csr.distribute.matmul(csr.stack([csr.eye(2)]), tf.eye(2))
    with pytest.raises(ValueError, match="inner dimensions 2 and 3"):
        csr.distribute.matmul(csr.eye(2), csr.eye(3))
    with pytest.raises(TypeError, match="a must be sparse"):
        csr.distribute.matmul(tf.eye(2), tf.eye(2))
    with (
        tf.distribute.OneDeviceStrategy(device).scope(),
        pytest.raises(RuntimeError, match=r"inside strategy\.run"),
    ):
        csr.distribute.matmul(csr.eye(2), tf.eye(2))
