"""`m[key]` and `find`, against SciPy for one matrix and against NumPy for a batch."""

import itertools

import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from matrices import assert_matrix, from_matrix, ones, random_sparse, stored, to_matrix
from oracle import assert_exact, random_batch

import tf_csr_ops as csr
from tf_csr_ops import CSRMatrix

Invalid = tf.errors.InvalidArgumentError


def random_slice(rng, size):
    start, stop = (rng.choice([None, *range(-size - 2, size + 3)]) for _ in range(2))
    return slice(start, stop, rng.choice([None, None, 1, 2, 3, -1, -2, 10**20]))


def random_key(rng, size, kinds=4):
    """A slice, an index, a list or a vector of bools. An empty axis has no index."""
    kind = rng.integers(kinds) if size else 0
    if kind == 0:
        return random_slice(rng, size)
    if kind == 1:
        return int(rng.integers(-size, size))
    return (
        rng.integers(-size, size, rng.integers(2 * size)) if kind == 2 else rng.random(size) < 0.6
    )


def is_list(key):
    return isinstance(key, np.ndarray)


def keep_axis(key):
    """A single row or column stays an axis here."""
    return [key] if isinstance(key, int) else key


def assert_same(m, expected):
    """The pattern too must be SciPy's."""
    actual, expected = from_matrix(m).tall, expected.sorted_indices()
    assert actual.shape == expected.shape
    for part in "indptr", "indices", "data":
        np.testing.assert_array_equal(getattr(actual, part), getattr(expected, part))


def test_random_keys_select_what_scipy_selects(dtype, rng):
    for _ in range(150):
        batch = random_sparse(rng, rng.integers(0, [12, 70]).tolist(), dtype, max_row=30)
        batch.tall.data[::5] = 0  # Stored zeros stay.
        rows, cols = (random_key(rng, size) for size in batch.shape)
        key = rows, cols
        if is_list(rows) and is_list(cols):
            key = np.ix_(rows, cols)
        elif not isinstance(rows, slice) and not isinstance(cols, slice):
            continue
        plain = [
            slice(*k.indices(n)) if getattr(k, "step", 1) == 10**20 else k
            for k, n in zip((rows, cols), batch.shape, strict=True)
        ]
        indices = [np.arange(n)[keep_axis(k)] for k, n in zip(plain, batch.shape, strict=True)]
        assert_same(to_matrix(batch, dtype)[key], batch.tall[indices[0]][:, indices[1]])


def test_random_keys_into_a_batch(run, rng):
    for _ in range(80 if run.mode == "eager" else 15):
        batch = random_sparse(rng, rng.integers(1, 5, rng.integers(3, 6)).tolist())
        listed = rng.integers(len(batch.shape))
        key = [random_key(rng, n, 4 if axis == listed else 2) for axis, n in enumerate(batch.shape)]
        key = [slice(k.start, k.stop) if getattr(k, "step", 1) == 10**20 else k for k in key]
        if not isinstance(key[-1], slice) and not isinstance(key[-2], slice):
            key[-1] = slice(None)
        dense, pattern = batch.dense(), stored(batch)
        for axis, each in reversed(list(enumerate(key))):
            along = (*[slice(None)] * axis, keep_axis(each) if axis >= len(key) - 2 else each)
            dense, pattern = dense[along], pattern[along]
        assert_matrix(run(lambda m, key=tuple(key): m[key], to_matrix(batch)), dense, pattern)


@pytest.mark.parametrize(
    "row_sizes", [3, (20_000 / np.arange(1, 3001)).astype(int)], ids=["even", "hubs"]
)
def test_a_matrix_that_threads_share(rng, row_sizes):
    s = random_batch(rng, (3000, 40_000), row_sizes).tall
    m, rows, cols = (
        CSRMatrix.from_scipy(s),
        rng.integers(3000, size=30_000),
        rng.integers(40_000, size=30_000),
    )
    for key in (
        rows,
        (slice(None), cols),
        (slice(None), np.unique(cols)),
        np.s_[1:-1, 7:-9],
        np.s_[::-1, ::-3],
    ):
        assert_same(m[key], s[key])
    assert_exact(m[rows, cols], s[rows, cols])
    assert_exact(m.find(m.indices[::-1]), np.arange(s.nnz)[::-1])
    assert_exact(m.find(m.indices[-20:]), np.arange(s.nnz)[-20:])


def test_the_widest_matrix_takes_no_memory_for_its_columns():
    last = 2**31 - 2
    m = CSRMatrix.from_coo([[0, 5], [0, last], [1, last - 1]], [1.0, 2.0, 3.0], [2, last + 1])
    assert_exact(m[:, [-1, 9, 5, last]].to_dense(), [[2, 0, 1, 2], [0, 0, 0, 0]])
    assert m[:, ::-2].indices.numpy().tolist() == [[0, 0]]
    assert m[:, 6:].indices.numpy().tolist() == [[0, last - 6], [1, last - 7]]
    assert m[1, -2] == 3


def test_values_are_moved_and_never_computed():
    values = np.complex64([complex(np.inf, 1), complex(-0.0, np.nan), 1e-42])
    m = CSRMatrix.from_csr([0, 3], [0, 1, 2], values, [1, 3])
    for taken in m[:, [2, 1, 0]].values, m[:, ::-1].values, m[0, [2, 1, 0]]:
        assert taken.numpy().tobytes() == values[::-1].tobytes()


def test_pairs_are_looked_up(run, dtype, rng):
    batch = random_sparse(rng, (2, 3, 4, 5), dtype)
    dense, m = batch.dense(), to_matrix(batch, dtype)
    i, j = rng.integers(-4, 4, (2, 6)), rng.integers(-5, 5, (2, 6))
    keys = [
        lambda i, j: (1, 2, -1, 3),
        lambda i, j: (0, -1, i, j),
        lambda i, j: (i % 2, i % 3, i[0], j),
        lambda i, j: (1, 0, 2, j[0]),
        lambda i, j: (..., i, j),
        lambda i, j: (slice(None), slice(1, None), 1, 2),
        lambda i, j: (0, 0, i[0, :0], j[0, :0]),
    ]
    results = run(lambda m, i, j: [m[key(i, j)] for key in keys], m, tf.constant(i), tf.constant(j))
    for result, key in zip(results, keys, strict=True):
        assert result.dtype == dtype
        assert_exact(result, dense[key(i, j)])


def test_tensors_are_paired_whatever_their_sizes(run):
    """A last mini-batch may have the shapes that `np.ix_` gives."""
    users, items = tf.constant([[1]]), tf.constant([[0, 1]])
    assert_exact(run(lambda m, i, j: m[i, j], csr.eye(2), users, items), [[0, 1]])
    assert_exact(csr.stack([csr.eye(2)])[np.ix_([0], [1], [0, 1])], [[[0, 1]]])


def test_an_index_of_unknown_rank_must_be_a_scalar():
    take = tf.function(lambda i: csr.eye(3)[i], [tf.TensorSpec(None, tf.uint64)])
    assert take(1) == csr.eye(3)[1]
    for index, message in (
        ([0, 1], "give a list its shape"),
        (np.uint64(2**64 - 1), "outside axis 0"),
    ):
        with pytest.raises(Invalid, match=message):
            take(index)


def test_find(run, rng):
    batch = random_sparse(rng, (2, 4, 5))
    places = batch.with_values(np.arange(1, batch.tall.nnz + 1)).dense() - 1
    everywhere = np.stack(np.indices(batch.shape), -1)
    for positions in everywhere, everywhere - batch.shape:
        assert_exact(run(CSRMatrix.find, to_matrix(batch), tf.constant(positions)), places)
    assert to_matrix(batch).find([]).shape == [0]
    assert (0 * csr.eye(2)).prune().find([1, 1]) == -1


def test_keys_that_are_known_only_as_the_graph_runs(rng):
    batch = random_sparse(rng, (6, 7))
    specs = CSRMatrix.Spec([None, None], tf.float64), tf.TensorSpec([], tf.int32)

    @tf.function(input_signature=[*specs, tf.TensorSpec([None], tf.bool)])
    def select(m, n, flags):
        return m[n:, :n], m[::n], m[flags], m[:, n], m[:, tf.range(abs(n))]

    for n in 2, -3:
        flags = rng.random(6) < 0.5
        keys = np.s_[n:, :n], np.s_[::n], flags, np.s_[:, [n]], np.s_[:, : abs(n)]
        for result, key in zip(select(to_matrix(batch), n, flags), keys, strict=True):
            assert_matrix(result, batch.dense()[key], stored(batch)[key])
    for n, count, message in (
        (0, 6, "must not be zero"),
        (7, 6, r"index 7 .* axis 1 .*\[6,7\]"),
        (1, 5, r"5.*6"),
    ):
        with pytest.raises(Invalid, match=message):
            select(to_matrix(batch), n, np.ones(count, bool))


def test_static_shapes():
    def shapes(m, rows):
        results = m[1:3], m[0, ::2], m[:, rows], m[..., [0, 0]], m[1, rows, rows], m[..., 1, 2]
        assert [each.shape.as_list() for each in results] == [
            [2, None, 5],
            [None, 5],
            [4, 9, 5],
            [4, None, 2],
            [9],
            [4],
        ]

    tf.function(shapes).get_concrete_function(
        CSRMatrix.Spec([4, None, 5]), tf.TensorSpec([9], tf.int32)
    )


def test_a_table_of_rows_gives_a_batch(run, rng):
    batch, rows = random_sparse(rng, (2, 5, 3)), rng.integers(5, size=(3, 4))
    result = run(lambda m, rows: m[1, rows], to_matrix(batch), tf.constant(rows))
    assert_matrix(result, batch.dense()[1, rows], stored(batch)[1, rows])


@pytest.mark.parametrize(
    "rows",
    [[2, 0], range(2, -1, -2), np.uint8([2, 0]), np.uint64([2, 0]), [np.int32(2), 0]],
    ids=repr,
)
def test_the_forms_of_a_list(rows):
    assert_exact(csr.eye(3)[rows].to_dense(), np.eye(3)[[2, 0]])
    assert csr.eye(3)[[]].shape == [0, 3] and csr.eye(3)[:, []].shape == [3, 0]


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        ([0, 2], IndexError, r"index 2 is outside axis 0 of shape \(2, 3\)"),
        (np.s_[:, [-4]], IndexError, "index -4 is outside axis 1"),
        (np.ix_([0], [3]), IndexError, r"index 3 is outside axis 1 of shape \(2, 3\)"),
        (np.s_[0, 3], IndexError, "index 3 is outside axis 1"),
        (np.s_[[0, 5], [0, 0]], IndexError, "index 5 is outside axis 0"),
        (np.s_[[7], :0], IndexError, "index 7 is outside axis 0"),
        (10**30, IndexError, f"index {10**30} is outside axis 0"),
        (np.array(2**64 - 1, np.uint64), IndexError, "is outside axis 0"),
        (np.uint64([2**64 - 1]), IndexError, "is outside axis 0"),
        (np.s_[[0, 1], [0, 1, 2]], IndexError, r"shapes \(2,\) and \(3,\) cannot be paired"),
        ([True], IndexError, "1 bools do not fit axis 0"),
        (np.s_[0, 0, 0], IndexError, "3 indices are too many"),
        (np.s_[..., ...], IndexError, "only one ellipsis"),
        (np.s_[:, [[0]]], IndexError, "must be a vector"),
        (np.s_[::0], ValueError, "must not be zero"),
        ([0.5], TypeError, "must be integers"),
        (None, TypeError, "not None"),
        (np.ones((2, 3), bool), TypeError, "m.filter"),
        (sp.eye_array(2, 3), TypeError, "m.filter"),
    ],
    ids=itertools.count(),
)
@pytest.mark.parametrize("traced", [False, True])
def test_bad_keys(key, error, message, traced):
    def take(m):
        return m[key]

    with pytest.raises(error, match=message):
        (tf.function(take, autograph=False) if traced else take)(ones(2, 3))


def test_bad_positions_and_lists():
    with pytest.raises(IndexError, match="index 3 is outside axis 1"):
        ones(2, 3).find([[0, 3]])
    with pytest.raises(Invalid, match=r"index 3 is outside axis 1 of shape \[2,3\]"):
        tf.function(CSRMatrix.find)(ones(2, 3), tf.constant([[0, 3]]))
    with pytest.raises(ValueError, match=r"must have shape \[..., 2\], not \(1, 3\)"):
        ones(2, 3).find([[0, 0, 0]])
    for key in np.s_[[0], [0]], np.s_[[0], :, [0]]:
        with pytest.raises(IndexError, match="index twice"):
            ones(2, 2, 3)[key]


def test_only_the_selected_rows_are_read():
    """That is why the time does not depend on the others."""
    m = csr.eye(100)
    parts = tf.nest.flatten(m, expand_composites=True)
    cols = tf.constant([*range(99), 1000], tf.uint32)
    parts = [cols if part.dtype == tf.uint32 else part for part in parts]
    damaged = tf.nest.pack_sequence_as(m, parts, expand_composites=True)
    assert damaged[[3, 1]] == m[[3, 1]] and damaged[5:9] == m[5:9] and damaged[7, 7] == 1
    assert csr.sample_neighbors(damaged, [4], 1, seed=0)[1].numpy().tolist() == [4]
    for key in [99], slice(90, None), (99, 0):
        with pytest.raises(Invalid, match="entry 99 of the matrix has column 1000"):
            damaged[key]
