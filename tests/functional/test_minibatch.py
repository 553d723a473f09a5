"""`sample_neighbors` and `embedding_bag`."""

import math

import keras
import numpy as np
import pytest
import scipy.stats
import tensorflow as tf
from matrices import Runner, assert_close, from_matrix, ones, random_sparse, to_matrix
from oracle import random_batch

import tf_csr_ops as csr
from tf_csr_ops import CSRMatrix

Invalid = tf.errors.InvalidArgumentError


def assert_is_sample(graph, rows, fanout, block, columns):
    """`graph` is SciPy's, and has no stored zeros."""
    block, columns, rows = from_matrix(block).tall.tocoo(), columns.numpy(), rows % graph.shape[0]
    assert block.shape == (len(rows), len(columns))
    np.testing.assert_array_equal(columns[: len(rows)], rows)
    neighbors = columns[block.col]
    np.testing.assert_array_equal(columns[len(rows) :], np.setdiff1d(neighbors, rows))
    sizes = np.minimum(np.diff(graph.indptr)[rows], fanout)
    np.testing.assert_array_equal(np.bincount(block.row, minlength=len(rows)), sizes)
    assert len(set(zip(block.row, neighbors, strict=True))) == block.nnz
    if block.nnz:
        np.testing.assert_array_equal(block.data, graph[rows[block.row], neighbors])


def test_a_block_holds_entries_of_its_rows(run, dtype, rng):
    graph = random_sparse(rng, (30, 35), dtype, max_row=12)
    for count, fanout in (9, 3), (50, 1), (0, 2), (9, 0), (9, 2**40):
        rows = rng.integers(-30, 30, count)
        arguments = to_matrix(graph, dtype), tf.constant(rows), tf.constant(fanout, tf.int64)
        assert_is_sample(graph.tall, rows, fanout, *run(csr.sample_neighbors, *arguments))


@pytest.mark.parametrize(("width", "fanout"), [(20_000, 10), (20_000, 3000), (2**31 - 1, 4)])
def test_hubs_and_very_wide_graphs(rng, width, fanout):
    graph = random_batch(rng, (20_000, width), (30_000 / np.arange(1, 20_001) + 3).astype(int))
    rows = np.append(np.arange(20), rng.integers(20_000, size=15_000))
    m = to_matrix(graph)
    block, columns = csr.sample_neighbors(m, rows, fanout, seed=5)
    assert_is_sample(graph.tall, rows, fanout, block, columns)
    with tf.device("CPU"):
        assert csr.sample_neighbors(m, rows, fanout, seed=5)[0] == block


@pytest.mark.parametrize(("size", "fanout"), [(5, 2), (6, 5), (7, 3), (40, 1)])
def test_each_set_of_neighbours_is_equally_likely(size, fanout):
    draws = 20_000
    block, columns = csr.sample_neighbors(ones(1, size), np.zeros(draws, int), fanout, seed=1)
    drawn = np.sort(columns.numpy()[block.col_indices.numpy()].reshape(draws, fanout), 1)
    _, counts = np.unique(drawn, axis=0, return_counts=True)
    assert len(counts) == math.comb(size, fanout)
    assert scipy.stats.chisquare(counts).pvalue > 1e-3


def test_a_seed_decides_the_draws(run):
    def draw(m):
        seeds = 1, 1, [1, 2], 2, None, None
        return [csr.sample_neighbors(m, [0], 10, seed)[1] for seed in seeds]

    first, *others = (tuple(columns.numpy()) for columns in run(draw, ones(1, 99)))
    assert others[0] == first and len(set(others)) == len(others)


def test_the_gradient_reaches_the_drawn_entries(run):
    def gradient(m):
        with tf.GradientTape() as tape:
            tape.watch(m.values)
            block, columns = csr.sample_neighbors(m, [1, 1, 0], 3)
        drawn = tf.gather(columns, block.indices[:, 1])
        return tape.gradient(block.values, m), block.indices[:, 0], drawn

    by_m, rows, cols = run(gradient, ones(3, 9))
    expected = np.zeros((3, 9))
    np.add.at(expected, (np.array([1, 1, 0])[rows], cols), 1)
    np.testing.assert_array_equal(by_m.to_dense(), expected)


def test_two_hops_with_all_neighbours_give_the_whole_graphs_result(rng):
    m = to_matrix(random_sparse(rng, (40, 40), tf.float32))
    x, seeds = tf.constant(rng.normal(size=(40, 3)), tf.float32), [7, 31, 2]
    first, second = csr.layers.GraphSAGE(4, activation="tanh"), csr.layers.GraphSAGE(2, "max")
    inner, nodes = csr.sample_neighbors(m, seeds, 99)
    outer, nodes = csr.sample_neighbors(m, nodes, 99)
    sampled = second([first([tf.gather(x, nodes), outer]), inner])
    np.testing.assert_allclose(sampled, tf.gather(second([first([x, m]), m]), seeds), atol=5e-3)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (((3, 3), [3], 1), IndexError, r"index 3 is outside axis 0 of shape \(3, 3\)"),
        (((3, 3), [[0]], 1), ValueError, "must be a vector"),
        (((3, 3), [0.0], 1), TypeError, "must be integers"),
        (((3, 3), [0], -1), ValueError, "negative, but is -1"),
        (((3, 3), [0], 1, [1, 2, 3]), ValueError, "one or two integers"),
        (((2, 3, 3), [0], 1), ValueError, r"not shape \(2, 3, 3\)"),
        (((4, 3), [0], 1), ValueError, r"not shape \(4, 3\)"),
    ],
)
def test_bad_sampling(arguments, error, message):
    shape, *others = arguments
    with pytest.raises(error, match=message):
        csr.sample_neighbors(ones(*shape), *others)


@pytest.mark.parametrize("mode", ["eager", "graph", "relaxed", "compiled"])
def test_bags_are_the_product_with_a_sparse_gradient(mode, dtype, rng):
    ids = random_sparse(rng, (2, 5, 30), dtype)
    m, table = (
        to_matrix(ids, dtype),
        to_matrix(random_sparse(rng, (30, 3), dtype, 20), dtype).to_dense(),
    )
    reductions = ("sum", "mean") if dtype.is_complex else ("sum", "mean", "max", "min")

    def with_gradients(function, m, table):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch([m.values, table])
            results = [function(m, table, reduce=reduce) for reduce in reductions]
        return [(y, *tape.gradient(y, [m.values, table], y)) for y in results]

    results = Runner(mode)(lambda *xs: with_gradients(csr.embedding_bag, *xs), m, table)
    for actual, expected in zip(results, with_gradients(csr.matmul, m, table), strict=True):
        assert isinstance(actual[2], tf.IndexedSlices)
        used = ids.tall.indices if mode == "compiled" else np.unique(ids.tall.indices)
        np.testing.assert_array_equal(actual[2].indices, used)
        for one, other in zip(actual, expected, strict=True):
            assert_close(tf.convert_to_tensor(one), other.numpy().astype(complex), dtype)


@pytest.mark.parametrize("make", [tf.Variable, lambda x: keras.Variable(x)], ids=["tf", "keras"])
def test_a_variable_is_never_read_whole(make, soft_placement):
    table, optimizer = make(np.ones((10**5, 2), np.float32)), keras.optimizers.SGD(0.5)
    ids = CSRMatrix.from_coo([[0, 7], [1, 7], [1, 99_999]], [1.0, 2.0, 1.0], [3, 10**5])

    def gradient(ids):
        with tf.GradientTape() as tape:
            bags = csr.embedding_bag(ids, table)
        return tape.gradient(bags, table)

    graph = tf.function(gradient).get_concrete_function(ids).graph
    assert "ReadVariableOp" not in {op.type for op in graph.get_operations()}
    optimizer.apply_gradients([(gradient(ids), table)])
    assert table.numpy()[[6, 7, -1], 0].tolist() == [1, -0.5, 0.5]


def test_empty_bags_and_other_formats():
    table = np.arange(6.0).reshape(3, 2)
    for shape in (0, 3), (2, 3):
        empty = CSRMatrix.from_coo([], [], shape, tf.float64)
        for reduce in "sum", "max":
            assert_close(csr.embedding_bag(empty, table, reduce), np.zeros((shape[0], 2)))
    assert_close(csr.embedding_bag(tf.sparse.from_dense([[1, 0, 2]]), table), [[8, 11]])


def test_bad_bags():
    m = ones(2, 3)
    for arguments, error, message in [
        ((m, tf.ones([4, 2])), ValueError, "3 and 4 differ"),
        ((m, tf.ones([3])), ValueError, "rank 2"),
        ((m, tf.ones([3, 2], tf.float64)), TypeError, r"float32 \(m\) and float64 \(table\)"),
        ((m, m.T), TypeError, "must be dense"),
        ((m.to_dense(), tf.ones([3, 2])), TypeError, "must be sparse"),
        ((m, tf.ones([3, 2]), "sqrtn"), ValueError, "reduce must be one of"),
    ]:
        with pytest.raises(error, match=message):
            csr.embedding_bag(*arguments)
    for mode in "relaxed", "compiled_relaxed":
        with pytest.raises(Invalid, match=r"\[2,2\] needs a row for each column of shape \[2,3\]"):
            Runner(mode)(lambda m, x: csr.embedding_bag(m, x), m, tf.ones([2, 2]))


def test_a_graph_of_unknown_rank_is_sampled():
    sample = tf.function(lambda m: csr.sample_neighbors(m, [1], 5)[1], [CSRMatrix.Spec()])
    assert sample(ones(2, 3)).numpy().tolist() == [1, 0, 2]
