"""Constructors and conversions."""

import ctypes

import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from matrices import (
    assert_close,
    assert_matrix,
    from_matrix,
    random_sparse,
    representable,
    storage_dtype,
    stored,
    to_matrix,
)
from oracle import Batch, random_batch
from variants import from_variant, to_variant

import tf_csr_ops as csr
from tf_csr_ops import CSRMatrix

SHAPES = [(5, 7), (3, 4, 5), (2, 1, 3, 4), (0, 3), (3, 0), (0, 2, 2), (2, 0, 2)]
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]


def test_unsorted_indices(run):
    m = run(lambda: CSRMatrix.from_coo([[1, 0], [0, 1]], [3, 5], [2, 2]))
    assert m.to_dense().numpy().tolist() == [[0, 5], [3, 0]]


@pytest.mark.parametrize("form", ["coo", "csr", "sparse_tensor"])
def test_duplicates_are_summed_and_both_get_the_gradient(run, form):
    make = {
        "coo": lambda v: CSRMatrix.from_coo([[0, 0], [0, 0]], v, [1, 1]),
        "csr": lambda v: CSRMatrix.from_csr([0, 2], [0, 0], v, [1, 1]),
        "sparse_tensor": lambda v: CSRMatrix.from_sparse_tensor(
            tf.SparseTensor([[0, 0], [0, 0]], v, [1, 1])
        ),
    }[form]

    def build(values):
        with tf.GradientTape() as tape:
            tape.watch(values)
            m = make(values)
            loss = 7 * m.sum()
        return m, tape.gradient(loss, values)

    m, gradient = run(build, tf.constant([2.0, 3.0]))
    assert (m.values.numpy().tolist(), gradient.numpy().tolist()) == ([5], [7, 7])


def test_the_shape_of_a_transpose():
    m = CSRMatrix.from_dense(np.ones((2, 3)))
    assert m.T.shape == m.H.shape == (3, 2)
    assert tf.function(lambda m: m.T).get_concrete_function(m).structured_outputs.shape == (3, 2)


def test_unsorted_and_repeated_entries(run, dtype, rng):
    for shape in SHAPES:
        sizes = rng.integers(6, size=np.prod(shape[:-1], dtype=int))
        raw = representable(random_batch(rng, shape, sizes, storage_dtype(dtype), False), dtype)
        tall = raw.tall
        rows = np.repeat(np.arange(tall.shape[0]), sizes if shape[-1] else 0)
        indices = np.column_stack([*np.unravel_index(rows, shape[:-1]), tall.indices])
        order = rng.permutation(tall.nnz)

        def build(values, shuffled, shape=shape, tall=tall, indices=indices, order=order):
            return (
                CSRMatrix.from_csr(tall.indptr, tall.indices, values, shape),
                CSRMatrix.from_coo(indices, values, shape),
                CSRMatrix.from_coo(indices[order], shuffled, shape),
            )

        values = (
            tf.constant(v.astype(dtype.as_numpy_dtype)) for v in (tall.data, tall.data[order])
        )
        for m in run(build, *values):
            assert_matrix(m, raw.dense(), stored(raw), dtype)


def test_round_trips(run, dtype, rng):
    def convert(m):
        dense, st = m.to_dense(), m.to_sparse_tensor()
        return dense, st, m.nnz, CSRMatrix.from_dense(dense), CSRMatrix.from_sparse_tensor(st)

    for shape in SHAPES:
        batch = random_sparse(rng, shape, dtype)
        dense, st, nnz, *matrices = run(convert, to_matrix(batch, dtype))
        assert_close(dense, batch.dense(), dtype)
        assert st.dtype == dense.dtype == dtype and nnz == batch.tall.nnz
        assert st.dense_shape.numpy().tolist() == list(shape)
        np.testing.assert_array_equal(st.indices, np.argwhere(stored(batch)), strict=True)
        for m in matrices:
            assert_matrix(m, batch.dense(), stored(batch), dtype)


def test_matrices_large_enough_for_several_threads(rng):
    raw = random_batch(rng, (3, 400, 900), rng.integers(400, size=1200), np.float64, False)
    coo = raw.tall.tocoo()
    order = rng.permutation(coo.nnz)
    indices = np.column_stack([*divmod(coo.row, 400), coo.col])[order]
    for m in CSRMatrix.from_coo(indices, coo.data[order], raw.shape), to_matrix(raw):
        assert_matrix(m, raw.dense(), stored(raw))
    assert_matrix(CSRMatrix.from_dense(m.to_dense()), raw.dense(), stored(raw))


def test_from_dense_keeps_all_that_is_not_zero():
    m = CSRMatrix.from_dense(np.array([[0, -0.0, np.nan, 1e-42, -np.inf]], np.float32))
    assert m.col_indices.numpy().tolist() == [2, 3, 4]
    assert CSRMatrix.from_dense([[1j, 0j, 1 + 0j]]).col_indices.numpy().tolist() == [0, 2]


@pytest.mark.parametrize("integer", INTEGERS)
def test_any_integer_index_type(run, integer):
    def build(pointers, cols, indices, shape):
        return (
            CSRMatrix.from_csr(pointers, cols, [1, 2], shape),
            CSRMatrix.from_coo(indices, [1, 2], shape),
        )

    arrays = [np.array(x, integer) for x in ([0, 2, 2], [2, 0], [[0, 2], [0, 0]], [2, 3])]
    for m in *build(*arrays), *run(build, *map(tf.constant, arrays)):
        assert m.to_dense().numpy().tolist() == [[2, 0, 1], [0, 0, 0]]


@pytest.mark.parametrize("form", ["bsr", "coo", "csc", "csr", "dia", "dok", "lil"])
@pytest.mark.parametrize("kind", [sp.csr_array, sp.csr_matrix])
def test_every_scipy_format(rng, form, kind):
    expected = random_sparse(rng, (6, 4)).tall
    back = CSRMatrix.from_scipy(kind(expected).asformat(form)).to_scipy()
    assert type(back) is sp.csr_array and back.dtype == np.float64
    np.testing.assert_array_equal(back.toarray(), expected.toarray())


def test_lists_of_scipy_matrices(rng):
    batch = random_sparse(rng, (2, 3, 4, 5))
    m = CSRMatrix.from_scipy([[batch.member(3 * i + j) for j in range(3)] for i in range(2)])
    assert_matrix(m, batch.dense(), stored(batch))
    np.testing.assert_array_equal(
        [[x.toarray() for x in row] for row in m.to_scipy()], batch.dense()
    )


def test_scipy_input_keeps_its_zeros_and_is_left_alone():
    given = sp.csr_array((np.array([0.0, 1, 2]), [2, 0, 0], [0, 3]), (1, 3))
    assert CSRMatrix.from_scipy(given).values.numpy().tolist() == [3, 0]
    assert given.indices.tolist() == [2, 0, 0]


def test_dtypes_of_values():
    for given in (bool, np.int8, np.int64):
        x = np.ones((1, 1), given)
        assert CSRMatrix.from_dense(x).dtype == tf.float32
        assert CSRMatrix.from_scipy(sp.coo_array(x), dtype=np.float64).dtype == tf.float64
    assert CSRMatrix.from_coo([[0, 0]] * 2, np.int8([100, 100]), [1, 1]).values == [200]
    assert CSRMatrix.from_dense([[0.1]]).dtype == tf.float32
    assert CSRMatrix.from_dense([[0.1]], dtype="float64").values.numpy()[0] == 0.1
    assert CSRMatrix.from_dense([[1.0]], tf.bfloat16).to_scipy().dtype == np.float32
    assert CSRMatrix.from_coo([], [], [2, 2]).nnz == 0


def test_the_class_itself_checks_like_from_csr():
    m = CSRMatrix([0, 2], [1, 0], [1.0, 2.0], [1, 2])
    assert from_matrix(m).dense().tolist() == [[2, 1]]
    assert repr(m) == "<CSRMatrix shape=(1, 2) dtype=float32 nnz=2>"


@pytest.mark.parametrize("variant_dtype", [tf.float32, tf.float64, tf.complex64, tf.complex128])
def test_variants(run, rng, variant_dtype):
    for shape in (5, 6), (3, 5, 6):
        raw = random_batch(rng, shape, 4, variant_dtype.as_numpy_dtype, canonical=False)

        def convert(raw=raw):
            m = CSRMatrix.from_variant(to_variant(raw), variant_dtype)
            assert m.shape == raw.shape
            return m, m.to_variant()

        m, variant = run(convert)
        assert_matrix(m, raw.dense(), stored(raw), variant_dtype)
        assert_close(from_variant(variant, variant_dtype).dense(), raw.dense(), variant_dtype)


def test_variants_share_values_and_columns(rng):
    def address(tensor):
        """The first field of a DLPack tensor is its data pointer."""
        capsule = tf.experimental.dlpack.to_dlpack(tensor)
        get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        pointer = get(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        return ctypes.c_void_p.from_address(pointer).value

    m = to_matrix(random_sparse(rng, (2, 30, 30)))
    back = CSRMatrix.from_variant(m.to_variant(), m.dtype)
    assert address(back.values) == address(m.values)
    assert address(back.col_indices) == address(m.col_indices)


def test_a_variant_carries_its_shape_into_a_graph():
    variant = CSRMatrix.from_dense([[1.0, 2.0]]).to_variant()

    @tf.function
    def gram():
        product = tf.raw_ops.SparseMatrixSparseMatMul(
            a=variant, b=variant, type=tf.float32, transpose_a=True
        )
        m = CSRMatrix.from_variant(product, tf.float32)
        assert m.shape == (2, 2)
        return m

    assert gram().to_dense().numpy().tolist() == [[1, 2], [2, 4]]


def test_a_variant_of_unknown_shape():
    variant = to_variant(Batch.of(np.array([[1.0, 2.0]])))

    @tf.function(input_signature=[tf.TensorSpec([], tf.variant)])
    def use(variant):
        m = CSRMatrix.from_variant(variant, tf.float64)
        assert m.shape.rank is None
        return (m.T @ m + m.T @ m).diagonal(), m.sum()

    assert [x.numpy().tolist() for x in use(variant)] == [[2, 8], 3]


def test_eye(run, dtype):
    for n in 0, 3:
        for m in run(lambda n: csr.eye(n, dtype), tf.constant(n)), csr.eye(n, dtype):
            assert_matrix(m, np.eye(n), np.eye(n, dtype=bool), dtype)
    assert csr.eye(2).dtype == tf.float32


def test_stack(run, dtype, rng, soft_placement):
    for shape in (4, 5), (2, 4, 5), (0, 3):
        members = [random_sparse(rng, shape, dtype) for _ in range(3)]
        m = run(lambda *ms: csr.stack(ms), *(to_matrix(member, dtype) for member in members))
        assert_matrix(m, [x.dense() for x in members], np.stack(list(map(stored, members))), dtype)


def test_block_diag(run, dtype, rng, soft_placement):
    for batch in (), (2,):
        blocks = [random_sparse(rng, (*batch, *dims), dtype) for dims in [(2, 3), (0, 1), (4, 2)]]
        m = run(lambda *ms: csr.block_diag(ms), *(to_matrix(block, dtype) for block in blocks))
        expected = np.zeros((*batch, 6, 6), storage_dtype(dtype))
        expected[..., :2, :3], expected[..., 2:, 4:] = blocks[0].dense(), blocks[2].dense()
        assert_matrix(m, expected, expected != 0, dtype)


def test_members_may_be_any_sparse_type():
    members = [csr.eye(2), 2 * sp.eye_array(2), tf.SparseTensor([[1, 1]], [3.0], [2, 2])]
    assert csr.stack(members).diagonal().numpy().tolist() == [[1, 1], [2, 2], [0, 3]]
    assert csr.block_diag(members).diagonal().numpy().tolist() == [1, 1, 2, 2, 0, 3]
