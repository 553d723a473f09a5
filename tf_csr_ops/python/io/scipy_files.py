"""Reads and writes SciPy's sparse arrays as Matrix Market and .npz files."""

import gzip
import io
import os
import shutil
import uuid
import zipfile
from pathlib import Path
from typing import Any

import scipy.io
import scipy.sparse as sp

from tf_csr_ops.python.io import matrix_market

SUFFIXES = (".mtx", ".mtx.gz", ".npz")


def suffix_of(path: Path) -> str | None:
    return next((suffix for suffix in SUFFIXES if path.name.lower().endswith(suffix)), None)


def _known_suffix(path: Path, verb: str) -> str:
    if suffix := suffix_of(path):
        return suffix
    raise ValueError(f"cannot {verb} {path}: its name must end in {', '.join(SUFFIXES)}")


def _read_npz(data: bytes) -> Any:
    # NumPy would take any other file for a pickle, and advise loading it as one.
    if not zipfile.is_zipfile(io.BytesIO(data)):
        raise ValueError("it is not a zip archive, or it is truncated")
    names = zipfile.ZipFile(io.BytesIO(data)).namelist()
    if "format.npy" not in names:
        raise ValueError(f"it was not written by scipy.sparse.save_npz: it holds {names}")
    return sp.load_npz(io.BytesIO(data))


def read(path: Path) -> sp.csr_array | sp.coo_array:
    """Reads a file. Repeated entries and stored zeros are left as they are."""
    suffix = _known_suffix(path, "read")
    data = path.read_bytes()
    try:
        if suffix == ".npz":
            matrix = _read_npz(data)
        else:
            matrix = matrix_market.read(gzip.decompress(data) if suffix == ".mtx.gz" else data)
        if hasattr(matrix, "check_format"):  # SciPy's conversions trust the indices.
            matrix.check_format()
        if matrix.ndim < 2:
            raise ValueError(f"its shape is {matrix.shape}")
        is_csr = sp.issparse(matrix) and matrix.format == "csr"
        return sp.csr_array(matrix) if is_csr else sp.coo_array(matrix)
    except Exception as error:  # The readers raise a dozen kinds on a foreign or truncated file.
        raise ValueError(f"cannot read {path} as a sparse matrix: {error}") from error


def _write_matrix_market(file: io.BufferedIOBase, matrix: sp.csr_array) -> None:
    if matrix.nnz == 0 and matrix.dtype.kind == "c":  # SciPy would label it as real.
        file.write(b"%%%%MatrixMarket matrix coordinate complex general\n%d %d 0\n" % matrix.shape)
    else:
        scipy.io.mmwrite(file, matrix, symmetry="general")


def write(path: Path, matrix: sp.csr_array) -> None:
    """Writes a file. One that exists already is replaced only once the new one is complete."""
    suffix = _known_suffix(path, "write")
    path = path.resolve()  # If it is a symbolic link, replace its target and keep the link.
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            if suffix == ".npz":
                sp.save_npz(file, matrix)
            elif suffix == ".mtx.gz":
                with gzip.GzipFile(path.name, "wb", fileobj=file) as packed:
                    _write_matrix_market(packed, matrix)
            else:
                _write_matrix_market(file, matrix)
            file.flush()
            # Without this, a power cut could keep the rename below and lose the contents.
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)
