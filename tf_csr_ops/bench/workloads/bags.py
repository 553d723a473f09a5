"""Workloads for `embedding_bag`."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

WIDTH = 64
RATE = 0.25  # The learning rate.


@dataclass(frozen=True)
class Bags:
    """One step of SGD on a table of embeddings. The loss is half the sum of the bags' squares."""

    name: str
    ids: sp.csr_array  # A row for each bag, with the weight of each of its ids.

    def table(self) -> np.ndarray:
        return np.random.default_rng(0).random((self.ids.shape[1], WIDTH), np.float32)

    def find_mistake(self, stepped: np.ndarray) -> str | None:
        """Takes the table after the first step."""
        table = self.table()
        expected = table - RATE * (self.ids.T @ (self.ids @ table))
        if not np.allclose(stepped, expected, rtol=1e-3, atol=1e-4):
            return "wrong result: the table differs from NumPy's after a step"
        return None
