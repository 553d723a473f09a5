"""The losses that a training step must give, by NumPy and SciPy alone.

The gradients are written out, so that the reference shares no code with a library that it checks.
No array has a row of features for each edge, since that would not fit for the largest graph.
That graph would also take minutes on one core, so the work on its edges is shared among threads.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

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
# A thread gathers the features of about this many neighbours at a time. Fewer would mean more calls
# of NumPy, and more would no longer stay in the cache.
_GATHERED_ROWS = 2048


class Losses(NamedTuple):
    first: float
    after_one_step: float

    @property
    def change(self) -> float:
        return self.after_one_step - self.first


def _in_threads(function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
    """Like `map`. NumPy and SciPy release the GIL."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(function, *arguments))


def _times(a: sp.sparray, z: np.ndarray) -> np.ndarray:
    return np.hstack(_in_threads(lambda part: a @ part, np.hsplit(z, HEADS)))


def _gcn(a: sp.csr_array, h: np.ndarray, weights: Weights) -> tuple[np.ndarray, _Backward]:
    def backward(by_output: np.ndarray) -> tuple[np.ndarray, Weights]:
        by_z = _times(a.T, by_output)
        return by_z @ weights["kernel"].T, {"kernel": h.T @ by_z}

    return _times(a, h @ weights["kernel"]), backward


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
    def attend(z: np.ndarray, query: np.ndarray, key: np.ndarray) -> tuple[np.ndarray, _Backward]:
        return _attention_head(a, np.ascontiguousarray(z), {"query": query, "key": key})

    parts = np.hsplit(h @ weights["kernel"], HEADS)
    heads = _in_threads(attend, parts, weights["query"], weights["key"])

    def backward(by_output: np.ndarray) -> tuple[np.ndarray, Weights]:
        pairs = _in_threads(lambda head, part: head[1](part), heads, np.hsplit(by_output, HEADS))
        by_parts, by_heads = zip(*pairs, strict=True)
        by_z = np.hstack(by_parts)
        by_weights = {name: np.stack([each[name] for each in by_heads]) for name in by_heads[0]}
        return by_z @ weights["kernel"].T, by_weights | {"kernel": h.T @ by_z}

    return np.hstack([output for output, _ in heads]), backward


def _over_neighbours(
    a: sp.csr_array, result: np.ndarray, reduce: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Fills `result`. `reduce` gets the neighbours of rows of one degree, as [rows, degree]."""
    degrees = np.diff(a.indptr)
    order = np.argsort(degrees, kind="stable")
    groups = [
        group
        for rows in np.split(order, np.flatnonzero(np.diff(degrees[order])) + 1)
        for group in np.array_split(rows, min(degrees[rows].sum() // _GATHERED_ROWS + 1, len(rows)))
    ]

    def fill(rows: np.ndarray) -> None:
        result[rows] = reduce(a.indices[a.indptr[rows, None] + np.arange(degrees[rows[0]])])

    _in_threads(fill, groups)
    return result


def _sage(a: sp.csr_array, h: np.ndarray, weights: Weights) -> tuple[np.ndarray, _Backward]:
    largest = _over_neighbours(a, np.empty_like(h), lambda cols: h[cols].max(1))

    def winners_among(cols: np.ndarray) -> np.ndarray:
        # Libraries share out the gradient of a tie differently. That does not matter here, since
        # the ties are at the zeros of a ReLU, which passes no gradient on.
        return np.take_along_axis(cols, h[cols].argmax(1), 1)

    def backward(by_output: np.ndarray) -> tuple[np.ndarray, Weights]:
        winners = _over_neighbours(a, np.empty(h.shape, np.int64), winners_among)
        places = winners * h.shape[1] + np.arange(h.shape[1])
        by_h = by_output @ weights["self_kernel"].T
        np.add.at(by_h.ravel(), places.ravel(), (by_output @ weights["kernel"].T).ravel())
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
