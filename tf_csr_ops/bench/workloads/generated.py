"""Workloads that are made from their names, such as `grid27-40`."""

import dataclasses
import functools
import re
from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from tf_csr_ops.bench.workloads.bags import Bags
from tf_csr_ops.bench.workloads.case import Case, Documents, Workload, block_diagonal
from tf_csr_ops.bench.workloads.everyday import OPERATIONS, Everyday
from tf_csr_ops.bench.workloads.pruned import Pruned
from tf_csr_ops.bench.workloads.segments import Segments
from tf_csr_ops.bench.workloads.training import Model, Training, as_adjacency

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
# The graphs of the table `steps`, by device. Those for a GPU have about 19 thousand, 2.1 million
# and 23 million entries.
_TRAINING_GRAPHS = {"cpu": ["12x20"], "gpu": ["12x2", "17x8", "19x24"]}
# The matrices of the table `everyday`. Each has about a million entries.
_EVERYDAY_MATRICES = "uniform-125k", "grid5-448", "rmat-17"
EVERYDAY_NAMES = [f"{name}:{matrix}" for matrix in _EVERYDAY_MATRICES for name in OPERATIONS]
BAG_NAMES = ["bags-4096x1m", "zipf_bags-4096x1m"]
MIXED_MASK_NAMES = ["uniform-100k", "rmat-16", "hub-500k"]
# The shapes of the pruned weights and their dense operands, and the percentages stored, by device.
_PRUNED_SHAPES = {
    "cpu": ["3072x768x512", "1024x1024x64"],
    "gpu": ["3072x768x4096", "8192x8192x2048"],
}
_PRUNED_PERCENTAGES = {"cpu": [50, 30, 10, 2], "gpu": [30, 10, 5, 2]}
NAME_FORMS = (
    "uniform-N, grid5-N, grid27-N, rmat-SCALE, hub-N, wide-NxCOLUMNS, tall-NxCOLUMNS, "
    "gram-NxCOLUMNS, strided-COLUMNSxSTRIDE, blocks-COUNTxSIDE or batch-MEMBERSxN, each with any "
    "of -f64, -ta and -tb; or documents-N, keywords-N, even-SEGMENTSxROWS or skewed-SEGMENTSxROWS; "
    "or bags-BAGSxIDS or zipf_bags-BAGSxIDS; "
    "or, for the tables of pruned weights, pruned-ROWSxDEPTHxCOLUMNS-PERCENT; "
    "or, for the table steps, gcn-SCALExEDGES, gat-SCALExEDGES or sage-SCALExEDGES; "
    "or, for the table everyday, OPERATION:MATRIX, as in rows:grid5-100"
)

# These numbers define the workloads. Changing one makes results incomparable with earlier ones.
_ENTRIES_PER_ROW = 8
_ENTRIES_BESIDE_HUB = 2  # So few that the hub has a fifth of all the terms.
_ENTRIES_PER_NARROW_ROW = 4
_BLOCKS_PER_ROW = 4
_STRIDED_ROWS = 256
_IDS_PER_BAG = 32
_RMAT_QUADRANTS = [0.57, 0.19, 0.19, 0.05]
_VOCABULARY, _WORDS_PER_DOCUMENT, _STOP_WORDS = 50_000, 32, 100
_SUFFIXES = {"": 1, "k": 10**3, "m": 10**6}

_RMAT_EDGES_AT_ONCE = 2**12  # Their draws then stay in the cache. The graph does not depend on it.


def _pattern(rows: np.ndarray, cols: np.ndarray, shape: tuple[int, int]) -> sp.csr_array:
    return sp.csr_array((np.ones(len(rows), np.float32), (rows, cols)), shape)


def _random(rows: int, cols: int, per_row: int = _ENTRIES_PER_ROW, seed: int = 0) -> sp.csr_array:
    drawn = np.random.default_rng(seed).integers(cols, size=rows * per_row)
    return _pattern(np.repeat(np.arange(rows), per_row), drawn, (rows, cols))


def _uniform(size: int, seed: int = 0) -> sp.csr_array:
    return _random(size, size, seed=seed)


def _line(size: int) -> sp.csr_array:
    return sp.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(size, size), format="csr")


def _grid5(side: int) -> sp.csr_array:
    return sp.kronsum(_line(side), _line(side), format="csr")


def _grid27(side: int) -> sp.csr_array:
    return sp.kron(sp.kron(_line(side), _line(side), format="csr"), _line(side), format="csr")


def _rmat(scale: int, per_row: int = _ENTRIES_PER_ROW) -> sp.csr_array:
    rng = np.random.default_rng(0)
    size = 2**scale
    ends, place_values = np.cumsum(_RMAT_QUADRANTS), 2 ** np.arange(scale)
    rows, cols = np.empty((2, size * per_row), np.int64)
    for first in range(0, len(rows), _RMAT_EDGES_AT_ONCE):
        some = slice(first, first + _RMAT_EDGES_AT_ONCE)
        # Each draw picks a quadrant, and so one bit of an edge's row and one of its column.
        draws = rng.random((len(rows[some]), scale))
        is_lower = draws >= ends[1]
        is_right = (draws >= ends[0]) ^ is_lower ^ (draws >= ends[2])
        rows[some], cols[some] = is_lower @ place_values, is_right @ place_values
    labels = rng.permutation(size)
    return _pattern(labels[rows], labels[cols], (size, size))


def _hub(name: str, size: int) -> Case:
    """The middle row of A meets every second row of B. B has no hub, so no other row is long."""
    cols = np.arange(0, size, 2)
    hub = _pattern(np.full_like(cols, size // 2), cols, (size, size))
    return Case.from_pair(name, _random(size, size, _ENTRIES_BESIDE_HUB, 1) + hub, _uniform(size))


def _square_by_oblong(name: str, size: int, cols: int, per_row: int) -> Case:
    return Case.from_pair(name, _uniform(size), _random(size, cols, per_row, seed=1))


def _gram(name: str, rows: int, cols: int) -> Case:
    (tall,) = Case.from_patterns(name, [_random(rows, cols)], batched=False).a
    return Case(name, [tall.T.tocsr()], [tall], batched=False)


def _strided(name: str, cols: int, stride: int) -> Case:
    """Each row of the product has nearly all of `cols` columns that lie `stride` apart."""
    if cols * stride >= 2**31:
        raise ValueError(f"cannot generate {name!r}: it would have 2**31 columns or more")
    b = _random(_STRIDED_ROWS, cols, cols // 2, seed=1)
    b = sp.csr_array((b.data, b.indices * stride, b.indptr), (_STRIDED_ROWS, cols * stride))
    return Case.from_pair(name, _uniform(_STRIDED_ROWS), b)


def _blocks(name: str, count: int, side: int) -> Case:
    pattern = sp.kron(_random(count, count, _BLOCKS_PER_ROW), np.ones((side, side)), format="csr")
    return Case.from_patterns(name, [pattern], batched=False)


def _zipf(count: int) -> np.ndarray:
    weights = 1 / np.arange(1, count + 1)
    return np.asarray(weights / weights.sum())


def _documents(name: str, count: int, stop_words: int) -> Documents:
    """Rows of TF-IDF weights with length 1, without the most frequent `stop_words`."""
    rows = np.repeat(np.arange(count), _WORDS_PER_DOCUMENT)
    words = np.random.default_rng(0).choice(_VOCABULARY, len(rows), p=_zipf(_VOCABULARY))
    x = sp.csr_array((np.ones(len(rows)), (rows, words)), (count, _VOCABULARY))[:, stop_words:]
    x.data *= 1 + np.log(count / np.bincount(x.indices)[x.indices])
    x.data /= np.repeat(np.sqrt((x * x).sum(1)), np.diff(x.indptr))
    x = x.astype(np.float32)
    return Documents(name, [x], [x.T.tocsr()], batched=False)


def _skewed(name: str, segments: int, mean_rows: int) -> Segments:
    rng = np.random.default_rng(0)
    return Segments(name, rng.permutation(rng.multinomial(segments * mean_rows, _zipf(segments))))


def _bags(name: str, count: int, ids: int, skewed: bool) -> Bags:
    rng = np.random.default_rng(0)
    drawn = rng.choice(rng.permutation(ids), count * _IDS_PER_BAG, p=_zipf(ids) if skewed else None)
    bags = _pattern(np.repeat(np.arange(count), _IDS_PER_BAG), drawn, (count, ids))
    bags.data[:] = 1  # An id that was drawn twice counts once.
    return Bags(name, bags)


def _everyday(name: str, operation: str, make: Callable[[], Workload]) -> Everyday:
    case = make()
    if not isinstance(case, Case) or case.batched:
        raise ValueError(f"cannot generate {name!r}: {case.name} is not a single matrix")
    return Everyday(name, operation, block_diagonal(case.a))  # SciPy is faster with 32-bit indices.


@functools.lru_cache(maxsize=1)  # The models share it, and the largest takes many seconds to make.
def _training_graph(scale: int, edges_per_node: int) -> sp.csr_array:
    return as_adjacency(_rmat(scale, edges_per_node))


def _training(name: str, scale: int, edges_per_node: int, model: Model) -> Training:
    return Training(name, model, _training_graph(scale, edges_per_node))


def training_names(device: str) -> list[str]:
    """Each model on each graph that suits the device."""
    return [f"{model.value}-{graph}" for graph in _TRAINING_GRAPHS[device] for model in Model]


def pruned_names(device: str) -> list[str]:
    percentages = _PRUNED_PERCENTAGES[device]
    return [f"pruned-{shape}-{each}" for shape in _PRUNED_SHAPES[device] for each in percentages]


def _single(make: Callable[[int], sp.csr_array]) -> Callable[[str, int], Case]:
    return lambda name, size: Case.from_patterns(name, [make(size)], batched=False)


def _batch(name: str, members: int, size: int) -> Case:
    return Case.from_patterns(name, [_uniform(size, i) for i in range(members)], batched=True)


def _in_float64(case: Case) -> Case:
    a, b = ([member.astype(np.float64) for member in members] for members in (case.a, case.b))
    return dataclasses.replace(case, a=a, b=b)


def _with_b_transposed(case: Case) -> Case:
    if case.is_wide:
        raise ValueError(f"cannot generate {case.name!r}: the transpose of B has too many rows")
    return dataclasses.replace(case, transpose_b=True)


# The function that makes each kind of product, by the kind and the number of sizes in its name.
_PRODUCTS: dict[tuple[str, int], Callable[..., Case]] = {
    ("uniform", 1): _single(_uniform),
    ("grid5", 1): _single(_grid5),
    ("grid27", 1): _single(_grid27),
    ("rmat", 1): _single(_rmat),
    ("hub", 1): _hub,
    ("wide", 2): functools.partial(_square_by_oblong, per_row=_ENTRIES_PER_ROW),
    ("tall", 2): functools.partial(_square_by_oblong, per_row=_ENTRIES_PER_NARROW_ROW),
    ("gram", 2): _gram,
    ("strided", 2): _strided,
    ("blocks", 2): _blocks,
    ("batch", 2): _batch,
}
_OTHERS: dict[tuple[str, int], Callable[..., Workload]] = {
    ("documents", 1): functools.partial(_documents, stop_words=0),
    ("keywords", 1): functools.partial(_documents, stop_words=_STOP_WORDS),
    ("even", 2): lambda name, segments, rows: Segments(name, np.full(segments, rows)),
    ("skewed", 2): _skewed,
    ("bags", 2): functools.partial(_bags, skewed=False),
    ("zipf_bags", 2): functools.partial(_bags, skewed=True),
    **{(model.value, 2): functools.partial(_training, model=model) for model in Model},
}
_MODIFIERS: dict[str, Callable[[Case], Case]] = {
    "f64": _in_float64,
    "ta": functools.partial(dataclasses.replace, transpose_a=True),
    "tb": _with_b_transposed,
}


def _sizes(text: str) -> list[int]:
    """The sizes in a text like `100kx64`, or an empty list if one of them is malformed."""
    matches = [re.fullmatch(r"([1-9]\d*)([km]?)", part) for part in text.split("x")]
    return [int(m[1]) * _SUFFIXES[m[2]] for m in matches if m] if all(matches) else []


def generator(name: str) -> Callable[[], Workload]:
    """Checks the name now, and returns a function that makes the workload later."""
    operation, colon, matrix = name.partition(":")
    if colon:
        if operation not in OPERATIONS:
            raise ValueError(
                f"cannot generate {name!r}: the operations are {', '.join(OPERATIONS)}"
            )
        return functools.partial(_everyday, name, operation, generator(matrix))
    kind, _, rest = name.partition("-")
    size_text, *modifiers = rest.split("-")
    sizes = _sizes(size_text)
    form = kind, len(sizes)
    if form == ("pruned", 3) and re.fullmatch(r"\d+(\.\d+)?", percent := "-".join(modifiers)):
        if not 0 < float(percent) <= 100:
            raise ValueError(f"cannot generate {name!r}: the percentage must be in (0, 100]")
        rows, depth, columns = sizes
        return functools.partial(Pruned.random, name, rows, depth, columns, float(percent) / 100)
    if form in _OTHERS and not modifiers:
        return functools.partial(_OTHERS[form], name, *sizes)
    if form not in _PRODUCTS or not set(modifiers) <= set(_MODIFIERS):
        raise ValueError(f"cannot generate {name!r}: the name must be like {NAME_FORMS}")

    def make() -> Case:
        case = _PRODUCTS[form](name, *sizes)
        for modifier in modifiers:
            case = _MODIFIERS[modifier](case)
        return case

    return make
