"""Host arrays that are as well aligned as TensorFlow's tensors.

NumPy aligns to 16 bytes. A row of a dense operand then straddles one more cache line than it needs
to, and so do many loads of a vector, which would slow only the peers.
"""

import copy
import math
from typing import Any

import numpy as np
import scipy.sparse as sp

_ALIGNMENT = 64


def aligned_empty(shape: tuple[int, ...], dtype: np.dtype) -> tuple[np.ndarray, int]:
    """An array, and its address, for which a timed caller then need not ask again."""
    block = np.empty(math.prod(shape) * dtype.itemsize + _ALIGNMENT, np.uint8)
    address = block.ctypes.data
    offset = -address % _ALIGNMENT
    return np.ndarray(shape, dtype, block, offset), address + offset


def aligned(x: Any) -> Any:
    """An aligned copy of an array or a CSR matrix. Anything else is returned as it is."""
    if isinstance(x, np.ndarray):
        array, _ = aligned_empty(x.shape, x.dtype)
        array[...] = x
        return array
    if isinstance(x, sp.csr_array):
        x = copy.copy(x)  # SciPy's constructor might copy the arrays again.
        x.indptr, x.indices, x.data = map(aligned, (x.indptr, x.indices, x.data))
    return x
