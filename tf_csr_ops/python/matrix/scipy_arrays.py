"""Converts between SciPy's sparse arrays and NumPy arrays in our layout."""

from typing import Any

import numpy as np
import scipy.sparse as sp


def first_leaf(x: Any) -> Any:
    """The first element of nested lists, or `x` itself if it is not a list."""
    while isinstance(x, list | tuple) and x:
        x = x[0]
    return x


def is_scipy(x: Any) -> bool:
    """Whether `x` is a SciPy sparse array or matrix, or nested lists that start with one."""
    return bool(sp.issparse(first_leaf(x)))


def to_coo(m: Any) -> tuple[np.ndarray, np.ndarray, tuple[int, ...]]:
    """The indices, values and shape of a sparse array, or of nested lists of them."""
    if sp.issparse(m):
        coo = m.tocoo()
        return np.stack(coo.coords, axis=1, dtype=np.int64), coo.data, coo.shape
    if not isinstance(m, list | tuple):
        raise TypeError(f"expected a SciPy sparse array or a list of them, not {type(m).__name__}")
    if not m:
        raise ValueError("an empty list has no shape")
    indices, values, shapes = zip(*map(to_coo, m), strict=True)
    for member, shape in enumerate(shapes):
        if shape != shapes[0]:
            raise ValueError(f"member {member} has shape {shape}, but member 0 has {shapes[0]}")
    members = np.repeat(np.arange(len(m)), list(map(len, values)))
    all_indices = np.column_stack([members, np.concatenate(indices)])
    return all_indices, np.concatenate(values), (len(m), *shapes[0])


def from_csr(
    row_pointers: np.ndarray, cols: np.ndarray, values: np.ndarray, shape: tuple[int, ...]
) -> Any:
    """Makes a csr_array, or for a batch nested lists of them."""
    if len(shape) == 2:
        begin, end = row_pointers[[0, -1]]
        index = sp.get_index_dtype(maxval=max(*shape, end - begin))
        indices = cols[begin:end].astype(index), (row_pointers - begin).astype(index)
        return sp.csr_array((values[begin:end], *indices), shape)
    rows = int(np.prod(shape[1:-1]))
    return [
        from_csr(row_pointers[i * rows : (i + 1) * rows + 1], cols, values, shape[1:])
        for i in range(shape[0])
    ]
