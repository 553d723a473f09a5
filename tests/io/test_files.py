"""load and save."""

import gzip
import io
import pickle
import re
import resource
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
import tensorflow as tf
from matrices import assert_matrix, random_sparse, stored, to_matrix
from public_matrices import for_each_path

import tf_csr_ops as csr

SYMMETRIC = b"%%MatrixMarket matrix coordinate pattern symmetric\n% A path.\n3 3 2\n2 1\n3 2\n"
PATH = [[0, 1, 0], [1, 0, 1], [0, 1, 0]]

public_files = for_each_path(lambda path: path.suffix == ".mtx")


def npz(**arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def csr_npz(**changes):
    arrays = {"format": "csr", "shape": [1, 2], "indptr": [0, 1], "indices": [1], "data": [1.0]}
    return npz(**arrays | changes)


@pytest.mark.parametrize("name", ["m.mtx", "m.mtx.gz", "m.npz", "M.MTX.GZ", "M.NPZ"])
def test_round_trips(tmp_path, rng, dtype, name):
    for shape in (5, 7), (0, 3):
        batch = random_sparse(rng, shape, dtype)
        batch.tall.data[:1] = 0
        csr.save(tmp_path / name, to_matrix(batch, dtype))
        back = csr.load(str(tmp_path / name), dtype)
        assert_matrix(back, batch.dense(), stored(batch), dtype)
        assert back.values.numpy().tolist() == batch.tall.data.tolist()
    assert [path.name for path in tmp_path.iterdir()] == [name]


@public_files
def test_public_files_read_as_in_scipy(tmp_path, path):
    expected = sp.csr_array(scipy.io.mmread(path, spmatrix=False))
    text = path.read_bytes()
    windows = text.replace(b"\n", b"\r\n")
    copies = {"crlf.mtx": windows, "m.mtx.gz": gzip.compress(text), "M.MTX": text}
    copies["CRLF.MTX.GZ"] = gzip.compress(windows)
    for name, data in copies.items():
        (tmp_path / name).write_bytes(data)
    for source in path, str(path), *tmp_path.iterdir():
        m = csr.load(source).to_scipy()
        assert m.shape == expected.shape
        np.testing.assert_array_equal(m.indptr, expected.indptr)
        np.testing.assert_array_equal(m.indices, expected.indices)
        np.testing.assert_array_equal(m.data, expected.data.astype(m.dtype))


@public_files
def test_public_files_without_their_last_line(tmp_path, path):
    (tmp_path / path.name).write_bytes(path.read_bytes().rstrip().rpartition(b"\n")[0])
    with pytest.raises(ValueError, match=f"{re.escape(path.name)}.*truncated"):
        csr.load(tmp_path / path.name)


def test_files_from_elsewhere(tmp_path):
    contents = {
        "plain.mtx": SYMMETRIC,
        "windows.mtx": SYMMETRIC.replace(b"\n", b"\r\n"),
        "notepad.mtx": SYMMETRIC.decode().encode("utf-8-sig"),
        "no_last_newline.mtx": SYMMETRIC[:-1] + b" ",
        "packed.mtx.gz": gzip.compress(SYMMETRIC),
        "array.mtx": b"%%MatrixMarket matrix array integer symmetric\n3 3\n0\n1\n0\n0\n1\n0\n",
    }
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)
    for form in "csc", "coo", "dia":
        sp.save_npz(tmp_path / f"{form}.npz", sp.csr_matrix(PATH).asformat(form))
    for path in tmp_path.iterdir():
        m = csr.load(path)
        assert m.to_dense().numpy().tolist() == PATH and m.nnz == 4


@pytest.mark.parametrize("name", ["m.mtx", "m.mtx.gz"])
@pytest.mark.parametrize("shape", [(2, 3), (0, 3), (2, 0)])
def test_a_complex_matrix_with_no_entries_stays_complex(tmp_path, name, shape):
    csr.save(tmp_path / name, csr.CSRMatrix.from_dense(np.zeros(shape, np.complex64)))
    m = csr.load(tmp_path / name)
    assert (m.dtype, m.shape, m.nnz) == (tf.complex128, shape, 0)
    assert scipy.io.mminfo(tmp_path / name) == (*shape, 0, "coordinate", "complex", "general")


def test_an_npz_file_keeps_its_dtype(tmp_path):
    csr.save(tmp_path / "m.npz", csr.eye(2, tf.complex64))
    assert csr.load(tmp_path / "m.npz").dtype == tf.complex64


UNREADABLE = {
    "cut.mtx": (SYMMETRIC[:-4], "truncated"),
    "outside.mtx.gz": (gzip.compress(SYMMETRIC[:-4] + b"4 1"), "line 5 is '4 1'"),
    "foreign.mtx": (b"source,target\n1,2\n", "a Matrix Market file starts with"),
    "empty.mtx": (b"", "it is empty"),
    "padded.mtx": (SYMMETRIC[:-1] + b"\0\0", "not plain text"),
    "utf16.mtx": (SYMMETRIC.decode().encode("utf-16"), "UTF-16"),
    "unpacked.mtx.gz": (SYMMETRIC, "Not a gzipped file"),
    "cut.mtx.gz": (gzip.compress(SYMMETRIC)[:-9], "ended before"),
    "cut.npz": (csr_npz()[:-30], "truncated"),
    "foreign.npz": (SYMMETRIC, "not a zip archive"),
    "dense.npz": (npz(weights=np.eye(2)), "not written by scipy.sparse.save_npz.*weights"),
    "outside.npz": (csr_npz(indices=[2]), "must be < 2"),
    "matrix.txt": (SYMMETRIC, "must end in .mtx, .mtx.gz, .npz"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_file_is_named_with_the_cause(tmp_path, name):
    data, cause = UNREADABLE[name]
    (tmp_path / name).write_bytes(data)
    with pytest.raises(ValueError, match=f"cannot read .*{name}.*{cause}"):
        csr.load(tmp_path / name)


def test_a_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"missing\.mtx"):
        csr.load(tmp_path / "missing.mtx")


def test_no_pickle_is_loaded(tmp_path):
    class Witness:
        def __reduce__(self):
            return Path.touch, (tmp_path / "unpickled",)

    for data in pickle.dumps(Witness()), csr_npz(data=np.array([Witness()])):
        (tmp_path / "m.npz").write_bytes(data)
        with pytest.raises(ValueError, match=r"m\.npz.*(not a zip|Object arrays)"):
            csr.load(tmp_path / "m.npz")
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize("name", ["m.mtx", "m.npz"])
@pytest.mark.parametrize("make_sparse", [sp.coo_array, tf.sparse.from_dense])
def test_integers_are_saved_whole(tmp_path, name, make_sparse):
    csr.save(tmp_path / name, make_sparse([[0, 2**24 + 1]]))
    assert csr.load(tmp_path / name, tf.float64).values.numpy().tolist() == [2**24 + 1]


def test_what_cannot_be_saved(tmp_path):
    with pytest.raises(ValueError, match=r"batch of shape \(1, 3, 3\).*save each member"):
        csr.save(tmp_path / "m.npz", csr.stack([csr.eye(3)]))
    with pytest.raises(FileNotFoundError, match=r"nowhere/m\.npz"):
        csr.save(tmp_path / "nowhere" / "m.npz", csr.eye(3))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["m.mtx", "m.mtx.gz", "m.npz"])
@pytest.mark.parametrize("size", [100, 100_000], ids=["on_closing", "midway"])
def test_a_failed_save_leaves_the_old_file(tmp_path, name, size):
    path, larger = tmp_path / name, csr.eye(size)
    csr.save(path, csr.eye(2))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match=f"File too large.*{name}"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
        try:
            csr.save(path, larger)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [path] and csr.load(path).shape == (2, 2)


def test_saving_again_keeps_links_and_permissions(tmp_path):
    path, link = tmp_path / "m.npz", tmp_path / "link.npz"
    csr.save(path, csr.eye(2))
    path.chmod(0o600)
    link.symlink_to(path)
    csr.save(link, csr.eye(3))
    assert link.is_symlink() and csr.load(path).shape == (3, 3)
    assert path.stat().st_mode & 0o777 == 0o600
