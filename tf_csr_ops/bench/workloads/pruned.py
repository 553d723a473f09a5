"""Pruned weights, and the dense columns that they multiply."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

# This many evenly spaced columns of a result are checked. More would catch rarer mistakes, but
# SciPy would take longer over them.
_CHECKED_COLUMNS = 8
_TOLERANCE = 5e-3  # A GPU may round the operands of two dense products in a row to TF32.


@dataclass(frozen=True)
class Pruned:
    """`weights @ x`. For a layer, the weights are [units, width] and the batch is xᵀ."""

    name: str
    weights: sp.csr_array
    columns: int

    @classmethod
    def random(cls, name: str, rows: int, depth: int, columns: int, density: float) -> "Pruned":
        """All numbers are positive, so that no sum can cancel."""
        rng = np.random.default_rng(0)
        stored = rng.random((rows, depth), np.float32) < density
        stored[0, 0] |= not stored.any()  # A layer needs at least one weight.
        cols = (np.flatnonzero(stored) % depth).astype(np.int32)
        pointers = np.append(0, np.count_nonzero(stored, 1).cumsum())
        values = 0.5 + rng.random(len(cols), np.float32)
        return cls(name, sp.csr_array((values, cols, pointers), stored.shape), columns)

    def x(self) -> np.ndarray:
        shape = self.weights.shape[1], self.columns
        return 0.5 + np.random.default_rng(1).random(shape, np.float32)

    def find_mistake(self, actual: np.ndarray, back_again: bool = False) -> str | None:
        """Checks `weights @ x`, or with `back_again` the transposed weights times that."""
        some = slice(None, None, self.columns // _CHECKED_COLUMNS + 1)
        expected = self.weights @ self.x()[:, some]
        expected = self.weights.T @ expected if back_again else expected
        if actual.shape != (len(expected), self.columns) or not np.allclose(
            actual[:, some], expected, _TOLERANCE, 0
        ):
            return "wrong result: the values differ from SciPy's"
        return None
