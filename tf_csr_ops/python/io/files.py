"""Loading and saving a CSRMatrix."""

import os
from pathlib import Path
from typing import Any

import scipy.sparse as sp
import tensorflow as tf

from tf_csr_ops.python.io import scipy_files
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix, as_matrix_or_tensor
from tf_csr_ops.python.matrix.operands import check_sparse


def load(path: str | os.PathLike[str], dtype: Any = None) -> CSRMatrix:
    """Reads a matrix from a Matrix Market file, or from one of `scipy.sparse.save_npz`.

    Args:
        path: a name that ends in .mtx, .mtx.gz or .npz, in upper or lower case.
        dtype: the dtype to cast the values to. A Matrix Market file does not give its precision, so
            by default real values and patterns load as float64, and complex ones as complex128.
            Integers become float32, which rounds those above 2**24; pass float64 for them.

    Returns:
        A `CSRMatrix`, in which repeated entries are summed.

    Raises:
        ValueError: if the name has another ending, or the file is truncated, damaged or foreign.
            The message names the file, the cause and any line at fault.
        TypeError: if the values cannot be cast to `dtype`.
        OSError: if the file cannot be opened.

    Example:
        >>> csr.save("identity.mtx", csr.eye(3))
        >>> csr.load("identity.mtx")
        <CSRMatrix shape=(3, 3) dtype=float64 nnz=3>
    """
    matrix = scipy_files.read(Path(path))
    try:
        return CSRMatrix.from_scipy(matrix, dtype)
    except (TypeError, ValueError) as error:  # Such as a shape past the limits, or a wrong dtype.
        raise type(error)(f"cannot read {path} as a CSRMatrix: {error}") from error


def save(path: str | os.PathLike[str], m: Any) -> None:
    """Writes a sparse matrix to a file.

    An existing file is replaced only once the new one is complete, and keeps its permissions.

    Args:
        path: a name whose ending chooses the format: .mtx or .mtx.gz for Matrix Market, or .npz for
            that of `scipy.sparse.save_npz`, which is much faster to read.
        m: one sparse matrix: a `CSRMatrix`, a `tf.SparseTensor` or a SciPy array.

    Raises:
        ValueError: if the name has another ending, or `m` is a batch.
        TypeError: if `m` is dense.
        OSError: if the file cannot be written.

    Example:
        >>> csr.save("identity.npz", csr.eye(3))
        >>> bool(csr.load("identity.npz") == csr.eye(3))
        True
    """
    check_sparse(m, "the matrix to save")
    matrix = as_matrix_or_tensor(m)
    if matrix.shape.rank != 2:
        raise ValueError(
            f"cannot write a batch of shape {matrix.shape} to {path}: a file holds one matrix, "
            "so save each member"
        )
    if isinstance(m, tf.SparseTensor) and m.dtype.is_integer:
        m = sp.coo_array((m.values.numpy(), m.indices.numpy().T), m.shape)
    has_integers = sp.issparse(m) and m.dtype.kind in "iu"  # A CSRMatrix would round them.
    scipy_files.write(Path(path), sp.csr_array(m) if has_integers else matrix.to_scipy())
