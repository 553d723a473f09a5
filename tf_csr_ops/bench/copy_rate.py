"""How fast a device copies memory, which bounds how fast it can form a product."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tensorflow as tf

from tf_csr_ops.bench.tasks.task import time_calls

_BYTES = 2**29  # More than caches hold.
_TRIALS = 5
_QUEUED_COPIES = 32  # So that the launch and the wait do not count.


def _best_seconds_on_cpu() -> float:
    threads = len(os.sched_getaffinity(0))
    sources, targets = (np.array_split(np.ones(_BYTES, np.uint8), threads) for _ in range(2))
    with ThreadPoolExecutor(threads) as pool:
        return min(time_calls(lambda: list(pool.map(np.copyto, targets, sources)), _TRIALS))


def _best_seconds_on_gpu() -> float:
    source = tf.ones(_BYTES // 4, tf.float32)

    def copy() -> None:
        for _ in range(_QUEUED_COPIES):
            tf.raw_ops.Snapshot(input=source)
        tf.raw_ops.SyncDevice()

    return min(time_calls(copy, _TRIALS)) / _QUEUED_COPIES


def measure(device: str) -> float:
    """Bytes read plus bytes written, per second."""
    return 2 * _BYTES / (_best_seconds_on_gpu() if device == "gpu" else _best_seconds_on_cpu())
