"""Reads Matrix Market text. SciPy's own reader silently truncates bad numbers, and can crash."""

import io
import re
from collections.abc import Iterator
from itertools import compress, count, islice

import numpy as np
import scipy.sparse as sp

_BANNER = (
    "%%MatrixMarket matrix (coordinate|array) "
    "(real|double|integer|unsigned-integer|complex|pattern) "
    "(general|symmetric|skew-symmetric|hermitian)"
)
_VALUE_COLUMNS = {"pattern": [], "complex": ["real part", "imaginary part"]}


class _Text:
    """A file's lines: the banner, the size line, and then the entries, with comments anywhere."""

    def __init__(self, data: bytes) -> None:
        if b"\0" in data:  # NumPy would take a NUL for the end of a number.
            raise ValueError("it is not plain text: it holds a NUL byte, as UTF-16 files do")
        # C lets a NaN have a remark in brackets, and Microsoft's printf writes -nan(ind).
        self.data = re.sub(rb"\((?<=[nN][aA][nN]\()\w*\)", b"", data)

    def lines(self) -> Iterator[str]:
        # Editors on Windows add a byte order mark, and comments come in any encoding.
        return io.TextIOWrapper(io.BytesIO(self.data), "utf-8-sig", errors="replace")

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """The line number and the words of the size line, and then of each entry."""
        for number, line in enumerate(self.lines(), 1):
            if words := line.partition("%")[0].split():
                yield number, words

    def first_entry(self) -> tuple[int, list[str]]:
        """The line number and the words of the first entry, or 0 and no words if there is none."""
        return next(islice(self.records(), 1, None), (0, []))

    def error(self, number: int, cause: str) -> ValueError:
        line = next(islice(self.lines(), number - 1, None)).strip()
        return ValueError(f"line {number} is {line[:80]!a}, but {cause}")

    def require(self, valid: np.ndarray, cause: str) -> None:
        """Raises an error with the line of the first entry that is not valid."""
        if not valid.all():
            number, _ = next(islice(self.records(), int(valid.argmin()) + 1, None))
            raise self.error(number, cause)


def _read_header(text: _Text) -> tuple[str, str, str, list[int]]:
    """The layout, the field, the symmetry, and the numbers of the size line."""
    number, line = next((each for each in enumerate(text.lines(), 1) if each[1].strip()), (0, ""))
    if not line:
        raise ValueError("it is empty")
    # Some programs start the banner with a single %, or add words of their own to its end.
    start = re.sub("^%+", "%%", " ".join(line.lower().split()[:5]))
    if not (banner := re.fullmatch(_BANNER.lower(), start)):
        raise text.error(number, f"a Matrix Market file starts with {_BANNER}")
    layout, field, symmetry = banner.groups()
    if "array pattern" in start or "unsigned-integer skew" in start:
        raise text.error(number, "an array needs values, and skew symmetry needs signed values")

    number, words = next(text.records(), (0, []))
    if not words:
        raise ValueError("it is truncated: it has no size line")
    names = ["rows", "columns"] if layout == "array" else ["rows", "columns", "entries"]
    if len(words) != len(names) or not all(re.fullmatch(r"\+?[0-9]+", word) for word in words):
        raise text.error(number, f"the size line must give the counts of: {', '.join(names)}")
    sizes = [int(word) for word in words]
    if max(sizes[:2]) >= 2**31:
        raise text.error(number, "each dimension must be below 2**31")
    if symmetry != "general" and sizes[0] != sizes[1]:
        raise text.error(number, f"a {symmetry} matrix must be square")
    return layout, field, symmetry, sizes


def _read_entries(text: _Text, columns: list[tuple[str, type]], expected: int) -> np.ndarray:
    """Allocates only for the entries that are there, since a damaged file may declare far more."""
    entries = np.empty(0, columns)
    first_line, _ = text.first_entry()
    if first_line:  # With no entries, NumPy would warn.
        # NumPy's errors do not count comments or blank lines. It stops reading at the line that is
        # at fault, so counting the lines that it has taken gives the true number.
        counter = count(1)
        lines = compress(text.lines(), counter)
        try:
            entries = np.loadtxt(lines, columns, comments="%", skiprows=first_line - 1, ndmin=1)
        except ValueError:
            names = ", ".join(name for name, _ in columns)
            cause = f"an entry must hold only these numbers: {names} (written like 12 or -1.5e+03)"
            raise text.error(next(counter) - 1, cause) from None
    if len(entries) < expected:
        raise ValueError(f"it is truncated: it has {len(entries)} of {expected} entries")
    if len(entries) > expected:
        cause = f"the header allows only {expected} of the file's {len(entries)} entries"
        text.require(np.arange(len(entries)) < expected, cause)
    return entries


def _integers(text: _Text, entries: np.ndarray, name: str, low: int, high: int) -> np.ndarray:
    """Checks that a column of the entries holds whole numbers in the given range.

    Integers are parsed as floats, since some files write 2.0 for 2, and since NumPy 1.26 would read
    2.7 as the integer 2.
    """
    numbers = entries[name]
    valid = (low <= numbers) & (numbers <= high) & (numbers == np.trunc(numbers))
    text.require(valid, f"the {name} must be a whole number from {low} to {high}")
    return numbers


def _values(text: _Text, entries: np.ndarray, field: str, symmetry: str) -> np.ndarray:
    if field == "pattern":
        if "value" in (entries.dtype.names or ()):
            text.require(entries["value"] == 1, "a pattern has no values: change pattern to real")
        return np.ones(len(entries))
    if field == "complex":
        parts = np.column_stack([entries["real part"], entries["imaginary part"]])
        return parts.view(np.complex128).ravel()
    if field.endswith("integer"):
        limits = np.iinfo("int64" if field == "integer" else "uint64")
        low = -limits.max if symmetry == "skew-symmetric" else limits.min
        return _integers(text, entries, "value", low, limits.max).astype(limits.dtype)
    return entries["value"].copy()


def _with_mirror_images(text: _Text, listed: sp.coo_array, symmetry: str) -> sp.coo_array:
    """Adds the entries that a symmetry implies. A file may list either of a pair, but not both."""
    rows, cols, values = listed.row, listed.col, listed.data
    below, above = rows > cols, rows < cols
    if below.any() and above.any():
        places = np.maximum(rows, cols).astype(np.int64) * listed.shape[1] + np.minimum(rows, cols)
        cause = f"its mirror image is listed too: list only one, or change {symmetry} to general"
        text.require(~(above & np.isin(places, places[below])), cause)
    mirrored = below | above
    images = values[mirrored].conj() if symmetry == "hermitian" else values[mirrored]
    if symmetry == "skew-symmetric":
        text.require(mirrored | (values == 0), "a skew-symmetric matrix has a diagonal of zeros")
        images = -images
    positions = np.append(rows, cols[mirrored]), np.append(cols, rows[mirrored])
    return sp.coo_array((np.append(values, images), positions), listed.shape)


def read(data: bytes) -> sp.coo_array:
    """Repeated entries and listed zeros are kept, except that an array's zeros are not stored."""
    text = _Text(data)
    layout, field, symmetry, (height, width, *declared) = _read_header(text)
    # A long double holds every 64-bit integer exactly.
    value_type: type = np.longdouble if field.endswith("integer") else np.float64
    columns = [(name, value_type) for name in _VALUE_COLUMNS.get(field, ["value"])]
    if field == "pattern" and "".join(text.first_entry()[1][2:]).startswith("1"):
        columns = [("value", value_type)]  # Some programs write a pattern's ones.
    rows: np.ndarray
    cols: np.ndarray
    if layout == "coordinate":
        entries = _read_entries(text, [("row", float), ("column", float), *columns], declared[0])
        rows = _integers(text, entries, "row", 1, height).astype(np.int32) - 1
        cols = _integers(text, entries, "column", 1, width).astype(np.int32) - 1
    elif symmetry == "general":  # An array is listed column by column.
        entries = _read_entries(text, columns, height * width)
        cols, rows = np.divmod(np.arange(len(entries)), height)
    else:  # Only the lower triangle is listed, and under skew symmetry not its diagonal.
        offset = int(symmetry == "skew-symmetric")
        entries = _read_entries(text, columns, height * (height + 1) // 2 - offset * height)
        cols, rows = np.triu_indices(height, offset)
    matrix = sp.coo_array((_values(text, entries, field, symmetry), (rows, cols)), (height, width))
    del entries  # Mirroring needs the memory.
    if symmetry != "general":
        matrix = _with_mirror_images(text, matrix, symmetry)
    if layout == "array":
        matrix.eliminate_zeros()
    return matrix
