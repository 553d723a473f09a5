"""Products of any reduction in dense float64 algebra, with their gradients."""

import numpy as np

REDUCTIONS = [
    {"reduce": "mean"},
    {"reduce": "max"},
    {"reduce": "min"},
    {"reduce": "max", "combine": "add"},
    {"reduce": "min", "combine": "add"},
]
ORDERED = REDUCTIONS[1:]


def name_of(reduction):
    return "-".join(reduction.values())


def _terms(a, b, a_stored, b_stored, combine):
    """Each [..., rows, inner, columns]: the terms, and which of them exist."""
    x, y = a[..., :, :, None], b[..., None, :, :]
    with np.errstate(invalid="ignore"):
        terms = x + y if combine == "add" else x * y
    exist = np.logical_and(a_stored[..., :, :, None], b_stored[..., None, :, :])
    return terms, np.broadcast_to(exist, terms.shape)


def _winners(terms, exist, reduce):
    """True at the first term of each element that is NaN or the best."""
    best = getattr(np, reduce)(terms, -2, keepdims=True, where=exist, initial=_worst(reduce))
    ties = exist & ((terms == best) | np.isnan(terms))
    return ties & (np.cumsum(ties, -2) == 1)


def _worst(reduce):
    return -np.inf if reduce == "max" else np.inf


def product(a, b, a_stored, b_stored, reduce, combine="multiply"):
    """The product, and where it has any terms."""
    terms, exist = _terms(a, b, a_stored, b_stored, combine)
    has_terms = exist.any(-2)
    if reduce == "sum":
        return terms.sum(-2, where=exist), has_terms
    if reduce == "mean":
        return terms.sum(-2, where=exist) / np.maximum(exist.sum(-2), 1), has_terms
    best = terms.sum(-2, where=_winners(terms, exist, reduce))
    return np.where(has_terms, best, _worst(reduce) if combine == "add" else 0), has_terms


def _summed_to(x, shape):
    x = x.sum(tuple(range(x.ndim - len(shape))))
    return x.sum(tuple(i for i, size in enumerate(shape) if size == 1), keepdims=True)


def gradients(a, b, a_stored, b_stored, incoming, reduce, combine="multiply"):
    """The gradients of sum(incoming * product) by real `a` and `b`."""
    terms, exist = _terms(a, b, a_stored, b_stored, combine)
    if reduce == "mean":
        shares = exist / np.maximum(exist.sum(-2, keepdims=True), 1)
    else:
        shares = _winners(terms, exist, reduce)
    by_term = shares * incoming[..., :, None, :]
    x, y = (1, 1) if combine == "add" else (a[..., :, :, None], b[..., None, :, :])
    return _summed_to((by_term * y).sum(-1), a.shape), _summed_to((by_term * x).sum(-3), b.shape)
