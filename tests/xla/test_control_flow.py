"""Matrices that pass through compiled functions, conditions and loops."""

import numpy as np
import pytest
import tensorflow as tf
from matrices import assert_close, hlo_of

import tf_csr_ops as csr
from tf_csr_ops import CSRMatrix

DENSE = np.array([[0.5, 0, 0.25], [0, 0, -1], [0.75, 0.5, 0]])
MARK = 0.8125  # A value that is easy to find in the text of a compiled program.


def matrix():
    return CSRMatrix.from_dense(DENSE)


def transposed(m):
    return m.T if isinstance(m, CSRMatrix) else tf.transpose(m)


def rebuilt(m):
    return CSRMatrix.from_coo(m.indices, m.values, m.shape) if isinstance(m, CSRMatrix) else m


def condition(m, x):
    chosen = tf.cond(x[0, 0] > 0, lambda: transposed(m) * 2, lambda: m * m.dtype.as_numpy_dtype(3))
    return tf.cond(x[0, 0] < 9, lambda: transposed(chosen) @ x, lambda: chosen @ x)


def choice_of_product(m, x):
    twice = 2 * transposed(m)
    return tf.cond(x[0, 0] > 0, lambda: m @ x, lambda: twice @ x)


def loop_over_dense(m, x):
    return tf.while_loop(
        lambda _: True,
        lambda y: [tf.ensure_shape(tf.tanh(m @ y), x.shape)],
        [x],
        maximum_iterations=3,
    )[0]


def loop_over_matrix(m, x):
    def step(m, y):
        return [transposed(rebuilt(m)) * tf.reduce_mean(y), m @ y]

    m, y = tf.while_loop(lambda *_: True, step, [m, x], maximum_iterations=3)
    return m @ y


def inner_function(m, x):
    return tf.function(lambda m: transposed(m) * 2)(m) @ x


def inner_functions(m, x):
    return tf.function(lambda m: m @ x)(tf.function(lambda m: m * 2)(m))


def chain(m, x):
    return transposed(transposed(m)) @ tf.ones([tf.shape(transposed(m))[1], 3], x.dtype) @ x


PROGRAMS = [condition, choice_of_product, loop_over_dense, loop_over_matrix]
PROGRAMS += [inner_function, inner_functions, chain]


def with_gradients(program):
    def run(m, x):
        with tf.GradientTape() as tape:
            tape.watch([m, x])
            result = program(m, x)
        return result, *tape.gradient(result, [m, x])

    return run


@pytest.mark.parametrize(
    ("program", "tape"),
    [(program, "inside") for program in PROGRAMS]
    + [(program, "outside") for program in (choice_of_product, inner_function, chain)],
)
def test_results_and_gradients(program, tape, rng):
    if tape == "inside":
        compiled = tf.function(with_gradients(program), jit_compile=True)
    else:
        compiled = with_gradients(tf.function(program, jit_compile=True))
    for sign in 1, -1:
        x = tf.constant(sign * rng.uniform(0.5, 1, (3, 3)))
        result, by_m, by_x = compiled(matrix(), x)
        expected, by_dense, expected_by_x = with_gradients(program)(tf.constant(DENSE), x)
        assert_close(result, expected)
        assert_close(by_m.to_dense(), by_dense * (DENSE != 0))
        assert_close(by_x, expected_by_x)


# Each makes a matrix whose shape the gradient needs, and gives a dense 3 x 3 result.
MAKERS = {
    "transpose": lambda m, x: m.T @ x,
    "block_diag": lambda m, x: (csr.block_diag([m, m]) @ tf.concat([x, x], 0))[:3],
    "batched_mask": lambda m, x: csr.matmul(tf.stack([x, m @ x]), x, mask=m).sum(0),
    "diagonal": lambda m, x: m.diagonal() * x,
    "sparse_tensor": lambda m, x: csr.matmul(m.to_sparse_tensor(), x),
}


def in_a_loop(f):
    def step(m, y):
        return [m, tf.ensure_shape(tf.tanh(f(m * y, y)), y.shape)]

    return lambda m, x: tf.while_loop(lambda *_: True, step, [m, x], maximum_iterations=2)[1]


def in_a_condition(f):
    return lambda m, x: tf.cond(x[0, 0] > 0, lambda: f(m, x), lambda: m @ x)


@pytest.mark.parametrize("place", [in_a_loop, in_a_condition, tf.function])
@pytest.mark.parametrize("name", MAKERS)
def test_gradients_of_matrices_that_are_made_inside(name, place, soft_placement):
    """test_functions.py and the other folders hold the uncompiled results to dense algebra."""
    program = with_gradients(place(MAKERS[name]))
    compiled = tf.function(program, jit_compile=True)
    m, x = matrix().with_values([MARK, 1, 2, 3, 4]), tf.constant(DENSE + MARK * np.eye(3)[::-1])
    for sign in 1, -1:
        assert_all_close(compiled(m, sign * x), program(m, sign * x))
    # TensorFlow itself bakes in the arguments of an inner function that has a tf.concat, say.
    assert place is tf.function or not is_baked_in(compiled, m, x)


@pytest.mark.parametrize("shape", [[3, 3], [None, None]], ids=str)
@pytest.mark.parametrize("name", MAKERS)
def test_a_tape_outside(name, shape):
    signature = [CSRMatrix.Spec(shape, tf.float64), tf.TensorSpec([3, 3], tf.float64)]
    compiled = tf.function(MAKERS[name], signature, jit_compile=True)
    arguments = matrix(), tf.constant(DENSE + 1)
    assert_all_close(with_gradients(compiled)(*arguments), with_gradients(MAKERS[name])(*arguments))


def assert_all_close(results, expected):
    for pair in zip(*(tf.nest.flatten(each, True) for each in (results, expected)), strict=True):
        assert_close(*pair)


def is_baked_in(function, *arguments):
    """Whether MARK is a constant of the compiled program, which is then compiled for each value."""
    return str(MARK) in hlo_of(function, *arguments)


def test_a_value_that_is_baked_in_is_noticed():
    function = tf.function(lambda x: (x, tf.range(x, 5.0)), jit_compile=True)
    assert is_baked_in(function, tf.constant(MARK))


@pytest.mark.parametrize("program", PROGRAMS)
def test_new_values_are_not_compiled_again(program):
    m = matrix().with_values(np.full(5, MARK))
    function = tf.function(with_gradients(program), jit_compile=True)
    assert not is_baked_in(function, m, tf.constant(np.full((3, 3), MARK)))


@pytest.mark.parametrize("shape", [[None, None], None], ids=str)
@pytest.mark.parametrize("program", [loop_over_dense, chain])
def test_a_shape_that_only_the_call_gives(program, shape):
    signature = [CSRMatrix.Spec(shape, tf.float64), tf.TensorSpec([3, 3], tf.float64)]
    function = tf.function(
        lambda m, x: tf.ensure_shape(program(m, x), [3, 3]), signature, jit_compile=True
    )
    x = tf.constant(np.full((3, 3), MARK))
    assert_close(function(matrix(), x), program(tf.constant(DENSE), x))
    assert not is_baked_in(function, matrix().with_values(np.full(5, MARK)), x)


def test_matrices_of_other_sizes_go_in_and_out_of_one_function():
    spec = CSRMatrix.Spec([None, None], tf.float64)
    function = tf.function(lambda m: 2 * m.T, [spec], jit_compile=True)
    for dense in DENSE, DENSE[:2], np.eye(3), np.zeros((0, 4)):
        result = function(CSRMatrix.from_dense(dense))
        assert result.shape == dense.T.shape
        assert_close(result.to_dense(), 2 * dense.T)


def test_a_loop_that_changes_the_shape_is_noticed():
    widen = CSRMatrix.from_dense(np.array([[0.0, 1.0]]))

    @tf.function(jit_compile=True)
    def widened(m):
        (m,) = tf.while_loop(
            lambda _: True, lambda m: [csr.kron(m, widen)], [m], maximum_iterations=1
        )
        return m.sum(0)

    with pytest.raises(
        tf.errors.InvalidArgumentError, match=r"\[3,6\] was traced with shape \[3,3\]"
    ):
        widened(matrix())


def test_a_shape_that_a_loop_has_changed_is_noticed_by_the_function_that_it_calls():
    widen = CSRMatrix.from_dense(np.array([[0.0, 1.0]]))
    total = tf.function(lambda m: m.sum(0), jit_compile=True)

    @tf.function
    def widened(m):
        loop = tf.while_loop(
            lambda _: True, lambda m: [csr.kron(m, widen)], [m], maximum_iterations=1
        )
        return total(loop[0])

    with pytest.raises(tf.errors.InvalidArgumentError, match="was traced with shape"):
        widened(matrix())


@pytest.mark.parametrize("traced_by", ["call", "call_in_graph", "get_concrete_function"])
def test_the_shape_of_an_argument_is_checked_while_compiling(traced_by):
    """A check at each call would have a GPU wait."""
    function, x = tf.function(loop_over_dense, jit_compile=True), tf.constant(DENSE)
    if traced_by != "get_concrete_function":
        (function if traced_by == "call" else tf.function(lambda *xs: function(*xs)))(matrix(), x)
    hlo = hlo_of(function, matrix(), x)
    assert function.experimental_get_tracing_count() == 1
    assert 'target="TfCsrSpmm' in hlo and 'target="TfCsrCheckShape' not in hlo


def test_a_compiled_function_inside_another():
    """The inner one is traced on its own first, and that trace is then used again."""
    inner = tf.function(lambda m, x: m @ x, jit_compile=True)
    x = tf.constant(np.full((3, 3), MARK))
    assert_close(inner(matrix(), x), DENSE @ x)

    @tf.function(jit_compile=True)
    def outer(m, x):
        def step(m, y):
            return [m.T, tf.ensure_shape(inner(m, y), x.shape)]

        return tf.while_loop(lambda *_: True, step, [m, inner(m, x)], maximum_iterations=2)[1]

    assert_close(outer(matrix(), x), DENSE.T @ DENSE @ DENSE @ x)
    assert not is_baked_in(outer, matrix(), x)


def test_training_a_variable():
    pattern, values = matrix(), tf.Variable(np.ones(5))

    @tf.function(jit_compile=True)
    def step():
        with tf.GradientTape() as tape:
            error = pattern.with_values(values).T @ np.eye(3) - DENSE.T
            loss = tf.reduce_sum(error**2)
        values.assign_sub(0.25 * tape.gradient(loss, values))

    for _ in range(50):
        step()
    assert_close(values, pattern.values)
