"""Operators and conversions in which the other side is a number, an array or a tensor."""

import operator

import keras
import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from matrices import Runner, assert_close, ones

import tf_csr_ops as csr

DENSE = np.array([[1.0, 0.0, 2.0], [0.0, -3.0, 0.0]], np.float32)
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


@pytest.fixture(params=["eager", "graph"])
def run(request):
    return Runner(request.param)


@pytest.fixture
def m():
    return csr.CSRMatrix.from_dense(DENSE)


def test_comparisons_element_by_element_say_what_to_write(run, m):
    variables = tf.Variable(DENSE), keras.Variable(DENSE)

    def compare_with_everything(m):
        numbers = 0, 1.5, True, 1j, np.float32(1), np.True_, tf.constant(1.0), tf.constant(1)
        arrays = DENSE, DENSE.tolist(), tf.constant(DENSE), variables[0]
        for other in *numbers, *arrays, sp.csr_array(DENSE), m.to_sparse_tensor():
            for compare in COMPARISONS:
                for operands in (m, other), (other, m):
                    with pytest.raises(TypeError, match="to_dense"):
                        compare(*operands)
        for refused in lambda: m < m, lambda: m == variables[1], lambda: tf.constant(1.0) == m:
            with pytest.raises(TypeError, match=r"Compare m\.values"):
                refused()
        return m.with_values(tf.where(abs(m.values) > 1, m.values, 0)).prune()  # As advised.

    assert_close(run(compare_with_everything, m).to_dense(), DENSE * (abs(DENSE) > 1))


def test_matrices_and_other_objects_still_compare_as_a_whole(m, soft_placement):
    same, other = csr.CSRMatrix.from_dense(DENSE), 2 * m
    assert m == same and m != other and m != m.T
    assert tf.function(lambda a, b: a == b)(m, same)
    for unrelated in None, "auto", (), [m], object(), np.ndarray:
        assert (m == unrelated) is False and (m != unrelated) is True
    assert [None, other, same].index(m) == 2 and m not in [None, "auto", other]
    assert np.array_equal(m, same) and not np.array_equal(m, other)
    with pytest.raises(TypeError, match="to_dense"):
        np.array_equal(DENSE, m)
    with pytest.raises(TypeError, match="unhashable"):
        hash(m)


def test_a_matrix_is_not_scaled_by_its_comparison_with_another(run, m, soft_placement):
    def scale_by_comparisons(m):
        for other in m, m.T, m.astype(tf.float64):
            for compare in operator.eq, operator.ne:
                with pytest.raises(TypeError, match="one answer for the whole"):
                    m * compare(m, other)
        return m * True

    assert_close(run(scale_by_comparisons, m).to_dense(), DENSE)


def test_an_option_is_not_taken_for_a_flag(m):
    for name, call in [
        ("transpose_a", lambda: csr.matmul(m, m, m)),
        ("transpose_b", lambda: csr.matmul(m, m, False, 10)),
        ("transpose_a", lambda: csr.matvec(m, [1, 2], tf.float64)),
        ("keepdims", lambda: m.sum(0, np.float32)),
    ]:
        with pytest.raises(TypeError, match=f"{name} must be True or False"):
            call()
    for true in True, 1, np.True_, tf.constant(True):
        assert_close(csr.matmul(m, m, true, None).to_dense(), DENSE.T @ DENSE)


def test_a_single_bool_is_no_index(run, m):
    def index_by_bools(m):
        for flag in True, False, np.True_, np.array(True), tf.constant(True), m.sum() > 0:
            for key in flag, slice(flag, None), slice(flag), slice(None, None, flag):
                with pytest.raises(TypeError, match="not bools"):
                    m[key]
        for mask in [True, False], np.array([True, False]), m.sum(-1) > 0:
            assert isinstance(m[mask], csr.CSRMatrix)
        with pytest.raises(TypeError, match="axis must be an integer"):
            m.sum(True)
        with pytest.raises(TypeError, match="indices must be integers, not bool"):
            csr.CSRMatrix.from_coo([[True, False]], [1.0], [2, 2])
        return m[np.int8(1)]

    assert_close(run(index_by_bools, m).to_dense(), DENSE[1:])


def test_numpy_does_not_convert_a_matrix(run, m):
    def convert(m):
        for function in np.asarray, np.array, np.asanyarray, np.atleast_2d, np.linalg.norm:
            with pytest.raises(TypeError, match="to_dense"):
                function(m)
        for call in lambda: np.array([m, m]), lambda: np.array(m, float), lambda: np.dot(DENSE, m):
            with pytest.raises(TypeError, match="to_dense"):
                call()
        assert np.shape(m) == (2, 3)

    run(convert, m)


def test_an_array_of_objects_can_hold_matrices(m):
    transposed = m.T
    held = np.array([m, transposed], dtype=object)
    assert held.shape == (2,) and held[0] is m and held[1] is transposed


def test_arrays_tensors_and_variables_on_the_left(run, m):
    left, scale = np.float32([[1, 2], [3, 4], [5, 6]]), np.float32([[2], [3]])
    variables = tf.Variable(left), tf.Variable(scale)

    def multiply(m):
        dense = left, tf.constant(left), variables[0]
        sparse = sp.csr_array(left), sp.coo_array(left), sp.csc_matrix(left)
        products = [x @ m for x in dense] + [(x @ m).to_dense() for x in sparse]
        scaled = [(x * m).to_dense() for x in (scale, tf.constant(scale), variables[1])]
        return products, scaled, tf.constant(left[0]) @ m

    products, scaled, row = run(multiply, m)
    assert_close(products, [left @ DENSE] * 6, tf.float32)
    assert_close(scaled, [scale * DENSE] * 3, tf.float32)
    assert_close(row, left[0] @ DENSE, tf.float32)


def test_tensorflows_functions_mean_what_the_operators_do(run, m):
    def apply(m):
        sparse = tf.add(m, m), tf.subtract(m, 3 * m), tf.multiply(m, 2), tf.truediv(m, 2)
        gram = tf.matmul(m, m.to_dense(), transpose_a=True)
        return [each.to_dense() for each in sparse], gram

    results, gram = run(apply, m)
    assert_close(results, [2 * DENSE, -2 * DENSE, 2 * DENSE, DENSE / 2])
    assert_close(gram, DENSE.T @ DENSE)
    with pytest.raises(TypeError, match="output_type"):
        tf.matmul(m, m.T, output_type=tf.float64)


MISTAKES_ON_THE_LEFT = [
    (operator.matmul, (4, 5), tf.float32, ValueError, r"\(4, 5\) and \(2, 3\)"),
    (operator.matmul, (5,), tf.float32, ValueError, r"5\) and \(2, 3\)"),
    (operator.mul, (4, 5), tf.float32, ValueError, r"\(4, 5\) .* \(2, 3\)"),
    (operator.matmul, (2, 2), tf.float64, TypeError, "one dtype, not float32 and float64"),
    (operator.mul, (), tf.int64, TypeError, "one dtype, not float32 and int64"),
    (operator.mul, (2, 3), tf.bool, TypeError, "bool tensor, cast that"),
    (operator.add, (2, 3), tf.float32, TypeError, "the sum would be dense"),
    (operator.sub, (4, 5), tf.float32, TypeError, "the sum would be dense"),
    (operator.truediv, (), tf.float32, TypeError, "cannot divide by a CSRMatrix"),
]


@pytest.mark.parametrize("kind", [tf.constant, tf.Variable])
def test_a_tensor_on_the_left_reports_the_real_cause(run, kind):
    for apply, shape, dtype, error, message in MISTAKES_ON_THE_LEFT:
        x = kind(np.ones(shape, dtype.as_numpy_dtype))
        with pytest.raises(error, match=message):
            run(lambda m, x=x, apply=apply: apply(x, m), ones(2, 3))
