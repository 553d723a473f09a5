"""The losses that a training step must give, by NumPy and SciPy alone.

The gradients are written out, so that the reference shares no code with a library that it checks.
No array has a row of features for each edge, since that would not fit for the largest graph.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import scipy.special

from tf_csr_ops.bench.workloads.training import (
    EPSILON,
    HEADS,
    LEARNING_RATE,
    NEGATIVE_SLOPE,
    Model,
    Training,
    Weights,
)

# Takes the gradient by a layer's output, and gives those by its input and by its weights.
_Backward = Callable[[np.ndarray], tuple[np.ndarray, Weights]]


class Losses(NamedTuple):
    first: float
    after_one_step: float

    @property
    def change(self) -> float:
        return self.after_one_step - self.first


def _gcn(a: sp.csr_array, h: np.ndarray, weights: Weights) -> tuple[np.ndarray, _Backward]:
    def backward(by_output: np.ndarray) -> tuple[np.ndarray, Weights]:
        by_z = a.T @ by_output
        return by_z @ weights["kernel"].T, {"kernel": h.T @ by_z}

    return a @ (h @ weights["kernel"]), backward


def _attention_head(
    a: sp.csr_array, z: np.ndarray, weights: Weights
) -> tuple[np.ndarray, _Backward]:
    starts, degrees = a.indptr[:-1], np.diff(a.indptr)  # The self-loops leave no row empty.
    sums = np.repeat(z @ weights["query"], degrees) + (z @ weights["key"])[a.indices]
    negative = sums < 0
    scores = np.where(negative, NEGATIVE_SLOPE * sums, sums)
    shares = np.exp(scores - np.repeat(np.maximum.reduceat(scores, starts), degrees))
    shares /= np.repeat(np.add.reduceat(shares, starts), degrees)
    attention = sp.csr_array((shares, a.indices, a.indptr), a.shape)
    output = attention @ z

    def backward(by_output: np.ndarray) -> tuple[np.ndarray, Weights]:
        # The gradient by sums[i, j] is sloped[i, j] * (by_output[i] · z[j] - mean[i]). Only its
        # totals over rows and over columns are needed, and sparse products give those.
        values = np.where(negative, NEGATIVE_SLOPE * shares, shares)
        sloped = sp.csr_array((values, a.indices, a.indptr), a.shape)
        mean = (by_output * output).sum(1)
        by_row = (by_output * (sloped @ z)).sum(1) - mean * sloped.sum(1)
        by_column = (z * (sloped.T @ by_output)).sum(1) - sloped.T @ mean
        by_z = attention.T @ by_output
        by_z += np.outer(by_row, weights["query"]) + np.outer(by_column, weights["key"])
        return by_z, {"query": by_row @ z, "key": by_column @ z}

    return output, backward


def _gat(a: sp.csr_array, h: np.ndarray, weights: Weights) -> tuple[np.ndarray, _Backward]:
    parts = np.hsplit(h @ weights["kernel"], HEADS)
    heads = [
        _attention_head(a, z, {"query": query, "key": key})
        for z, query, key in zip(parts, weights["query"], weights["key"], strict=True)
    ]

    def backward(by_output: np.ndarray) -> tuple[np.ndarray, Weights]:
        pairs = zip(heads, np.hsplit(by_output, HEADS), strict=True)
        by_parts, by_heads = zip(*(back(part) for (_, back), part in pairs), strict=True)
        by_z = np.hstack(by_parts)
        by_weights = {name: np.stack([each[name] for each in by_heads]) for name in by_heads[0]}
        return by_z @ weights["kernel"].T, by_weights | {"kernel": h.T @ by_z}

    return np.hstack([output for output, _ in heads]), backward


def _sage(a: sp.csr_array, h: np.ndarray, weights: Weights) -> tuple[np.ndarray, _Backward]:
    # Libraries share out the gradient of a tie differently. That does not matter here, since the
    # ties are at the zeros of a ReLU, which passes no gradient on.
    winners = np.stack([cols[h[cols].argmax(0)] for cols in np.split(a.indices, a.indptr[1:-1])])
    largest = np.take_along_axis(h, winners, 0)

    def backward(by_output: np.ndarray) -> tuple[np.ndarray, Weights]:
        by_h = by_output @ weights["self_kernel"].T
        np.add.at(by_h, (winners, np.arange(h.shape[1])), by_output @ weights["kernel"].T)
        return by_h, {"kernel": largest.T @ by_output, "self_kernel": h.T @ by_output}

    return largest @ weights["kernel"] + h @ weights["self_kernel"], backward


_LAYERS = {Model.GCN: _gcn, Model.GAT: _gat, Model.SAGE: _sage}


def _forward(case: Training, layers: list[Weights]) -> tuple[float, Callable[[], list[Weights]]]:
    """The loss, and a function that gives its gradients by the weights of each layer."""
    h, tape = case.features(), []
    for index, weights in enumerate(layers):
        layer_input = np.maximum(h, 0) if index else h
        h, backward = _LAYERS[case.model](case.adjacency, layer_input, weights)
        tape.append((backward, layer_input > 0))
    log_shares, at_labels = scipy.special.log_softmax(h, 1), (np.arange(case.nodes), case.labels())

    def gradients() -> list[Weights]:
        by_h = np.exp(log_shares)
        by_h[at_labels] -= 1
        by_h /= case.nodes
        by_layers: list[Weights] = []
        for backward, relu_passes in reversed(tape):
            by_input, by_weights = backward(by_h)
            by_h = by_input * relu_passes
            by_layers.insert(0, by_weights)
        return by_layers

    return -float(log_shares[at_labels].mean(dtype=np.float64)), gradients


def _first_step(case: Training) -> tuple[float, list[Weights]]:
    """The first loss, and the weights after one step of Adam, whose moments then cancel."""
    layers = case.first_weights()
    loss, gradients = _forward(case, layers)
    for weights, by_weights in zip(layers, gradients(), strict=True):
        for name, gradient in by_weights.items():
            weights[name] -= LEARNING_RATE * gradient / (np.abs(gradient) + EPSILON)
    return loss, layers


def expected_losses(case: Training) -> Losses:
    first, stepped = _first_step(case)
    return Losses(first, _forward(case, stepped)[0])
