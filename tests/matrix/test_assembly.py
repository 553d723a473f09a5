"""`concat`, `stack`, `block_diag`, `diags` and `pad`, against SciPy and NumPy."""

import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from matrices import assert_matrix, from_matrix, ones, random_sparse, stored, to_matrix, widened
from oracle import assert_exact, random_batch, small_integers

import tf_csr_ops as csr
from tf_csr_ops import CSRMatrix

Invalid = tf.errors.InvalidArgumentError


def test_concat_along_any_axis(run, dtype, rng):
    for _ in range(40 if run.mode == "eager" else 4):
        shape = rng.integers(rng.random() < 0.8, 5, rng.integers(2, 5))
        axis = int(rng.integers(-len(shape), len(shape)))
        batches = []
        for _ in range(rng.integers(1, 5)):
            shape[axis] = rng.integers(4)
            batches.append(random_sparse(rng, shape.tolist(), dtype))
        members = [to_matrix(batch, dtype) for batch in batches]
        result = run(lambda *ms, axis=axis: csr.concat(ms, axis), *members)
        dense, pattern = (np.concatenate(list(map(f, batches)), axis) for f in (widened, stored))
        assert_matrix(result, dense, pattern, dtype)


def test_thousands_of_members_and_a_few_large_ones(rng):
    sizes = [*rng.integers(4, size=1500), 30_000, 0, 50_000]
    members = [random_batch(rng, (7, 90_000), size // 3).tall for size in sizes]
    ms = list(map(CSRMatrix.from_scipy, members))
    for result, expected in (
        (csr.stack(ms), sp.vstack(members)),
        (csr.concat(ms, 1), sp.hstack(members)),
        (csr.block_diag(ms), sp.block_diag(members, "csr")),
    ):
        assert result.nnz == expected.nnz and (from_matrix(result).tall != expected).nnz == 0


@pytest.mark.parametrize(
    "function", [csr.stack, csr.block_diag, lambda ms: csr.concat(ms, -1), lambda ms: ms[0][1]]
)
def test_each_is_one_op(function):
    graph = tf.function(function).get_concrete_function([CSRMatrix.Spec([3, 3])] * 20).graph
    plumbing = {"Placeholder", "Const", "Identity", "TfCsrCheckShape"}
    assert len([op for op in graph.get_operations() if op.type not in plumbing]) == 1


def test_a_damaged_member_is_named_although_its_neighbour_would_hide_it():
    m = csr.eye(2)
    parts = tf.nest.flatten(m, expand_composites=True)
    parts = [tf.constant([0, 2], tf.uint32) if x.dtype == tf.uint32 else x for x in parts]
    damaged = tf.nest.pack_sequence_as(m, parts, expand_composites=True)
    with pytest.raises(Invalid, match="entry 1 of member 1 has column 2"):
        csr.block_diag([m, damaged, m])


def test_diags_are_scipys(run, dtype, rng):
    for _ in range(30 if run.mode == "eager" else 3):
        rows, cols = rng.integers(1, 8, 2).tolist()
        offsets = rng.permutation(np.arange(1 - rows, cols))[: rng.integers(1, 6)].tolist()
        lengths = [min(rows, cols, rows + k, cols - k) for k in offsets]
        diagonals = [
            small_integers(rng, rng.choice([1, n, n + 2]), dtype.as_numpy_dtype) for n in lengths
        ]
        layout = {"offsets": offsets, "shape": (rows, cols)}
        result = run(
            lambda *xs, layout=layout: csr.diags(xs, **layout), *map(tf.constant, diagonals)
        )
        expected = sp.diags_array(list(map(widened, diagonals)), **layout).toarray()
        pattern = sp.diags_array([1.0] * len(offsets), **layout).toarray() > 0
        assert_matrix(result, expected, pattern, dtype)


def test_the_short_forms_of_diags(run):
    assert_exact(csr.diags([1, 2]).to_dense(), np.diag([1, 2]))
    assert_exact(
        run(lambda x: csr.diags(x, -2), tf.constant([1.0, 2])).to_dense(), np.diag([1, 2], -2)
    )
    assert_exact(
        run(lambda x: csr.diags(x, [0, 1]), tf.ones([2, 2])).to_dense(), np.triu(np.ones((2, 2)))
    )
    batch = np.arange(6.0).reshape(2, 3)
    assert_exact(run(csr.diags, tf.constant(batch)).to_dense(), batch[..., None] * np.eye(3))
    assert csr.diags(5, shape=[2, 3]) == 5 * csr.eye(2, 3)
    assert csr.diags([], [], shape=[2, 3]).nnz == 0
    dtypes = csr.diags([1]).dtype, csr.diags(np.ones(1)).dtype, csr.diags([1], dtype=complex).dtype
    assert dtypes == (tf.float32, tf.float64, tf.complex128)


def test_pad(run, dtype, rng):
    for _ in range(40 if run.mode == "eager" else 4):
        shape = rng.integers(rng.random() < 0.8, 5, rng.integers(2, 5))
        padded = shape + rng.integers(3, size=len(shape))
        batch, widths = random_sparse(rng, shape.tolist(), dtype), [(0, n) for n in padded - shape]
        is_added = np.pad(np.zeros(shape[:-1], bool), widths[:-1], constant_values=True)
        zeros = int(rng.integers(is_added.sum() * padded[-1] + 1))
        sizes = tf.constant(padded), tf.constant(batch.tall.nnz + zeros)
        result, plain = run(
            lambda m, s, n: (m.pad(s, n), m.pad(s)), to_matrix(batch, dtype), *sizes
        )
        dense, pattern = np.pad(widened(batch), widths), np.pad(stored(batch), widths)
        assert_matrix(plain, dense, pattern, dtype)
        counts = list(map(len, np.array_split(range(zeros), max(is_added.sum(), 1))))
        pattern[is_added] = (np.arange(padded[-1])[::-1] < np.array(counts)[:, None])[
            : is_added.sum()
        ]
        assert_matrix(result, dense, pattern, dtype)


def test_a_large_batch_is_padded(rng):
    batch = random_batch(rng, (40, 900, 1000), 5)
    padded = to_matrix(batch).pad([41, 1000, 1100], nnz=400_000)
    assert from_matrix(padded).tall.nnz == 400_000 and padded.prune().nnz == batch.tall.nnz
    assert padded[:40, :900, :1000] == to_matrix(batch)


def test_padded_graphs_share_one_compilation(rng):
    step = tf.function(lambda m, x: m @ x, jit_compile=True)
    x, programs = tf.ones([9, 1], tf.float64), set()
    for size in 3, 5, 7:
        batch = random_sparse(rng, (size, size), max_row=2)
        padded = to_matrix(batch).pad([9, 9], nnz=16)
        np.testing.assert_allclose(step(padded, x)[:size, 0], batch.dense().sum(1))
        programs.add(
            tuple(tuple(part.shape) for part in tf.nest.flatten(padded, expand_composites=True))
        )
    assert len(programs) == 1 and step.experimental_get_tracing_count() == 1


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda m: csr.concat([m, m, m.T], 0),
            ValueError,
            r"member 2 has shape \(3, 2\).*\(2, 3\)",
        ),
        (lambda m: csr.concat([m, csr.stack([m])], 0), ValueError, r"\(1, 2, 3\)"),
        (lambda m: csr.concat([m], 2), ValueError, "axis 2 is outside"),
        (lambda m: csr.concat([], 0), ValueError, "at least one"),
        (lambda m: csr.concat([m, m.to_dense()], 0), TypeError, "member 1 must be sparse"),
        (lambda m: csr.concat([csr.eye(1, 2**30)] * 2, 1), ValueError, "dimension above"),
        (lambda m: csr.diags([1, 2], shape=[3, 3]), ValueError, "has 3 elements, but got 2"),
        (lambda m: csr.diags([[1], [2]]), ValueError, "2 diagonals, but 1 offsets"),
        (lambda m: csr.diags([1, 2], [0, 0], [2, 2]), ValueError, "repeat"),
        (lambda m: csr.diags([1], [5], [2, 2]), ValueError, r"offset 5 is outside shape \(2, 2\)"),
        (lambda m: csr.diags([1], [0.5], [2, 2]), TypeError, "one integer"),
        (lambda m: csr.diags([1], shape=[1, 1, 1]), ValueError, "rows and columns"),
        (lambda m: csr.diags([], []), ValueError, "needs a shape"),
        (lambda m: csr.diags(m), TypeError, "must be dense"),
        (lambda m: m.pad([2, 2]), ValueError, r"\(2, 3\) to \(2, 2\)"),
        (lambda m: m.pad([1, 2, 3]), ValueError, "cannot pad shape"),
        (lambda m: m.pad([3, 3], nnz=5), ValueError, "6 entries to 5"),
        (lambda m: m.pad([3, 4], nnz=11), ValueError, "room for only 4 more"),
        (lambda m: tf.function(lambda m: m.pad([3, 4], 11))(m), Invalid, "room for only 4 more"),
        (lambda m: m.pad([10**7, 10**7], nnz=10**13), tf.errors.ResourceExhaustedError, "room for"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call(ones(2, 3))


def test_shapes_that_show_only_as_a_graph_runs():
    join = tf.function(lambda m, n: csr.concat([m, n], -1), [CSRMatrix.Spec()] * 2)
    assert join(ones(2, 3), ones(2, 1)) == ones(2, 4)
    with pytest.raises(Invalid, match=r"member 1 has shape \[3,1\], but member 0 has \[2,3\]"):
        join(ones(2, 3), ones(3, 1))
