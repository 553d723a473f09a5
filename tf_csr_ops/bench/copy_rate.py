"""How fast a device copies memory, which bounds how fast it can form a product."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tensorflow as tf

from tf_csr_ops.bench.tasks.task import time_calls

# Each of these makes the measured rate more accurate, and the measurement longer.
_BYTES = 2**29  # The size of a copy. It must be more than the caches hold.
_TRIALS = 5  # The fastest trial counts.
_QUEUED_COPIES = 32  # A GPU trial has this many, so that the launch and the wait count for little.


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
    """The device's copy rate: bytes read plus bytes written, per second."""
    return 2 * _BYTES / (_best_seconds_on_gpu() if device == "gpu" else _best_seconds_on_cpu())
