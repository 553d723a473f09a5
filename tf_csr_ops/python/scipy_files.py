"""Matrix Market and .npz files, by SciPy's readers and writers."""

import codecs
import gzip
import io
import os
import re
import shutil
import uuid
import zipfile
from pathlib import Path
from typing import Any

import scipy.io
import scipy.sparse as sp

SUFFIXES = (".mtx", ".mtx.gz", ".npz")


def suffix_of(path: Path) -> str | None:
    return next((suffix for suffix in SUFFIXES if path.name.lower().endswith(suffix)), None)


def _known_suffix(path: Path, verb: str) -> str:
    if suffix := suffix_of(path):
        return suffix
    raise ValueError(f"cannot {verb} {path}: its name must end in {', '.join(SUFFIXES)}")


def _check_numbers(text: bytes, start: int) -> None:
    """SciPy's reader would silently take 1,5 for 1, and Fortran's 1.5D+03 for 1.5."""
    if found := re.compile(rb"[,dD](?<=[\d.].)[-+]?\d").search(text, start):
        line = text.count(b"\n", 0, found.start()) + 1
        wrong, right = ("a comma", "a point") if found[0][:1] == b"," else ("a D", "an E")
        raise ValueError(f"line {line} has a number with {wrong}, where the format has {right}")


def _check_triangle(lines: bytes, size: int, symmetry: str) -> None:
    """SciPy's reader would silently fill up a truncated triangle with zeros."""
    expected = size * (size - 1) // 2 + (0 if symmetry == "skew-symmetric" else size)
    found = sum(1 for line in io.BytesIO(lines) if line.strip()) - 1  # The first has the shape.
    if found < expected:
        raise ValueError(f"it is truncated: it has {found} of {expected} values")


def _read_matrix_market(text: bytes) -> Any:
    text = text.removeprefix(codecs.BOM_UTF8)  # Editors on Windows add it.
    # SciPy's reader kills the process on a NUL, an array with no rows, or an unfinished last line.
    if b"\0" in text:
        raise ValueError("it is not plain text: it holds a NUL byte")
    if not text:
        raise ValueError("it is empty")
    rows, cols, _, layout, _, symmetry = scipy.io.mminfo(io.BytesIO(text))
    if rows == 0:
        return sp.coo_array((rows, cols))
    shape_line = re.search(rb"^[ \t]*\d", text, re.MULTILINE)
    start = shape_line.start() if shape_line else 0
    _check_numbers(text, start)
    if layout == "array" and symmetry != "general":
        _check_triangle(text[start:], rows, symmetry)
    return scipy.io.mmread(io.BytesIO(text + b"\n"), spmatrix=False)


def _read_npz(data: bytes) -> Any:
    # NumPy would take any other file for a pickle, and advise loading it as one.
    if not zipfile.is_zipfile(io.BytesIO(data)):
        raise ValueError("it is not a zip archive, or it is truncated")
    names = zipfile.ZipFile(io.BytesIO(data)).namelist()
    if "format.npy" not in names:
        raise ValueError(f"it was not written by scipy.sparse.save_npz: it holds {names}")
    return sp.load_npz(io.BytesIO(data))


def read(path: Path) -> sp.csr_array | sp.coo_array:
    """Repeated entries and stored zeros are left as they are."""
    suffix = _known_suffix(path, "read")
    data = path.read_bytes()
    try:
        if suffix == ".npz":
            matrix = _read_npz(data)
        else:
            matrix = _read_matrix_market(gzip.decompress(data) if suffix == ".mtx.gz" else data)
        if hasattr(matrix, "check_format"):  # SciPy's conversions trust the indices.
            matrix.check_format()
        if matrix.ndim < 2:
            raise ValueError(f"its shape is {matrix.shape}")
        is_csr = sp.issparse(matrix) and matrix.format == "csr"
        return sp.csr_array(matrix) if is_csr else sp.coo_array(matrix)
    except Exception as error:  # The readers raise a dozen kinds on a foreign or truncated file.
        raise ValueError(f"cannot read {path} as a sparse matrix: {error}") from error


def write(path: Path, matrix: sp.csr_array) -> None:
    """A file that is there already is replaced only once the new one is whole."""
    suffix = _known_suffix(path, "write")
    path = path.resolve()  # A link stays a link.
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            if suffix == ".npz":
                sp.save_npz(file, matrix)
            elif suffix == ".mtx.gz":
                with gzip.GzipFile(path.name, "wb", fileobj=file) as packed:
                    scipy.io.mmwrite(packed, matrix, symmetry="general")
            else:
                scipy.io.mmwrite(file, matrix, symmetry="general")
            file.flush()
            os.fsync(file.fileno())  # Or a power cut could keep the rename and lose the contents.
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)
