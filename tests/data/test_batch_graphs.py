"""What `batch_graphs` puts in a batch, and what it refuses."""

import numpy as np
import pytest
import scipy.linalg
import tensorflow as tf
from graph_datasets import WIDTH, dataset_of, random_graphs
from matrices import assert_close, assert_matrix, from_matrix, stored

import tf_csr_ops as csr
from tf_csr_ops import CSRMatrix
from tf_csr_ops.data import batch_graphs

# In threes, the third batch has no nodes at all, and the fourth fills a power of two exactly.
SIZES = [0, 5, 1, 7, 0, 40, 0, 0, 0, 60, 3, 1, 9]
each_form = pytest.mark.parametrize(
    "forms", [("dense", "csr"), ("dense", "coo"), ("csr", "csr"), ("coo", "coo")], ids="-".join
)


def joined(graphs):
    features, adjacencies = zip(*graphs, strict=True)
    membership = np.repeat(np.eye(len(graphs)), [len(x) for x in features], 1)
    return np.concatenate(features), scipy.linalg.block_diag(*adjacencies), membership


def dense(x):
    return from_matrix(x).dense() if isinstance(x, CSRMatrix) else x.numpy()


@each_form
@pytest.mark.parametrize("width", [WIDTH, None])
def test_graphs_are_joined(rng, forms, width):
    graphs, labels = random_graphs(rng, SIZES, np.float64), np.arange(len(SIZES))
    batches = batch_graphs(dataset_of(graphs, labels, forms=forms, width=width), 3)
    assert len(batches) == 5
    for i, (inputs, batch_labels) in zip(range(0, 13, 3), batches, strict=True):
        assert isinstance(inputs[0], CSRMatrix) == (forms[0] != "dense")
        for actual, expected in zip(inputs, joined(graphs[i : i + 3]), strict=True):
            if isinstance(actual, CSRMatrix):
                assert_matrix(actual, expected, expected != 0)
            else:
                assert_close(actual, expected)
        assert batch_labels.numpy().tolist() == labels[i : i + 3].tolist()


@each_form
@pytest.mark.parametrize("width", [WIDTH, None])
def test_padding_is_one_more_graph_that_touches_no_other(rng, forms, width):
    graphs = random_graphs(rng, SIZES, np.float64)
    batches = batch_graphs(dataset_of(graphs, np.arange(13), forms=forms, width=width), 3, pad=True)
    assert len(batches) == 5
    for i, (inputs, labels, weights) in zip(range(0, 13, 3), batches, strict=True):
        features, adjacency, membership = joined(graphs[i : i + 3])
        count, nodes = membership.shape
        size = inputs[0].shape[0]
        sizes = [size, *(int(m.nnz) for m in inputs if isinstance(m, CSRMatrix))]
        assert size > nodes and all(n.bit_count() == 1 for n in sizes)
        assert_close(dense(inputs[0]), np.pad(features, [(0, size - nodes), (0, 0)]))
        assert_close(dense(inputs[1]), np.pad(adjacency, (0, size - nodes)))
        edges = stored(from_matrix(inputs[1]))
        assert edges[:nodes].sum() == edges[:, :nodes].sum() == np.count_nonzero(adjacency)
        members = scipy.linalg.block_diag(membership, np.ones(size - nodes)) != 0
        assert_matrix(inputs[2], members * (np.arange(size) <= nodes), members)
        assert labels.numpy().tolist() == [*range(i, i + count), i]
        assert_close(weights, [(count + 1) / count] * count + [0], tf.float32)


@pytest.mark.parametrize("width", [0, 1, 300])
def test_there_is_room_to_pad_a_complete_graph_and_full_features(width):
    graphs = [(np.ones((n, width)), np.ones((n, n))) for n in (46, 63, 65, 127)]
    batches = batch_graphs(dataset_of(graphs, forms=("csr", "csr"), width=width), 1, pad=True)
    for (x, _), ((features, adjacency, _),) in zip(graphs, batches, strict=True):
        assert features.sum() == x.size and adjacency.count(0)[: len(x)].numpy().max() == len(x)


@pytest.mark.parametrize("pad", [False, True])
def test_each_dtype(rng, dtype, pad):
    graphs = random_graphs(rng, [4, 6])
    cast = dataset_of(graphs).map(lambda x, a: (tf.cast(x, dtype), tf.cast(a, dtype)))
    ((inputs,),) = batch_graphs(cast, 2, pad=pad)
    assert [x.dtype for x in inputs] == [dtype] * 3
    for actual, expected in zip(inputs, joined(graphs), strict=True):
        assert_close(dense(actual)[: len(expected), : expected.shape[1]], expected, dtype)


@pytest.mark.parametrize("pad", [False, True])
@pytest.mark.parametrize("inner", [(), (2, 3)], ids=str)
def test_dense_features_of_any_rank_and_dtype(inner, pad):
    ids = np.arange(12 * np.prod(inner, dtype=int)).reshape(3, 4, *inner)
    graphs = tf.data.Dataset.from_tensor_slices((ids, csr.stack([csr.eye(4)] * 3)))
    batches = batch_graphs(graphs, 3, pad=pad)
    assert batches.element_spec[0][0] == tf.TensorSpec([None, *inner], tf.int64)
    (((features, _, _),),) = batches
    np.testing.assert_array_equal(features[:12], ids.reshape(12, *inner))


@each_form
@pytest.mark.parametrize("pad", [False, True])
def test_keras_gets_the_static_shapes_that_it_needs(rng, forms, pad):
    graphs = dataset_of(random_graphs(rng, [2]), np.ones((1, 4)), forms=forms)
    specs = tf.nest.flatten(batch_graphs(graphs, 2, pad=pad).element_spec)
    expected = [[None, WIDTH], [None, None], [None, None], [None, 4]] + [[None]] * pad
    assert [spec.shape.as_list() for spec in specs] == expected


@pytest.mark.parametrize("pad", [False, True])
def test_nested_labels_and_given_weights(rng, pad):
    labels = {"name": ["a", "b"], "pair": (np.eye(2), [7, 8])}
    graphs = dataset_of(random_graphs(rng, [2, 3]), labels, [2, 4])
    ((_, labels, weights),) = batch_graphs(graphs, 2, pad=pad)
    assert labels["name"].numpy().tolist() == [b"a", b"b"] + [b"a"] * pad
    assert labels["pair"][0].shape == (2 + pad, 2) and labels["pair"][1][1] == 8
    assert weights.numpy().tolist() == ([3, 6, 0] if pad else [2, 4])


def test_integer_sparse_tensors_become_floats():
    ones = tf.sparse.eye(2, dtype=tf.int32)
    ((inputs,),) = batch_graphs(tf.data.Dataset.from_tensors((ones, ones)).repeat(2), 2)
    assert inputs[0].dtype == tf.float32 and inputs[1] == csr.eye(4)


def test_matrices_that_were_batched_from_rows():
    matrices = tf.data.Dataset.from_tensor_slices(csr.eye(3)).repeat(2).batch(3)
    (((features, adjacency, _),),) = batch_graphs(tf.data.Dataset.zip(matrices, matrices), 2)
    assert features == csr.concat([csr.eye(3)] * 2, 0) and adjacency == csr.eye(6)


def test_a_graph_alone_in_a_tuple_has_no_label(rng):
    graphs = dataset_of(random_graphs(rng, [2, 3])).map(lambda *graph: (graph,))
    (((_, _, membership),),) = batch_graphs(graphs, 2)
    assert membership.shape == (2, 5)


@each_form
@pytest.mark.parametrize(
    ("features", "adjacency", "message"),
    [
        ((2, 3), (2, 5), r"must be square, but has shape \[2 5\] \(graph 1 of"),
        ((4, 3), (2, 2), r"a row for each node, but have shape \[4 3\] and the adjacency \[2 2\]"),
        ((2, 4), (2, 2), r"one width, but have shapes \[1 3\] and \[2 4\]"),
    ],
    ids=["square", "rows", "width"],
)
def test_wrong_shapes_in_the_data(forms, features, adjacency, message):
    graphs = [(np.ones((1, 3)), np.ones((1, 1))), (np.ones(features), np.ones(adjacency))]
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        list(batch_graphs(dataset_of(graphs, forms=forms, width=None), 2))


@pytest.mark.parametrize(
    ("element", "error", "message"),
    [
        (lambda: (tf.ones([2, 1]), csr.eye(2, 3)), ValueError, r"square, but has shape \(2, 3\)"),
        (lambda: (tf.ones([4, 1]), csr.eye(2)), ValueError, r"\(4, 1\) and the adjacency \(2, 2\)"),
        (lambda: (tf.ones([2, 1]), csr.stack([csr.eye(2)])), ValueError, r"rank 2.*\(1, 2, 2\)"),
        (lambda: (1.0, csr.eye(2)), ValueError, r"features must be \[nodes"),
        (lambda: (tf.ones([2, 1]), tf.eye(2)), TypeError, "adjacency"),
        (lambda: (tf.ragged.constant([[1], []]), csr.eye(2)), TypeError, "not RaggedTensor"),
        (lambda: (tf.ones([2, 1]), csr.eye(2), 1), TypeError, "the elements must be"),
        (lambda: csr.eye(2), TypeError, "the elements must be"),
        (lambda: ((tf.ones([2]), csr.eye(2)), csr.eye(2)), TypeError, "labels must be dense"),
    ],
)
def test_wrong_elements(element, error, message):
    with pytest.raises(error, match=message):
        batch_graphs(tf.data.Dataset.from_tensors(element()), 2, pad=True)


def test_wrong_arguments(rng):
    graphs = dataset_of(random_graphs(rng, [2]))
    with pytest.raises(TypeError, match="Dataset, not list"):
        batch_graphs([], 2)
    with pytest.raises(ValueError, match="positive, not 0"):
        batch_graphs(graphs, 0)
    with pytest.raises(TypeError, match=r"integer, not 2\.5"):
        batch_graphs(graphs, 2.5)
    with pytest.raises(TypeError, match="pad"):
        batch_graphs(graphs, 2, pad="yes")
