"""Peak memory of one call, above what was in use before it."""

import ctypes
import re
from collections.abc import Callable
from pathlib import Path

import tensorflow as tf


def _resident_bytes(field: str) -> int:
    (kilobytes,) = re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024


def host_peak(call: Callable[[], object]) -> int | None:
    """By the kernel's count of resident pages; None where its high-water mark cannot be reset."""
    ctypes.CDLL(None).malloc_trim(0)  # Or the call could reuse freed pages unseen.
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return None
    before = _resident_bytes("VmRSS")
    call()
    return _resident_bytes("VmHWM") - before


def tensorflow_peak(call: Callable[[], object], device: str) -> int | None:
    """By TensorFlow's allocator. None for one that keeps no count: the CPU's, but for oneDNN."""
    try:
        tf.config.experimental.reset_memory_stats(device)
    except ValueError:
        return None
    before = tf.config.experimental.get_memory_info(device)["current"]
    call()
    return int(tf.config.experimental.get_memory_info(device)["peak"] - before)
