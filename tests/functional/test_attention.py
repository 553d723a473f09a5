"""`attention` and `additive_attention`, with their first gradients."""

import dense_attention
import numpy as np
import pytest
import tensorflow as tf
from matrices import DTYPES, Runner, assert_close, random_sparse, stored, to_matrix
from oracle import Batch, random_batch

import tf_csr_ops as csr

Invalid = tf.errors.InvalidArgumentError
FUNCTIONS = {"dot": csr.attention, "additive": csr.additive_attention}
EAGER = Runner("eager")


@pytest.fixture(params=DTYPES[:4], ids=lambda dtype: dtype.name)
def dtype(request):
    return request.param


@pytest.fixture(params=FUNCTIONS)
def score(request):
    return request.param


def operands(
    rng, score, mask, heads=2, depth=3, width=5, batches=((), (), ()), bias=None, dtype=tf.float64
):
    """The query, key and value, and the bias if `bias` is "shared" or "by_head"."""
    rows, cols = mask.shape[-2:]
    last = (heads, depth) if score == "dot" else (heads,)
    shapes = [
        (*batches[0], rows, *last),
        (*batches[1], cols, *last),
        (*batches[2], cols, heads, width),
    ]
    shapes += {None: [], "shared": [(mask.tall.nnz,)], "by_head": [(mask.tall.nnz, heads)]}[bias]
    return [tf.constant(rng.uniform(-1, 1, shape).astype(dtype.as_numpy_dtype)) for shape in shapes]


def with_gradients(function, xs, seed=0):
    """The result, and the gradients of a weighted sum of it."""
    with tf.GradientTape() as tape:
        tape.watch(xs)
        output = function(*xs)
    weights = tf.cast(tf.range(tf.size(output, tf.int64)) * (seed + 5) % 7 - 3, output.dtype) / 4
    return [output, *tape.gradient(output, xs, tf.reshape(weights, tf.shape(output)))]


def ours(score, mask, **options):
    return lambda q, k, v, bias=None: FUNCTIONS[score](q, k, v, mask, bias=bias, **options)


def check(run, score, mask, xs, **options):
    dtype = xs[0].dtype
    actual = run(
        lambda m, *xs: with_gradients(ours(score, m, **options), list(xs)), to_matrix(mask), *xs
    )
    options = options if score == "dot" else {"negative_slope": 0.2} | options

    def oracle(q, k, v, bias=None):
        return dense_attention.attention(q, k, v, stored(mask), bias, **options)

    with tf.device("CPU"):
        expected = with_gradients(oracle, [tf.cast(x, tf.float64) for x in xs])
    for one, other in zip(actual, expected, strict=True):
        assert one.dtype == dtype
        assert_close(one, other, dtype)


@pytest.mark.parametrize("bias", [None, "shared", "by_head"])
def test_dtypes_and_modes(run, rng, score, dtype, bias):
    mask = random_sparse(rng, (9, 13), max_row=8)
    check(run, score, mask, operands(rng, score, mask, bias=bias, dtype=dtype))


@pytest.mark.parametrize("mode", ["compiled", "compiled_relaxed"])
def test_under_xla(rng, score, mode):
    mask = random_sparse(rng, (2, 9, 13), max_row=8)
    xs = operands(rng, score, mask, batches=[(3, 1), (), (2,)], bias="shared", dtype=tf.float32)
    check(Runner(mode), score, mask, xs)


def test_layers_on_one_mask_share_its_transpose(rng):
    mask = random_sparse(rng, (9, 9), max_row=8)

    @tf.function(jit_compile=True)
    def step(m, *xs):
        layer = ours("additive", m)
        return with_gradients(lambda q, k, v: layer(q, k, layer(q, k, v)), list(xs))

    arguments = to_matrix(mask), *operands(rng, "additive", mask)
    hlo = step.experimental_get_compiler_ir(*arguments)("optimized_hlo")
    assert hlo.count('custom_call_target="TfCsrAttentionGradients') == 2
    assert hlo.count('custom_call_target="TfCsrTranspose') == 1


@pytest.mark.parametrize("heads", [1, 3, 8])
@pytest.mark.parametrize(
    ("depth", "width"),
    [(1, 1), (5, 5), (32, 32), (200, 200), (16, 17), (128, 128), (2, 132), (133, 4)],
)
def test_heads_and_widths(rng, score, heads, depth, width):
    mask = random_batch(rng, (12, 90), [0, 1, 2, 3, 4, 5, 31, 33, 40, 70, 200, 0])
    for dtype in tf.float16, tf.float32, tf.float64:
        check(EAGER, score, mask, operands(rng, score, mask, heads, depth, width, dtype=dtype))


@pytest.mark.parametrize(
    ("mask_batch", "batches"),
    [
        ((), [(3,), (3,), (3,)]),
        ((3,), [(), (), ()]),
        ((2, 1), [(3,), (1, 1), (2, 3)]),
        ((3,), [(2, 1), (), (3,)]),
        ((0,), [(), (1,), ()]),
        ((), [(0,), (), ()]),
    ],
    ids=str,
)
def test_batches_broadcast(run, rng, score, mask_batch, batches):
    mask = random_sparse(rng, (*mask_batch, 5, 6))
    check(run, score, mask, operands(rng, score, mask, batches=batches, bias="by_head"))


@pytest.mark.parametrize(
    "sizes",
    [(0, 4, 2, 3, 5), (4, 0, 2, 3, 5), (4, 4, 0, 3, 5), (4, 4, 2, 0, 5), (4, 4, 2, 3, 0)],
    ids=str,
)
def test_axes_of_size_zero(rng, score, sizes):
    mask = random_sparse(rng, sizes[:2])
    check(EAGER, score, mask, operands(rng, score, mask, *sizes[2:]))


@pytest.mark.parametrize("transposed", [False, True], ids=["rows", "columns"])
def test_hubs_are_cut_into_pieces(rng, score, transposed):
    sizes = [3, 30_000, 0, 1023, 1024, 1025, 2047, 2048, 2049, 9000, 9000, 1]
    columns = np.concatenate([np.sort(rng.permutation(30_000)[:size]) for size in sizes])
    mask = Batch.from_csr(
        (len(sizes), 30_000), np.cumsum([0, *sizes]), columns, np.ones(len(columns))
    )
    mask = Batch.of(mask.tall.T) if transposed else mask
    xs = operands(rng, score, mask, batches=[(2,), (), ()], bias="by_head")
    check(EAGER, score, mask, [4 * x for x in xs[:1]] + xs[1:])


def test_second_gradients_of_an_empty_batch(rng):
    mask = random_sparse(rng, (0, 5, 6))
    xs = operands(rng, "dot", mask, batches=[(3, 0), (), ()], bias="shared")
    function = ours("dot", to_matrix(mask))
    _, *second = with_gradients(lambda *xs: with_gradients(function, list(xs))[-1], xs)
    assert [x.shape for x in second] == [x.shape for x in xs]


def test_options(run, rng):
    mask = random_sparse(rng, (6, 6))
    check(run, "dot", mask, operands(rng, "dot", mask), scale=-0.3)
    for slope in 0, 1.5:
        check(run, "additive", mask, operands(rng, "additive", mask), negative_slope=slope)


def test_a_scale_that_is_learned(run, rng):
    mask = random_sparse(rng, (6, 6))
    xs, scale = operands(rng, "dot", mask), [tf.constant(0.7, tf.float64)]
    actual = run(
        lambda s: with_gradients(lambda s: csr.attention(*xs, to_matrix(mask), scale=s), [s]),
        *scale,
    )
    expected = with_gradients(
        lambda s: dense_attention.attention(*xs, stored(mask), scale=s), scale
    )
    for one, other in zip(actual, expected, strict=True):
        assert_close(one, other)


def test_a_scale_that_is_a_tensor_does_not_round_16_bit_queries():
    query, key = tf.fill([1, 1, 1], np.float16(300)), tf.constant([[[0]], [[1]]], tf.float16)
    mask = csr.CSRMatrix.from_dense([[1, 1]])
    output = csr.attention(query, key, key, mask, scale=tf.constant(300.0))  # 300² overflows.
    assert output.dtype == tf.float16 and output.numpy().item() == 1


def test_a_seed_may_list_a_number_and_a_tensor(run, rng):
    mask = random_batch(rng, (20, 20), 10)
    xs, m = operands(rng, "dot", mask), to_matrix(mask)
    listed = run(lambda step: csr.attention(*xs, m, dropout=0.5, seed=[7, step]), tf.constant(3))
    assert_close(listed, csr.attention(*xs, m, dropout=0.5, seed=[7, 3]))


@pytest.mark.parametrize("offset", [-np.inf, float(np.finfo(np.float32).min), -1e9, 1e30])
def test_extreme_biases(rng, score, offset):
    """Row 0 has only such scores, and row 1 has one. Beside them, the query and key are lost."""
    mask = Batch.of(np.ones((2, 40)))
    q, k, v = operands(rng, score, mask, dtype=tf.float32)
    bias = tf.constant([offset] * 41 + [0] * 39, tf.float32)
    results = with_gradients(ours(score, to_matrix(mask)), [q, k, v, bias])
    assert all(np.isfinite(x).all() for x in results)
    check(EAGER, score, mask, [0 * q, 0 * k, v, bias])


def test_nan_stays_in_its_row_and_head(rng, score):
    mask = Batch.of(np.ones((3, 40)))
    bias = np.zeros((120, 2))
    bias[75, 1] = np.nan
    output = ours(score, to_matrix(mask))(*operands(rng, score, mask), bias)
    assert np.isnan(output).all(-1).tolist() == [[False, False], [False, True], [False, False]]
    assert np.isfinite(output).sum() == 25


def test_dropout_is_a_function_of_the_seed(run, rng, score):
    """With an identity as the value, the result shows the shares themselves."""
    mask = random_batch(rng, (50, 60), 40, np.float64)
    q, k, _ = operands(rng, score, mask, batches=[(2,), (), ()])
    value, m = tf.constant(np.tile(np.eye(60)[:, None], (2, 1))), to_matrix(mask)

    def shares(seed, dropout=0.25):
        return run(
            lambda seed: ours(score, m, dropout=dropout, seed=seed)(q, k, value),
            tf.constant(seed, tf.int64),
        ).numpy()

    whole, dropped = shares(1, dropout=0), shares([1, 2])
    kept = dropped > 0
    assert_close(dropped, whole * kept / 0.75)
    assert abs(kept.sum() / (whole > 0).sum() - 0.75) < 0.02
    np.testing.assert_array_equal(shares([1, 2]), dropped)
    pairs = [(kept, shares([2, 1]) > 0), (kept, shares(1) > 0), kept, kept.transpose(2, 0, 1, 3)]
    for one, other in pairs:  # Seeds, members and heads are independent.
        assert abs((one & other).sum() / one.sum() - 0.75) < 0.04


def test_each_call_draws_a_seed_by_default(rng):
    mask = random_batch(rng, (20, 20), 10)
    function, xs = ours("dot", to_matrix(mask), dropout=0.5), operands(rng, "dot", mask)
    traced = tf.function(lambda: function(*xs))
    assert not np.array_equal(function(*xs), function(*xs))
    assert not np.array_equal(traced(), traced())


MISTAKES = {
    r"query must be \[..., rows, heads, depth\]": (ValueError, {"query": np.ones((3, 2))}),
    r"not of shape \(\)": (ValueError, {"query": 1.0}),
    "query and mask differ in their rows, 5 and 3": (ValueError, {"query": np.ones((5, 2, 6))}),
    "query and key differ in their depth, 6 and 7": (ValueError, {"key": np.ones((4, 2, 7))}),
    "query and value differ in their heads, 2 and 1": (ValueError, {"value": np.ones((4, 1, 5))}),
    "batch axes do not broadcast": (
        ValueError,
        {"key": np.ones((2, 4, 2, 6)), "value": np.ones((3, 4, 2, 5))},
    ),
    r"here \[3\] or \[3, 2\], not \(2, 3\)": (ValueError, {"bias": np.ones((2, 3))}),
    "with a bias the mask must be a CSRMatrix": (
        TypeError,
        {"mask": tf.sparse.eye(3, 4), "bias": np.ones(3)},
    ),
    "mask must be sparse": (TypeError, {"mask": np.eye(3, 4)}),
    "bias must be dense: give the values": (TypeError, {"bias": tf.sparse.eye(3, 4)}),
    r"float32 \(key\) and float64 \(value\)": (
        TypeError,
        {"key": tf.ones((4, 2, 6)), "value": tf.ones((4, 2, 5), tf.float64)},
    ),
    "needs a real dtype": (TypeError, {"value": np.ones((4, 2, 5), complex)}),
    "at least 0 and below 1, not 1": (ValueError, {"dropout": 1}),
    "dropout must be a real number": (TypeError, {"dropout": True}),
    "scale must be finite": (ValueError, {"scale": np.nan}),
    "scale must be a scalar": (ValueError, {"scale": tf.ones(6)}),
    "must be integers": (TypeError, {"dropout": 0.5, "seed": 1.5}),
    "one or two integers": (ValueError, {"dropout": 0.5, "seed": [1, 2, 3]}),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes(message):
    error, arguments = MISTAKES[message]
    sound = {"query": np.ones((3, 2, 6)), "key": np.ones((4, 2, 6)), "value": np.ones((4, 2, 5))}
    with pytest.raises(error, match=message):
        csr.attention(**sound | {"mask": csr.eye(3, 4)} | arguments)


def test_mistakes_that_show_only_when_a_graph_runs():
    function = tf.function(ours("dot", csr.eye(3, 4)), [tf.TensorSpec(None)] * 4)
    sound = [tf.ones((3, 2, 6)), tf.ones((4, 2, 6)), tf.ones((4, 2, 5)), tf.ones(3)]
    assert function(*sound).shape == (3, 2, 5)
    for index, bad, message in [
        (0, (5, 2, 6), r"query must have shape \[3,2,6\], not \[5,2,6\]"),
        (1, (4, 2, 7), r"key must have shape \[4,2,6\]"),
        (2, (3, 2, 5), r"value must have shape \[4,2,5\]"),
        (3, (3, 1), r"bias must have shape \[3\] or \[3,2\]"),
    ]:
        with pytest.raises(Invalid, match=message):
            function(*sound[:index], tf.ones(bad), *sound[index + 1 :])
    with pytest.raises(Invalid, match="batch_axes_of_query_key_value_and_mask"):
        function(tf.ones((2, 3, 2, 6)), tf.ones((5, 4, 2, 6)), *sound[2:])
