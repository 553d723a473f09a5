"""Workloads that are made from their names, such as `grid27-40`."""

import re
from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from tf_csr_ops.bench.case import Case

DEFAULT_NAMES = ["uniform-100k", "grid5-500", "grid27-40", "rmat-14", "batch-64x2048"]
NAME_FORMS = "uniform-N, grid5-N, grid27-N, rmat-SCALE or batch-MEMBERSxN"

_ENTRIES_PER_ROW = 8
_RMAT_QUADRANTS = [0.57, 0.19, 0.19, 0.05]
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


_SINGLES: dict[str, Callable[[int], sp.csr_array]] = {
    "uniform": _uniform,
    "grid5": _grid5,
    "grid27": _grid27,
    "rmat": _rmat,
}


def generator(name: str) -> Callable[[], Case]:
    """Checks the name now, and makes the case when called."""
    if batch := re.fullmatch(r"batch-([1-9]\d*)x([1-9]\d*)", name):
        members, size = map(int, batch.groups())
        return lambda: Case.from_patterns(name, [_uniform(size, i) for i in range(members)], True)
    single = re.fullmatch(rf"({'|'.join(_SINGLES)})-([1-9]\d*)([km]?)", name)
    if not single:
        raise ValueError(f"cannot generate {name!r}: the name must be like {NAME_FORMS}")
    kind, digits, suffix = single.groups()
    make = _SINGLES[kind]
    return lambda: Case.from_patterns(name, [make(int(digits) * _SUFFIXES[suffix])], False)
