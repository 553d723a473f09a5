"""Gives a peer's results on the CPU the advantages that ours have.

Faulting in the pages of a fresh result can take as long as computing it. Our large results ask for
huge pages, and with oneDNN TensorFlow has a pool that never gives memory back. Peers allocate with
malloc, so it is set to do the same.
"""

import ctypes

from tf_csr_ops.bench.tasks import memory

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # From glibc's malloc.h.


def ask_for_huge_pages(environment: dict[str, str]) -> None:
    """Changes the environment of a process that is yet to start. It needs glibc 2.35."""
    tunables = "glibc.malloc.hugetlb=1", environment.get("GLIBC_TUNABLES")
    environment["GLIBC_TUNABLES"] = ":".join(filter(None, tunables))


def keep_freed_memory_if_tensorflow_does() -> None:
    if memory.tensorflow_has_pool("CPU:0"):
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)  # A block with a mapping of its own is unmapped when freed.
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
