"""Workloads for `segment_matmul`."""

from dataclasses import dataclass

import numpy as np

_WIDTH = 128
_TOLERANCE = 2e-3  # A GPU may round the operands to TF32.


@dataclass(frozen=True)
class Segments:
    """Rows of 128 numbers in segments of the given sizes, each with 128 x 128 weights."""

    name: str
    sizes: np.ndarray

    @property
    def ptr(self) -> np.ndarray:
        return np.concatenate([[0], np.cumsum(self.sizes)]).astype(np.int32)

    def operands(self) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(0)
        shapes = (self.sizes.sum(), _WIDTH), (len(self.sizes), _WIDTH, _WIDTH)
        x, weights = (0.5 + rng.random(shape, np.float32) for shape in shapes)
        return x, weights

    def find_mistake(self, actual: np.ndarray) -> str | None:
        x, weights = self.operands()
        pairs = zip(np.split(x.astype(np.float64), self.ptr[1:-1]), weights, strict=True)
        expected = np.concatenate([rows @ matrix for rows, matrix in pairs])
        if actual.shape != expected.shape or not np.allclose(actual, expected, _TOLERANCE, 0):
            return "wrong result: the values differ from NumPy's"
        return None
