"""What load makes of each form of Matrix Market text, and what it refuses."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
import tensorflow as tf

import tf_csr_ops as csr

SYMMETRIES = ["general", "symmetric", "skew-symmetric", "hermitian"]
DTYPES = {
    "real": tf.float64,
    "complex": tf.complex128,
    "integer": tf.float32,
    "pattern": tf.float64,
}
FORMS = [
    (layout, field, symmetry)
    for layout in ("coordinate", "array")
    for field in DTYPES
    for symmetry in SYMMETRIES
    if (layout, field) != ("array", "pattern")
]
CLEAN = b"%%MatrixMarket matrix coordinate real general\n% Two.\n2 3 2\n1 2 1.5\n2 3 -20\n"


def text_of(form, *lines):
    return "\n".join([f"%%MatrixMarket matrix {form}", *lines, ""])


@pytest.fixture
def load(tmp_path):
    def load(text, dtype=None):
        (tmp_path / "m.mtx").write_bytes(text.encode() if isinstance(text, str) else text)
        return csr.load(tmp_path / "m.mtx", dtype)

    return load


@pytest.fixture
def refusal(load):
    """The cause that the error gives after the name of the file."""

    def refusal(text):
        with pytest.raises(ValueError, match=r"cannot read .*m\.mtx") as error:
            load(text)
        return str(error.value).partition("as a sparse matrix: ")[2]

    return refusal


def random_file(rng, layout, field, symmetry):
    """The size line, the entries' lines, the dense matrix, and the places that it stores."""
    height, width = rng.integers(0, 6, 2)
    width = width if symmetry == "general" else height
    lowest_offset = {"general": -width, "skew-symmetric": 1}.get(symmetry, 0)
    places = [(i, j) for j in range(width) for i in range(height) if i - j >= lowest_offset]
    if layout == "coordinate" and places:  # Any order, with repeats, on either side.
        if symmetry != "general":
            places = [place[:: rng.choice([1, -1])] for place in places]
        places = [places[k] for k in rng.integers(len(places), size=rng.integers(10))]
    dense, stored = np.zeros((height, width), complex), np.zeros((height, width), bool)
    lines = []
    for i, j in places:
        real, imaginary = rng.integers(-3, 4, 2).tolist()
        value, words = {
            "real": (real / 4, f"{real / 4:e}"),
            "integer": (real, f"{real}"),
            "complex": (complex(real, imaginary), f"{real} {imaginary}"),
            "pattern": (1, ""),
        }[field]
        lines.append(words if layout == "array" else f"{i + 1} {j + 1} {words}")
        dense[i, j] += value
        stored[i, j] = layout == "coordinate" or value != 0
    if symmetry != "general":
        image = (dense - np.diag(dense.diagonal())).T
        dense += {"symmetric": image, "skew-symmetric": -image, "hermitian": image.conj()}[symmetry]
        stored |= stored.T
    size = f"{height} {width}" + (f" {len(lines)}" if layout == "coordinate" else "")
    return size, lines, dense, stored


@pytest.mark.parametrize("form", FORMS, ids=" ".join)
def test_random_files_agree_with_dense_algebra(load, rng, form):
    for _ in range(10):
        size, lines, dense, stored = random_file(rng, *form)
        m = load(text_of(" ".join(form), size, *lines))
        assert (m.dtype, m.shape) == (DTYPES[form[1]], dense.shape)
        np.testing.assert_array_equal(m.indices, np.argwhere(stored))
        np.testing.assert_array_equal(m.values, dense[stored])


@pytest.mark.parametrize("form", FORMS, ids=" ".join)
def test_damage_to_random_files_is_found_on_its_line(refusal, rng, form):
    def damaged(entries):  # Entry k is on line 5 + 3 k.
        lines = (f"\n % A comment.\n{entry}" for entry in entries)
        return refusal(text_of(" ".join(form), size, *lines))

    for _ in range(10):
        size, lines, _, _ = random_file(rng, *form)
        if not lines:
            continue
        assert (
            damaged(lines[1:])
            == f"it is truncated: it has {len(lines) - 1} of {len(lines)} entries"
        )
        assert damaged(lines * 2).startswith(f"line {5 + 3 * len(lines)} is")
        k = rng.integers(len(lines))
        for wrong in f"{lines[k]} 7", f"{lines[k]}x":
            message = damaged([*lines[:k], wrong, *lines[k + 1 :]])
            assert message.startswith(f"line {5 + 3 * k} is '{wrong}', but an entry must hold")


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("symmetry", SYMMETRIES)
def test_what_scipy_writes_is_read_exactly(tmp_path, rng, symmetry, dense):
    a = rng.normal(size=(6, 12)).view(complex) * 10.0 ** rng.integers(-300, 300, (6, 6))
    a += {"general": 0, "symmetric": a.T, "skew-symmetric": -a.T, "hermitian": a.conj().T}[symmetry]
    scipy.io.mmwrite(tmp_path / "m.mtx", a if dense else sp.coo_array(a), symmetry=symmetry)
    np.testing.assert_array_equal(csr.load(tmp_path / "m.mtx").to_dense(), a)


SPELLINGS = {
    "plus signs": CLEAN.replace(b"1 2 1.5", b"+1 +2 +1.5").replace(b"2 3 2", b"+2 +3 +2"),
    "indices as floats": CLEAN.replace(b"1 2 1.5", b"1.0 2.000e+00 15E-1"),
    "leading zeros": CLEAN.replace(b"1 2 1.5", b"01 002 01.50"),
    "a comment after the entries": CLEAN + b"% The end.\n\n",
    "comments on every line": CLEAN.replace(b"\n", b" % 1,5\n"),
    "blank lines": b"\n \n" + CLEAN.replace(b"\n", b"\n\t\n"),
    "tabs and leading blanks": b" " + CLEAN.replace(b" ", b"\t ").replace(b"\n", b" \n  "),
    "CR": CLEAN.replace(b"\n", b"\r"),
    "CRLF and a byte order mark": CLEAN.decode().replace("\n", "\r\n").encode("utf-8-sig"),
    "no last newline": CLEAN[:-1],
    "upper case": CLEAN.upper(),
    "lower case": CLEAN.lower(),
    "a single percent sign": CLEAN[1:],
    "more words in the banner": CLEAN.replace(b"general", b"general by hand"),
    "double": CLEAN.replace(b"real", b"double"),
    "Latin-1 comments": CLEAN.replace(b"Two", b"Caf\xe9\x85 1 1") + b"% \xe9",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_other_spellings_read_as_the_clean_file(load, spelling):
    m = load(SPELLINGS[spelling])
    assert m.dtype == tf.float64 and m.to_dense().numpy().tolist() == [[0, 1.5, 0], [0, 0, -20]]


@pytest.mark.parametrize(
    ("field", "word", "value"),
    [
        ("real", "-Infinity", -np.inf),
        ("real", "inf", np.inf),
        ("real", "NaN", np.nan),
        ("real", "-nan(ind)", np.nan),
        ("real", "5e-324", 5e-324),
        ("integer", "1e+05", 100_000),
        ("integer", "3.0", 3),
        ("integer", str(2**63 - 1), 2.0**63),
        ("integer", str(-(2**63)), -(2.0**63)),
        ("unsigned-integer", str(2**64 - 1), 2.0**64),
    ],
)
def test_unusual_values(load, field, word, value):
    m = load(text_of(f"coordinate {field} general", "1 1 1", f"1 1 {word}"), tf.float64)
    np.testing.assert_array_equal(m.values, [value])


def test_a_pattern_may_list_its_ones_but_no_other_values(load, refusal):
    header = "coordinate pattern general", "1 2 2", "1 1 1"
    assert load(text_of(*header, "1 2 1.0")).values.numpy().tolist() == [1, 1]
    assert "'1 2 3', but a pattern has no values" in refusal(text_of(*header, "1 2 3"))


def test_a_large_integer_is_rounded_only_once(load):
    m = load(text_of("array integer general", "1 1", str(2**60 + 2**36 + 1)))
    assert m.values.numpy().tolist() == [2**60 + 2**37]


def test_skew_symmetry_keeps_infinities_and_zeros_on_the_diagonal(load):
    m = load(text_of("coordinate complex skew-symmetric", "2 2 2", "1 1 0 0", "2 1 1 inf"))
    assert m.values.numpy().tolist() == [0, complex(-1, -np.inf), complex(1, np.inf)]


@pytest.mark.parametrize("field", ["real", "integer"])
@pytest.mark.parametrize(
    "word", ["0.1234-100", "1.#INF", "1e\N{MINUS SIGN}5", "1,5", "1.5D+03", "1_0", "1e", "1 0", ""]
)
def test_a_bad_number_is_never_cut_short(refusal, field, word):
    line = f"2 2 {word}".strip()
    message = refusal(text_of(f"coordinate {field} general", "%", "2 2 2", "1 1 1", "", line))
    assert message.startswith(f"line 6 is {line!a}, but an entry must hold only these numbers")


@pytest.mark.parametrize(
    ("form", "entry", "cause"),
    [
        *[
            ("real general", entry.format(index), f"the {name} must be a whole number from 1 to 3")
            for name, entry in [("row", "{} 1 1"), ("column", "1 {} 1")]
            for index in (0, -1, 4, 1.5, "nan", 2**32 + 1, 2**64 + 1)
        ],
        *[
            ("integer general", f"3 1 {value}", "the value must be a whole number")
            for value in (2.7, "1e-05", "inf", "nan", 2**63, -(2**63) - 1)
        ],
        ("unsigned-integer general", "3 1 -1", "the value must be a whole number from 0"),
        ("unsigned-integer general", f"3 1 {2**64}", "the value must be a whole number from 0"),
        ("integer skew-symmetric", f"3 1 {-(2**63)}", "the value must be a whole number"),
        ("real skew-symmetric", "2 2 5", "a skew-symmetric matrix has a diagonal of zeros"),
        *[(f"real {each}", "1 2 1", "its mirror image is listed too") for each in SYMMETRIES[1:]],
    ],
)
def test_an_impossible_entry_is_named(refusal, form, entry, cause):
    message = refusal(text_of(f"coordinate {form}", "3 3 3", "2 1 1", "%", "", entry, "3 2 1"))
    assert message.startswith(f"line 6 is '{entry}', but {cause}")


@pytest.mark.parametrize(
    ("form", "lines", "cause"),
    [
        ("array real symmetric", ["2 10", *["1"] * 20], "line 2 is '2 10', but a symmetric matrix"),
        ("coordinate real hermitian", ["2 3 0"], "must be square"),
        ("array real skew-symmetric", ["1 1", "1", "2"], "allows only 0 of the file's 2 entries"),
        ("array real general", ["0 2", "1"], "allows only 0 of the file's 1 entries"),
        ("coordinate real general", ["0 2 1", "1 1 1"], "line 3 is '1 1 1', but the row"),
        ("coordinate real general", [f"2 2 {10**30}", "1 1 1"], f"has 1 of {10**30} entries"),
        ("array real general", [f"{10**9} {10**9}", "1"], f"has 1 of {10**18} entries"),
        ("array real symmetric", [f"{10**9} {10**9}", "1"], "truncated: it has 1 of"),
        ("coordinate real general", [f"2 {2**31} 0"], "each dimension must be below 2**31"),
        ("coordinate real general", [f"{10**30} 2 0"], "each dimension must be below 2**31"),
        ("coordinate real general", ["% Nothing."], "it has no size line"),
        ("coordinate real general", ["2 2"], "the size line must give"),
        ("coordinate real general", ["2 -2 0"], "the size line must give"),
        ("array real general", ["1 1 1", "1"], "the size line must give"),
        ("array pattern general", ["1 1", "1"], "an array needs values"),
        ("array unsigned-integer skew-symmetric", ["2 2", "1"], "needs signed values"),
        ("coordinate real", ["1 1 0"], "a Matrix Market file starts with"),
        ("coordinate real generally", ["1 1 0"], "a Matrix Market file starts with"),
    ],
)
def test_a_header_that_does_not_fit_is_refused(refusal, form, lines, cause):
    assert cause in refusal(text_of(form, *lines))
