"""Converts a CSRMatrix to and from the oracle's Batch, and compares it with dense arrays."""

import numpy as np
import tensorflow as tf
from oracle import Batch, random_batch, small_integers

import tf_csr_ops as csr

DTYPES = [tf.float16, tf.bfloat16, tf.float32, tf.float64, tf.complex64, tf.complex128]
# These suit values of about 1, and sums of a few terms.
TOLERANCES = dict(zip(DTYPES, [1e-2, 8e-2, 1e-5, 1e-12, 1e-5, 1e-12], strict=True))


def storage_dtype(dtype):
    """The NumPy dtype in which a Batch holds values of this dtype. SciPy has no 16-bit floats."""
    return np.float32 if dtype.size == 2 else dtype.as_numpy_dtype


def representable(batch, dtype):
    """The batch, with its values rounded so that `dtype` holds them exactly."""
    rounded = batch.tall.data.astype(dtype.as_numpy_dtype)
    return batch.with_values(rounded.astype(storage_dtype(dtype)))


def random_sparse(rng, shape, dtype=tf.float64, max_row=4):
    """A random Batch, some of whose rows are empty."""
    sizes = rng.integers(-1, max_row + 1, size=np.prod(shape[:-1], dtype=int)).clip(0)
    return representable(random_batch(rng, shape, sizes, storage_dtype(dtype)), dtype)


def with_integers(rng, batch, dtype):
    return batch.with_values(small_integers(rng, batch.tall.nnz, storage_dtype(dtype)))


def integer_tensor(rng, shape, dtype):
    return tf.constant(small_integers(rng, shape, dtype.as_numpy_dtype))


def widened(x):
    """A Batch or a tensor as a dense array of a wide dtype, for the oracle to compute with."""
    dense = x.dense() if isinstance(x, Batch) else np.asarray(x.numpy() if tf.is_tensor(x) else x)
    return dense.astype(complex if np.iscomplexobj(dense) else float)


def to_matrix(batch, dtype=None):
    tall = batch.tall
    return csr.CSRMatrix.from_csr(tall.indptr, tall.indices, tall.data, batch.shape, dtype)


def from_matrix(m):
    """Converts to a Batch, and checks that the matrix is canonical and has the promised dtypes."""
    assert (m.row_pointers.dtype, m.col_indices.dtype) == (tf.int64, tf.uint32)
    assert m.dense_shape.dtype == tf.int32 and m.dense_shape.numpy().tolist() == m.shape
    values = m.values.numpy().astype(storage_dtype(m.dtype))
    cols = m.col_indices.numpy().astype(np.int64)
    batch = Batch.from_csr(tuple(m.shape), m.row_pointers.numpy(), cols, values)
    assert batch.tall.has_canonical_format and batch.tall.nnz == len(values)
    return batch


def stored(batch):
    """A dense array that is True at the stored entries."""
    return batch.with_values(np.ones(batch.tall.nnz)).dense() > 0


def assert_close(actual, expected, dtype=tf.float64):
    actual, expected = (
        np.asarray(actual.numpy() if tf.is_tensor(actual) else actual),
        np.asarray(expected),
    )
    assert actual.shape == expected.shape
    tolerance = TOLERANCES[dtype]
    np.testing.assert_allclose(actual.astype(np.complex128), expected, tolerance, tolerance)


def assert_matrix(m, dense, pattern, dtype=tf.float64):
    """`m` must store exactly `pattern`, with the values of `dense` there."""
    batch = from_matrix(m)
    assert m.dtype == dtype
    np.testing.assert_array_equal(stored(batch), pattern, strict=True)
    assert_close(batch.tall.data, np.asarray(dense)[pattern], dtype)


def apply_flags(dense, name, flags):
    if flags.get(f"adjoint_{name}"):
        return np.conj(dense).swapaxes(-1, -2)
    return dense.swapaxes(-1, -2) if flags.get(f"transpose_{name}") else dense


def dense_product(a, b, flags):
    wide = np.result_type(a, b, np.float64)
    return apply_flags(a.astype(wide), "a", flags) @ apply_flags(b.astype(wide), "b", flags)


def _relaxed_spec(x):
    unknown = [None] * x.shape.rank
    if isinstance(x, csr.CSRMatrix):
        return csr.CSRMatrix.Spec(unknown, x.dtype)
    return tf.TensorSpec(unknown, x.dtype)


class Runner:
    """Calls a function eagerly, in a graph, or in a graph that knows only its arguments' ranks.

    Those modes are "eager", "graph" and "relaxed". With XLA, the last two are "compiled" and
    "compiled_relaxed".
    """

    def __init__(self, mode):
        self.mode = mode

    def __call__(self, function, *arguments):
        if self.mode == "eager":
            return function(*arguments)
        signature = list(map(_relaxed_spec, arguments)) if "relaxed" in self.mode else None
        options = {"autograph": False, "jit_compile": True if "compiled" in self.mode else None}
        # Without the lambda, TensorFlow would take the function's default arguments for inputs.
        return tf.function(lambda *xs: function(*xs), signature, **options)(*arguments)


def hlo_of(function, *arguments):
    """The program that XLA is given for a compiled function, on the current device."""
    tf.random.set_seed(0)  # A random op finds the device, and under determinism it needs a seed.
    return function.experimental_get_compiler_ir(*arguments)("hlo")


def ones(*shape, dtype=None):
    return csr.CSRMatrix.from_dense(tf.ones(shape), dtype)
