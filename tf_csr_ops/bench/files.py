"""Workloads from the user's Matrix Market and SciPy files."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse as sp

from tf_csr_ops.bench.case import Case

_SUFFIXES = (".mtx", ".mtx.gz", ".npz")
_GRAPHS_PER_BATCH = 256


def _suffix(path: Path) -> str | None:
    return next((suffix for suffix in _SUFFIXES if path.name.lower().endswith(suffix)), None)


def _read_matrix(path: Path, suffix: str) -> sp.csr_array:
    matrix = sp.csr_array(
        sp.load_npz(path) if suffix == ".npz" else scipy.io.mmread(path, spmatrix=False)
    )
    matrix.check_format()
    if matrix.ndim != 2:
        raise ValueError(f"its shape is {matrix.shape}")
    return matrix


def _graph_batch(name: str, matrix: sp.csr_array, node_offsets: np.ndarray) -> Case:
    """The first graphs of a block-diagonal collection, padded to the size of its largest."""
    size = np.diff(node_offsets).max()
    graphs = [matrix[i:j, i:j] for i, j in pairwise(node_offsets[: _GRAPHS_PER_BATCH + 1])]
    for graph in graphs:
        graph.resize((size, size))
    return Case.from_patterns(f"{name}-{len(graphs)}", graphs, batched=True)


def _read_case(path: Path) -> Case:
    suffix = _suffix(path)
    if suffix is None:
        raise ValueError(f"cannot read {path}: its name must end in {', '.join(_SUFFIXES)}")
    name = path.name[: -len(suffix)]
    try:
        matrix = _read_matrix(path, suffix)
        meta_path = path.with_name(f"{name}_meta.npz")
        if meta_path.exists():
            with np.load(meta_path) as meta:
                if "node_offsets" in meta:
                    return _graph_batch(name, matrix, meta["node_offsets"])
    except Exception as error:  # The readers raise a dozen kinds on a foreign or truncated file.
        raise ValueError(f"cannot read {path} as a sparse matrix: {error}") from error
    return Case.from_patterns(name, [matrix], batched=False)


def read_cases(path: Path, skip: Callable[[str], None]) -> Iterator[Case]:
    """A file's case, or those in a folder. There, `skip` is told of files that are no matrix."""
    if not path.exists():
        raise ValueError(f"there is no file or folder {path}")
    if not path.is_dir():
        yield _read_case(path)
        return
    found = False
    for file in sorted(filter(_suffix, path.iterdir())):
        try:
            yield _read_case(file)
            found = True
        except ValueError as error:
            skip(str(error))
    if not found:
        raise ValueError(f"{path} has no sparse matrix in a {', '.join(_SUFFIXES)} file")
