"""What cannot be compiled says why, and nothing gives a wrong result instead."""

import numpy as np
import pytest
import tensorflow as tf
from matrices import Runner, ones

import tf_csr_ops as csr
from tf_csr_ops import CSRMatrix

Invalid = tf.errors.InvalidArgumentError
run, run_relaxed = Runner("compiled"), Runner("compiled_relaxed")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda m: m @ m, r"csr.matmul of two sparse matrices \(a @ b\).*mask=pattern"),
        (lambda m: csr.matmul(m, m, top_k=1), "top_k or threshold.*mask=pattern"),
        (lambda m: csr.matmul(m, m, mask=m, threshold=0), "top_k or threshold.*with_values"),
        (lambda m: m.prune(), "CSRMatrix.prune.*outside the compiled function"),
        (lambda m: m[[1, 0]], r"m\[rows\].*tf.gather\(m @ x, rows\)"),
        (lambda m: m[:, 1:], r"m\[:, cols\]"),
        (lambda m: m * m.T, r"a \* b.*with_values"),
        (lambda m: m.filter(m.values > 0), "CSRMatrix.filter.*with_values"),
        (lambda m: m.top_k(1), "CSRMatrix.top_k.*with_values"),
        (csr.triu, "csr.triu.*with_values"),
        (lambda m: csr.sample_neighbors(m, [0], 1, seed=0), "csr.sample_neighbors.*pad"),
        (lambda m: m - m, r"a - b.*a @ x \+ b @ x"),
        (lambda m: CSRMatrix.from_dense(m.to_dense()), "CSRMatrix.from_dense.*with_values"),
        (lambda m: csr.kron(*[csr.stack([m, m])] * 2), "csr.kron of two batches.*single matrix"),
    ],
)
def test_a_size_that_depends_on_the_data_names_the_function_and_what_to_use(function, message):
    traced_before = tf.function(function)
    traced_before(ones(2, 2))
    for each in function, traced_before:
        with pytest.raises(Invalid, match=f"XLA cannot compile .*{message}") as caught:
            run(each, ones(2, 2))
        assert "TfCsrCheckShape" not in caught.value.message


def test_the_variant_stays_outside():
    with pytest.raises(Invalid, match=r"unsupported operations.*TfCsr\w+Variant"):
        run(lambda m: CSRMatrix.from_variant(m.to_variant(), m.dtype).values, ones(2, 2))


@pytest.mark.parametrize(
    "make",
    [
        lambda cols: CSRMatrix.from_coo(tf.stack([0 * cols, cols], 1), [1.0, 2.0], [1, 2]),
        lambda cols: CSRMatrix.from_csr([0, 2], cols, [1.0, 2.0], [1, 2]),
        lambda cols: CSRMatrix.from_sparse_tensor(
            tf.SparseTensor(tf.stack([0 * cols, cols], 1), [1.0, 2.0], [1, 2])
        ),
    ],
    ids=["coo", "csr", "sparse_tensor"],
)
def test_repeated_positions_are_refused(make):
    function = tf.function(lambda cols: make(cols).to_dense(), jit_compile=True)
    with pytest.raises(Invalid, match="2 entries lie at only 1 distinct positions"):
        function(tf.constant([1, 1], tf.int64))
    assert function(tf.constant([1, 0], tf.int64)).numpy().tolist() == [[2, 1]]


def padded(x):
    """A value for each positive element. On a GPU, XLA itself fails on `x[x > 0]`."""
    return tf.cast(tf.where(x > 0)[:, 0], x.dtype)


@pytest.mark.parametrize(
    "function",
    [
        lambda m, x: CSRMatrix.from_coo(tf.where(x > 0), padded(x), x.shape).sum(),
        lambda m, x: m @ tf.boolean_mask(x, x[0] > 0, axis=1),
        lambda m, x: m.with_values(padded(x)).values,
        lambda m, x: csr.eye(3).with_values(padded(x)).sum(),
        lambda m, x: tf.cond(x[0, 1] > 0, lambda: m, lambda: csr.eye(2)).sum(),
    ],
)
def test_a_tensor_that_xla_pads_is_refused(function):
    with pytest.raises(Invalid, match="a tensor whose size depends on the data"):
        run(function, ones(2, 2), tf.constant([[1.0, -1], [1, 1]]))


def test_a_slice_is_right_or_refused():
    m = CSRMatrix.from_dense([[1, 2], [4, 0], [0, 8]])
    assert run(lambda m: m[1:].sum(), m) == 12
    with pytest.raises(Invalid, match=r"size depends on the data|Dynamic inferencing"):
        run(lambda m: m.T[1:].sum(), m)


def test_the_shape_needs_none_of_our_ops():
    function = tf.function(lambda m: tf.shape(m))
    graph = function.get_concrete_function(ones(2, 3)).graph
    assert not [op.type for op in graph.get_operations() if op.type.startswith("TfCsr")]
    assert run(lambda m: tf.shape(csr.stack([m, m])), ones(2, 3)).numpy().tolist() == [2, 2, 3]


@pytest.mark.parametrize("index", [-5, 3])
def test_an_index_outside_the_matrix(index):
    with pytest.raises(Invalid, match="out of bounds"):
        run_relaxed(lambda m: m[index].values, ones(3, 2, 2))


def test_an_index_that_varies_in_a_loop_is_refused():
    def total(m):
        def add_member(i, so_far):
            return i + 1, so_far + tf.reduce_sum(m[i].values)

        return tf.while_loop(lambda i, _: i < 3, add_member, (0, 0.0))[1]

    with pytest.raises(Invalid, match=r"XLA cannot compile the indexing|XLA must know"):
        run(total, ones(3, 2, 2))


@pytest.mark.parametrize(("nodes", "shape"), [(1, (3, 3)), (3, (1, 3)), (3, (3, 1))], ids=str)
def test_features_that_would_broadcast_over_a_graph(nodes, shape):
    layer = csr.layers.GraphConv(2)
    layer.build([(None, 2), (None, None)])
    with pytest.raises(Invalid, match=r"reshape|inner dimensions"):
        run_relaxed(lambda x, m: layer([x, m]), tf.ones([nodes, 2]), ones(*shape))


def test_a_shape_that_is_computed_as_the_function_runs():
    def widen(m):
        return [csr.kron(m, CSRMatrix.from_csr([0, 1], [1], [1.0], [1, 2]))]

    def widened(m):
        return tf.while_loop(lambda m: m.sum() > 9, widen, [m])[0].to_dense()

    with pytest.raises(Invalid, match="needs a static shape with no unknown dimension"):
        run_relaxed(widened, ones(2, 2))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda m, x: m @ x, "inner dimensions 3 and 4 differ"),
        (lambda m, x: m.with_values(x[0]), "has 5 values, but indices for 6"),
        (lambda m, x: csr.diags(x[0, :2], shape=[4, 4]).values, "need 4 values, but have 2"),
        (lambda m, x: m[x[0] > 0, 0], "reshape"),
        (lambda m, x: (m * x).values, "does not broadcast"),
        (lambda m, x: csr.stack([m, csr.eye(2, 4)]).sum(), r"member 1 has shape \[2,4\]"),
    ],
)
def test_shapes_that_were_unknown_while_tracing_are_still_checked(function, message):
    with pytest.raises(Invalid, match=message):
        run_relaxed(function, ones(2, 3), tf.ones([4, 5]))


def test_a_result_past_the_limits_is_refused():
    wide = CSRMatrix.from_csr([0], [], [], [0, 2**30])
    with pytest.raises(tf.errors.ResourceExhaustedError, match="cannot allocate a tensor"):
        run(lambda m, x: csr.matmul(m, x, transpose_a=True), wide, tf.zeros([0, 2**30]))


@pytest.mark.parametrize("sparse", [False, True])
def test_bad_segments_are_refused(sparse):
    layer, x = csr.layers.SegmentDense(2, segments=2, use_bias=False), np.ones((3, 2), np.float32)
    x = CSRMatrix.from_dense(x) if sparse else tf.constant(x)
    expected = layer([x, tf.constant([0, 1, 3])])
    function = tf.function(lambda ptr: layer([x, ptr]), jit_compile=True)
    with pytest.raises(Invalid, match="ptr must ascend"):
        function(tf.constant([0, 4, 3]))
    np.testing.assert_allclose(function(tf.constant([0, 1, 3])), expected, rtol=1e-6)
