"""The pattern of a sparse kernel, in NumPy: where it comes from and how it is saved."""

import base64
import dataclasses
import zlib
from typing import Any

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix, as_matrix_or_tensor
from tf_csr_ops.python.matrix.operands import is_sparse


@dataclasses.dataclass(frozen=True, eq=False)
class KernelPattern:
    """The entries that a kernel [width, units] stores.

    The layer keeps the kernel's transpose, so `positions` are ascending flat indices into that.
    """

    width: int
    units: int
    positions: np.ndarray

    @classmethod
    def random(cls, width: int, units: int, nnz: int, seed: int) -> "KernelPattern":
        drawn = np.random.default_rng(seed).choice(width * units, nnz, replace=False)
        return cls(width, units, np.sort(drawn))

    @classmethod
    def of_largest(cls, kernel: np.ndarray, nnz: int) -> "KernelPattern":
        """The elements of a dense kernel that are largest in magnitude."""
        width, units = kernel.shape
        largest = np.argpartition(-abs(kernel.T).ravel(), nnz - 1)[:nnz]
        return cls(width, units, np.sort(largest))

    @classmethod
    def of_argument(cls, pattern: Any, units: int) -> "KernelPattern":
        """The stored entries of a sparse matrix, or the nonzero elements of a dense mask."""
        with tf.init_scope():  # A layer may be made while its model is being traced.
            if sp.issparse(pattern):  # A CSRMatrix would need a pointer for each input.
                matrix = pattern.tocoo()
            else:
                matrix = as_matrix_or_tensor(pattern) if is_sparse(pattern) else np.asarray(pattern)
            if isinstance(matrix, np.ndarray) and matrix.dtype.kind in "OSU":
                raise TypeError(
                    f"pattern must be a sparse matrix or a dense mask, not {pattern!r:.80}"
                )
            shape = tuple(matrix.shape)
            if len(shape) != 2 or shape[1] != units:
                raise ValueError(f"pattern must have shape [width, {units}], not {shape}")
            if isinstance(matrix, CSRMatrix):
                rows, cols = matrix.indices.numpy().T
            else:
                rows, cols = matrix.coords if sp.issparse(matrix) else np.nonzero(matrix)
        if len(rows) == 0:
            raise ValueError(f"pattern must have at least one entry, but is empty: shape {shape}")
        # On millions of entries, np.unique takes many times longer, since it hashes them first.
        positions = np.sort(cols.astype(np.int64) * shape[0] + rows)
        return cls(shape[0], units, positions[np.diff(positions, prepend=-1) > 0])

    @classmethod
    def of_csr(cls, width: int, row_pointers: np.ndarray, cols: np.ndarray) -> "KernelPattern":
        """The inverse of `csr_arrays`."""
        units = len(row_pointers) - 1
        return cls(width, units, np.repeat(np.arange(units) * width, np.diff(row_pointers)) + cols)

    def csr_arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """The row pointers and the columns of the transposed kernel."""
        row_starts = np.arange(self.units + 1) * self.width
        return np.searchsorted(self.positions, row_starts), self.positions % self.width

    def to_config(self) -> dict[str, Any]:
        """A config is JSON, so it gets the gaps between positions, which compress to little."""
        gaps = np.diff(self.positions, prepend=0).astype("<i8")
        # Most gaps are small. Grouping their bytes by significance puts the zeros side by side.
        packed = zlib.compress(gaps.view(np.uint8).reshape(-1, 8).T.tobytes())
        return {"width": self.width, "gaps": base64.b64encode(packed).decode()}


def matrix_from_config(config: dict[str, Any], units: int) -> Any:
    """What `to_config` stored, as a SciPy matrix that can be given as `pattern`."""
    grouped = np.frombuffer(zlib.decompress(base64.b64decode(config["gaps"])), np.uint8)
    positions = np.cumsum(np.frombuffer(grouped.reshape(8, -1).T.tobytes(), "<i8"))
    cols, rows = np.divmod(positions, config["width"])
    return sp.coo_array((np.ones(len(positions)), (rows, cols)), (config["width"], units))
