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
    """Measures by Linux's count of resident pages. Gives None if that peak cannot be reset."""
    # Return freed pages to the system, or the call could reuse them without being counted.
    ctypes.CDLL(None).malloc_trim(0)
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return None
    before = _resident_bytes("VmRSS")
    call()
    return _resident_bytes("VmHWM") - before


def tensorflow_has_pool(device: str) -> bool:
    """On the CPU it has one only with oneDNN. Only a pool counts its memory."""
    try:
        tf.config.experimental.reset_memory_stats(device)
    except ValueError:
        return False
    return True


def tensorflow_peak(call: Callable[[], object], device: str) -> int | None:
    """Measures by TensorFlow's pool. Gives None if it has none."""
    if not tensorflow_has_pool(device):
        return None
    tf.config.experimental.reset_memory_stats(device)
    before = tf.config.experimental.get_memory_info(device)["current"]
    call()
    return int(tf.config.experimental.get_memory_info(device)["peak"] - before)


def grow_tensorflow_pool() -> None:
    """Gives a GPU's pool one free block of 1 GiB, from which it cuts small tensors to their size.

    A pool that grows on demand does so by powers of two. It would hand a new block to a tensor
    whole, and count all of it, so that a peak of 17 MB and one of 33 MB would look the same.
    """
    tf.zeros([2**28], tf.float32)


def torch_gpu_peak(call: Callable[[], object]) -> int:
    """Measures by PyTorch's allocator."""
    import torch

    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    call()
    return int(torch.cuda.max_memory_allocated() - before)
