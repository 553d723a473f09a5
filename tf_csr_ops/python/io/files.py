"""Loading and saving a CSRMatrix."""

import os
from pathlib import Path
from typing import Any

import scipy.sparse as sp
import tensorflow as tf

from tf_csr_ops.python.io import scipy_files
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix, as_operand, check_sparse


def load(path: str | os.PathLike[str], dtype: Any = None) -> CSRMatrix:
    """Reads a Matrix Market file (.mtx, .mtx.gz) or one of `scipy.sparse.save_npz` (.npz)."""
    matrix = scipy_files.read(Path(path))
    try:
        return CSRMatrix.from_scipy(matrix, dtype)
    except (TypeError, ValueError) as error:  # Such as a shape past the limits, or a wrong dtype.
        raise type(error)(f"cannot read {path} as a CSRMatrix: {error}") from error


def save(path: str | os.PathLike[str], m: Any) -> None:
    """Writes one sparse matrix, in the format that the name ends in: .mtx, .mtx.gz or .npz."""
    check_sparse(m, "the matrix to save")
    matrix = as_operand(m)
    if matrix.shape.rank != 2:
        raise ValueError(
            f"cannot write a batch of shape {matrix.shape} to {path}: a file holds one matrix, "
            "so save each member"
        )
    if isinstance(m, tf.SparseTensor) and m.dtype.is_integer:
        m = sp.coo_array((m.values.numpy(), m.indices.numpy().T), m.shape)
    has_integers = sp.issparse(m) and m.dtype.kind in "iu"  # A CSRMatrix would round them.
    scipy_files.write(Path(path), sp.csr_array(m) if has_integers else matrix.to_scipy())
