"""A graph neural network to train on a whole graph: the workload of the table `steps`."""

import enum
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

# These numbers define the workloads. Changing one makes results incomparable with earlier ones.
WIDTHS = 128, 256, 256, 40  # The features, the two hidden layers and the classes.
HEADS = 8
NEGATIVE_SLOPE = 0.2
LEARNING_RATE = 1e-3
BETAS = 0.9, 0.999
# TensorFlow adds Adam's epsilon before the correction for bias, and PyTorch after it. One that is
# far below the gradients gives both the same step.
EPSILON = 1e-12

Weights = dict[str, np.ndarray]  # The weights of one layer, by name.


class Model(enum.Enum):
    """Three layers of one kind, with ReLU between them, and with no biases and no dropout."""

    # A layer is `A @ (h @ kernel)`.
    GCN = "gcn"
    # The heads share the columns of `z = h @ kernel`. In each head, row i takes a mean of its
    # neighbours' z[j], weighted by the softmax of `leaky_relu(query · z[i] + key · z[j])`.
    GAT = "gat"
    # A layer is `max over neighbours(h) @ kernel + h @ self_kernel`.
    SAGE = "sage"


def as_adjacency(pattern: sp.csr_array) -> sp.csr_array:
    """Makes a graph symmetric, adds self-loops, and weights its edges as a GCN does."""
    adjacency = sp.csr_array(pattern + pattern.T + sp.eye_array(pattern.shape[0]))
    adjacency.sum_duplicates()
    degrees = np.diff(adjacency.indptr)
    scales = degrees.astype(np.float32) ** -0.5
    adjacency.data = np.repeat(scales, degrees) * scales[adjacency.indices]
    return adjacency


@dataclass(frozen=True)
class Training:
    """A model and its graph. The data and the first weights are the same in every process."""

    name: str
    model: Model
    adjacency: sp.csr_array

    @property
    def nodes(self) -> int:
        return int(self.adjacency.shape[0])

    def edges(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and the column of each entry, as int64. A row receives from its columns."""
        rows, cols = self.adjacency.tocoo().coords
        return rows.astype(np.int64), cols.astype(np.int64)

    def features(self) -> np.ndarray:
        return np.random.default_rng(1).standard_normal((self.nodes, WIDTHS[0]), np.float32)

    def labels(self) -> np.ndarray:
        return np.random.default_rng(2).integers(WIDTHS[-1], size=self.nodes)

    def first_weights(self) -> list[Weights]:
        """The weights of each layer, from Glorot's uniform distribution."""
        rng = np.random.default_rng(3)

        def draw(*shape: int) -> np.ndarray:
            limit = np.sqrt(6 / sum(shape))
            return rng.uniform(-limit, limit, shape).astype(np.float32)

        layers = []
        for inputs, outputs in pairwise(WIDTHS):
            weights = {"kernel": draw(inputs, outputs)}
            if self.model is Model.GAT:
                weights |= {name: draw(HEADS, outputs // HEADS) for name in ("query", "key")}
            if self.model is Model.SAGE:
                weights["self_kernel"] = draw(inputs, outputs)
            layers.append(weights)
        return layers
