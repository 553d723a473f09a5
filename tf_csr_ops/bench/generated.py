"""Workloads that are made from their names, such as `grid27-40`."""

import functools
import re
from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from tf_csr_ops.bench.case import Case, Documents, Workload
from tf_csr_ops.bench.segments import Segments

DEFAULT_NAMES = [
    "uniform-100k",
    "grid5-500",
    "grid27-40",
    "rmat-14",
    "batch-64x2048",
    "documents-10k",
    "even-64x1024",
    "skewed-64x1024",
]
NAME_FORMS = (
    "uniform-N, grid5-N, grid27-N, rmat-SCALE, batch-MEMBERSxN, documents-N, keywords-N, "
    "even-SEGMENTSxROWS or skewed-SEGMENTSxROWS"
)

_ENTRIES_PER_ROW = 8
_RMAT_QUADRANTS = [0.57, 0.19, 0.19, 0.05]
_TERMS, _WORDS_PER_DOCUMENT, _STOP_WORDS = 50_000, 32, 100
_SUFFIXES = {"": 1, "k": 10**3, "m": 10**6}


def _pattern(rows: np.ndarray, cols: np.ndarray, size: int) -> sp.csr_array:
    return sp.csr_array((np.ones(len(rows), np.float32), (rows, cols)), shape=(size, size))


def _uniform(size: int, seed: int = 0) -> sp.csr_array:
    rows = np.repeat(np.arange(size), _ENTRIES_PER_ROW)
    return _pattern(rows, np.random.default_rng(seed).integers(size, size=len(rows)), size)


def _line(size: int) -> sp.csr_array:
    return sp.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(size, size), format="csr")


def _grid5(side: int) -> sp.csr_array:
    return sp.kronsum(_line(side), _line(side), format="csr")


def _grid27(side: int) -> sp.csr_array:
    return sp.kron(sp.kron(_line(side), _line(side), format="csr"), _line(side), format="csr")


def _rmat(scale: int) -> sp.csr_array:
    rng = np.random.default_rng(0)
    size = 2**scale
    quadrants = rng.choice(4, p=_RMAT_QUADRANTS, size=(size * _ENTRIES_PER_ROW, scale))
    place_values = 2 ** np.arange(scale)
    labels = rng.permutation(size)
    return _pattern(
        labels[quadrants // 2 @ place_values], labels[quadrants % 2 @ place_values], size
    )


def _zipf(count: int) -> np.ndarray:
    weights = 1 / np.arange(1, count + 1)
    return np.asarray(weights / weights.sum())


def _documents(name: str, count: int, stop_words: int) -> Documents:
    """Rows of TF-IDF weights with length 1, without the most frequent `stop_words`."""
    rows = np.repeat(np.arange(count), _WORDS_PER_DOCUMENT)
    terms = np.random.default_rng(0).choice(_TERMS, len(rows), p=_zipf(_TERMS))
    x = sp.csr_array((np.ones(len(rows)), (rows, terms)), (count, _TERMS))[:, stop_words:]
    x.data *= 1 + np.log(count / np.bincount(x.indices)[x.indices])
    x.data /= np.repeat(np.sqrt((x * x).sum(1)), np.diff(x.indptr))
    x = x.astype(np.float32)
    return Documents(name, [x], [x.T.tocsr()], batched=False)


def _skewed(name: str, segments: int, mean_rows: int) -> Segments:
    rng = np.random.default_rng(0)
    return Segments(name, rng.permutation(rng.multinomial(segments * mean_rows, _zipf(segments))))


def _single(make: Callable[[int], sp.csr_array]) -> Callable[[str, int], Case]:
    return lambda name, size: Case.from_patterns(name, [make(size)], batched=False)


def _batch(name: str, members: int, size: int) -> Case:
    return Case.from_patterns(name, [_uniform(size, i) for i in range(members)], batched=True)


_BY_SIZE: dict[str, Callable[[str, int], Workload]] = {
    "uniform": _single(_uniform),
    "grid5": _single(_grid5),
    "grid27": _single(_grid27),
    "rmat": _single(_rmat),
    "documents": functools.partial(_documents, stop_words=0),
    "keywords": functools.partial(_documents, stop_words=_STOP_WORDS),
}
_BY_COUNT_AND_SIZE: dict[str, Callable[[str, int, int], Workload]] = {
    "batch": _batch,
    "even": lambda name, segments, rows: Segments(name, np.full(segments, rows)),
    "skewed": _skewed,
}


def generator(name: str) -> Callable[[], Workload]:
    """Checks the name now, and makes the workload when called."""
    kind, _, sizes = name.partition("-")
    if kind in _BY_COUNT_AND_SIZE and (pair := re.fullmatch(r"([1-9]\d*)x([1-9]\d*)", sizes)):
        return functools.partial(_BY_COUNT_AND_SIZE[kind], name, int(pair[1]), int(pair[2]))
    if kind in _BY_SIZE and (size := re.fullmatch(r"([1-9]\d*)([km]?)", sizes)):
        return functools.partial(_BY_SIZE[kind], name, int(size[1]) * _SUFFIXES[size[2]])
    raise ValueError(f"cannot generate {name!r}: the name must be like {NAME_FORMS}")
