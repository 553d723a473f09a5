"""What each `dtype` argument takes, and the sizes that `eye` takes beside it."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from matrices import Runner, assert_matrix

import tf_csr_ops as csr
from tf_csr_ops import CSRMatrix

# Each makes a matrix of the given dtype from a NumPy array of shape [1, 1].
CONVERSIONS = {
    "astype": lambda x, dtype: CSRMatrix.from_dense(x).astype(dtype),
    "cast": lambda x, dtype: tf.cast(CSRMatrix.from_dense(x), dtype),
    "from_dense": CSRMatrix.from_dense,
    "from_scipy": lambda x, dtype: CSRMatrix.from_scipy(sp.csr_array(x), dtype),
    "from_coo": lambda x, dtype: CSRMatrix.from_coo([[0, 0]], x[0].tolist(), [1, 1], dtype),
    "from_csr": lambda x, dtype: CSRMatrix.from_csr([0, 1], [0], tf.constant(x[0]), [1, 1], dtype),
    "from_sparse_tensor": lambda x, dtype: CSRMatrix.from_sparse_tensor(
        tf.SparseTensor([[0, 0]], x[0], [1, 1]), dtype
    ),
}
TENTH = np.array([[0.1]])


@pytest.mark.parametrize("shape", [(3, 2), (2, 5), (0, 2), (2, 0)])
def test_a_rectangular_eye(run, shape):
    expected = np.eye(*shape)
    assert_matrix(run(csr.eye, *map(tf.constant, shape)), expected, expected != 0, tf.float32)
    assert_matrix(run(lambda: csr.eye(*shape, tf.float64)), expected, expected != 0)


def test_eye_takes_a_dtype_or_a_size_second():
    for dtype in tf.float64, "float64", np.float64, np.dtype(float):
        for m in csr.eye(3, dtype), csr.eye(n=3, dtype=dtype):
            assert (m.shape, m.dtype) == ((3, 3), tf.float64)
    assert csr.eye(3, np.int32(2)).shape == (3, 2)
    with pytest.raises(TypeError, match="two dtypes"):
        csr.eye(3, tf.float64, tf.float32)
    for size in 2.0, True, np.float64(2):
        with pytest.raises(TypeError, match="dimensions must be integers"):
            csr.eye(3, size)


@pytest.mark.parametrize("number", [1, 2, 2.0, True, np.int64(2), np.float32(1), np.array(2.0)])
def test_a_number_is_no_dtype(number):
    calls = [
        lambda _, dtype: csr.eye(2, 2, dtype),
        lambda _, dtype: CSRMatrix.Spec([2, 2], dtype),
        lambda _, dtype: CSRMatrix.from_variant(csr.eye(2).to_variant(), dtype),
    ]
    for call in *CONVERSIONS.values(), *calls:
        with pytest.raises(TypeError, match="not the number"):
            call(np.ones([1, 1], np.float32), number)


@pytest.mark.parametrize("name", CONVERSIONS)
@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_pythons_float_and_complex(mode, name):
    def convert(x, dtype):
        return Runner(mode)(lambda: CONVERSIONS[name](x, dtype))

    for dtype in float, "float":
        with pytest.warns(UserWarning, match="float32 here") as caught:
            assert convert(TENTH, dtype).dtype == tf.float32
        assert [each.filename for each in caught if each.category is UserWarning] == [__file__]
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        assert convert(TENTH.astype(np.float32), float).dtype == tf.float32
        assert convert(TENTH, tf.float32).dtype == tf.float32
        widened = convert(TENTH, complex)
    assert widened.dtype == tf.complex128 and widened.values.numpy().tolist() == [0.1]


def test_integers_warn_only_if_float_rounds_them():
    with pytest.warns(UserWarning, match="float32 here"):
        CSRMatrix.from_dense(np.array([[2**24 + 1]]), float)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        for exact in np.array([[1]]), np.array([[True]]), [[1]], [[True]], tf.constant([[1]]):
            assert CSRMatrix.from_dense(exact, float).values.numpy().tolist() == [1]
        assert csr.eye(2, float).dtype == tf.float32
