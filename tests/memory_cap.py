"""Limits the memory of a test's own process, so that allocations fail early."""

import re
import resource
from pathlib import Path

import tensorflow as tf

_MEGABYTES = 512


def cap_memory(device, warm_up):
    """Caps the memory for the rest of the process.

    `warm_up` runs before the CPU's cap is set, so that TensorFlow's own threads have started.
    """
    if device == "GPU":
        cap = tf.config.LogicalDeviceConfiguration(memory_limit=_MEGABYTES)
        tf.config.set_logical_device_configuration(tf.config.list_physical_devices("GPU")[0], [cap])
    with tf.device(device):
        warm_up()
    if device == "CPU":
        used = int(re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10
        resource.setrlimit(resource.RLIMIT_DATA, (used + (_MEGABYTES << 20),) * 2)
