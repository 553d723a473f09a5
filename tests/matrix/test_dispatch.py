"""TensorFlow's own functions give for a matrix what they give for the same dense tensor."""

import pickle

import numpy as np
import pytest
import tensorflow as tf
from matrices import assert_close, ones, random_sparse, to_matrix

from tf_csr_ops import CSRMatrix
from tf_csr_ops.python.matrix.dispatch.elementwise import _OF_MATH, _OF_NN


def dense(x):
    return x.to_dense() if isinstance(x, CSRMatrix) else x


def vector(m):
    return tf.cast(tf.range(4), m.dtype)


# Each takes a batch of shape [2, 3, 4], and says whether its result must stay sparse.
CALLS = {
    "matmul": (lambda m: tf.matmul(m, m, adjoint_b=True), True),
    "matvec": (lambda m: tf.linalg.matvec(m, vector(m)), False),
    "matvec_adjoint": (lambda m: tf.linalg.matvec(m, vector(m)[:3], adjoint_a=True), False),
    "transpose": (tf.transpose, True),
    "perm": (lambda m: tf.transpose(m, [1, 0, 2], conjugate=True, name="named"), True),
    "last_two": (lambda m: tf.transpose(m, tf.constant([0, 2, 1])), True),
    "matrix_transpose": (lambda m: tf.linalg.matrix_transpose(m, conjugate=True), True),
    "adjoint": (tf.linalg.adjoint, True),
    "gather_members": (lambda m: tf.gather(m, [1, 1, 0]), True),
    "gather_member": (lambda m: tf.gather(m, 1), True),
    "gather_rows": (lambda m: tf.gather(m, [[2, 0], [1, 1]], axis=1), True),
    "gather_columns": (lambda m: tf.gather(params=m, indices=tf.range(3)[::-1], axis=-1), True),
    "concat": (lambda m: tf.concat([m, 2 * m], axis=-1), True),
    "concat_tuple": (lambda m: tf.concat((m, m), tf.constant(1)), True),
    "stack": (lambda m: tf.stack([m, 2 * m]), True),
    "stack_last": (lambda m: tf.stack([m, 2 * m], -1), True),
    "trace": (tf.linalg.trace, False),
    "sum": (tf.reduce_sum, False),
    "sum_axes": (lambda m: tf.reduce_sum(m, tf.constant([0, -1]), keepdims=True), False),
    "mean": (lambda m: tf.reduce_mean(m, axis=1), False),
    "pow": (lambda m: tf.pow(m, 2) + tf.divide(m, 2), True),
    "conj": (lambda m: tf.math.conj(x=m), True),
    "parts": (lambda m: tf.math.real(m) - tf.math.imag(m), True),
}


@pytest.mark.parametrize("dtype", [tf.float64, tf.complex128], ids=lambda dtype: dtype.name)
def test_functions_and_their_gradients(run, dtype, rng):
    batch = random_sparse(rng, (2, 3, 4), dtype)
    m = to_matrix(batch)

    def with_gradients(m):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(m.values if isinstance(m, CSRMatrix) else m)
            results = {name: call(m) for name, (call, _) in CALLS.items()}
            outputs = {name: dense(result) for name, result in results.items()}
        return results, {name: tape.gradient(y, m, y) for name, y in outputs.items()}

    results, gradients = run(with_gradients, m)
    with tf.device("CPU"):
        expected, by_dense = with_gradients(tf.constant(batch.dense()))
    for name, (_, stays_sparse) in CALLS.items():
        assert isinstance(results[name], CSRMatrix) == stays_sparse, name
        assert_close(dense(results[name]), expected[name])
        by_entry = tf.convert_to_tensor(by_dense[name]).numpy()[tuple(m.indices.numpy().T)]
        assert_close(gradients[name].values, by_entry)


def test_the_functions_that_keep_zero(run, rng):
    batch = random_sparse(rng, (2, 3, 4), tf.float32)
    functions = [getattr(tf.math, name) for name in _OF_MATH] + [getattr(tf.nn, n) for n in _OF_NN]
    functions += [lambda x: tf.nn.leaky_relu(x, 0.5), lambda x: tf.nn.gelu(x, approximate=True)]
    results = run(lambda m: [f(m) for f in functions], to_matrix(batch))
    for result, function in zip(results, functions, strict=True):
        assert result.nnz == batch.tall.nnz
        assert_close(result.to_dense(), function(tf.constant(batch.dense())), tf.float32)
    assert_close(tf.reduce_max(to_matrix(batch), 1), batch.dense().max(1), tf.float32)
    assert_close(tf.reduce_min(to_matrix(batch)), batch.dense().min(), tf.float32)


SPARSE_CALLS = [
    lambda m, x: tf.sparse.sparse_dense_matmul(m, x),
    lambda m, x: tf.sparse.sparse_dense_matmul(m, x, adjoint_a=True, adjoint_b=True, name="named"),
    lambda m, x: tf.sparse.sparse_dense_matmul(x, m),
    lambda m, x: tf.sparse.to_dense(tf.sparse.softmax(m)),
    lambda m, x: tf.sparse.to_dense(sp_input=m, default_value=7),
    lambda m, x: tf.sparse.reduce_sum(m),
    lambda m, x: tf.sparse.reduce_sum(m, [0], keepdims=True),
    lambda m, x: tf.sparse.to_dense(tf.sparse.reduce_sum(m, 1, output_is_sparse=True)),
]


def test_tf_sparse_gives_what_it_gives_for_a_sparse_tensor(run, rng, soft_placement):
    m, x = to_matrix(random_sparse(rng, (5, 5))), tf.constant(rng.normal(size=(5, 5)))
    results = run(lambda m, x: [call(m, x) for call in SPARSE_CALLS], m, x)
    for result, call in zip(results, SPARSE_CALLS, strict=True):
        assert_close(result, call(m.to_sparse_tensor(), x))


def test_calls_without_a_matrix_are_as_before(soft_placement):
    st, ragged = tf.sparse.from_dense([[1.0, -2.0]]), tf.ragged.constant([[1.0], [-2.0, 3.0]])
    assert isinstance(tf.abs(st), tf.SparseTensor) and tf.abs(ragged).to_list() == [[1], [2, 3]]
    assert tf.concat([ragged, ragged], 0).nrows() == 4 and tf.gather(ragged, 1).shape == [2]
    assert tf.concat([[1], np.int32([2])], 0).numpy().tolist() == [1, 2]
    with pytest.raises(TypeError, match="must be a SparseTensor"):
        tf.sparse.to_dense(tf.ones([2]))
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match=r"ConcatV2|values"):
        tf.concat([], 0)
    assert pickle.loads(pickle.dumps(tf.sparse.to_dense)) is tf.sparse.to_dense


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (tf.exp, TypeError, "map_values"),
        (lambda m: tf.transpose(m, [0, 0]), ValueError, r"perm \[0, 0\].*\(2, 3\)"),
        (lambda m: tf.gather(m, [2]), IndexError, "index 2 is outside"),
        (lambda m: tf.gather(m, [0, -1]), IndexError, "no negative index, but got -1"),
        (
            lambda m: tf.function(lambda m, i: tf.gather(m, i))(m, tf.constant([-1])),
            tf.errors.InvalidArgumentError,
            "no negative",
        ),
        (lambda m: tf.gather(m, [True, False]), TypeError, "must be integers"),
        (lambda m: tf.gather(m, [0], axis=2), ValueError, "axis 2"),
        (lambda m: tf.gather(m, [[0], [1]], batch_dims=1), ValueError, "batch_dims"),
        (lambda m: tf.concat([m, m.T], 0), ValueError, r"\(3, 2\)"),
        (lambda m: tf.linalg.matvec(m, tf.ones(2)), ValueError, "3 and 2 differ"),
        (lambda m: tf.sparse.sparse_dense_matmul(m, m.T), TypeError, "needs a dense operand"),
    ],
)
def test_bad_calls(call, error, message):
    with pytest.raises(error, match=message):
        call(ones(2, 3))
