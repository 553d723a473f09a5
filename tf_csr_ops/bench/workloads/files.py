"""Workloads from the user's Matrix Market and SciPy files."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from tf_csr_ops.bench.workloads.case import Case, Workload
from tf_csr_ops.bench.workloads.segments import Segments
from tf_csr_ops.python.io import scipy_files

_GRAPHS_PER_BATCH = 256


def _graph_batch(name: str, matrix: sp.csr_array, node_offsets: np.ndarray) -> Case:
    """The first graphs of a block-diagonal collection, padded to the size of its largest."""
    size = np.diff(node_offsets).max()
    graphs = [matrix[i:j, i:j] for i, j in pairwise(node_offsets[: _GRAPHS_PER_BATCH + 1])]
    for graph in graphs:
        graph.resize((size, size))
    return Case.from_patterns(f"{name}-{len(graphs)}", graphs, batched=True)


def _relations(name: str, path: Path) -> Segments:
    """A segment for each relation of a knowledge graph, with a row for each of its triples."""
    try:
        with np.load(path) as triples:
            return Segments(name, np.bincount(triples["rel"]))
    except Exception as error:  # NumPy and zipfile raise many kinds of error.
        raise ValueError(f"cannot read {path} as triples: {error}") from error


def _read_case(path: Path) -> Workload:
    name = path.name[: -len(scipy_files.suffix_of(path) or "")]
    if path.name.endswith("_triples.npz"):
        return _relations(name, path)
    matrix = scipy_files.read(path)
    try:
        matrix = sp.csr_array(matrix)
        meta_path = path.with_name(f"{name}_meta.npz")
        if meta_path.exists():
            with np.load(meta_path) as meta:
                if "node_offsets" in meta:
                    return _graph_batch(name, matrix, meta["node_offsets"])
    except Exception as error:  # A matrix of another rank, or a damaged file beside it.
        raise ValueError(f"cannot read {path} as a sparse matrix: {error}") from error
    return Case.from_patterns(name, [matrix], batched=False)


def read_cases(path: Path, skip: Callable[[str], None]) -> Iterator[Workload]:
    """The case in a file, or those in a folder.

    A file in a folder that holds no matrix is not an error: `skip` is called with the reason.
    """
    if not path.exists():
        raise ValueError(f"there is no file or folder {path}")
    if not path.is_dir():
        yield _read_case(path)
        return
    found = False
    for file in sorted(filter(scipy_files.suffix_of, path.iterdir())):
        try:
            yield _read_case(file)
            found = True
        except (OSError, ValueError) as error:
            skip(str(error))
    if not found:
        suffixes = ", ".join(scipy_files.SUFFIXES)
        raise ValueError(f"{path} has no sparse matrix in a {suffixes} file")
