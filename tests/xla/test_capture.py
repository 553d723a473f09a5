"""On a GPU, compiled ops run in command buffers, and so without waiting for it."""

import re

import numpy as np
import pytest
import tensorflow as tf
from matrices import assert_close, hlo_of, random_sparse, to_matrix
from raw_ops import CAPTURED_OPS, COMPILED_OPS, sound_call

import tf_csr_ops as csr
from tf_csr_ops import CSRMatrix


@pytest.fixture
def device(gpu):
    return gpu


def targets_in(hlo):
    return set(re.findall(r'custom_call_target="(TfCsr\w+)"', hlo))


def assert_never_waits(function, *arguments):
    """The handler of a capturable target fails instead of waiting."""
    targets = targets_in(hlo_of(function, *arguments))
    assert targets and all(target.endswith("Capturable") for target in targets), targets


@pytest.mark.parametrize("op", COMPILED_OPS)
def test_which_ops_are_captured(op, rng, summation):
    hlo = sound_call(op, rng, (2, 9, 9), compiled=True).hlo()
    assert (targets_in(hlo) == {f"{op}Capturable"}) == (op in CAPTURED_OPS)


def shuffled_graph(rng, nodes=300):
    """Each has the same number of entries, in other places, and a long row."""
    dense = np.triu(np.tri(nodes, k=3)) * rng.uniform(0.5, 1, (nodes, nodes))
    dense[0] = 0.5
    return dense[rng.permutation(nodes)][:, rng.permutation(nodes)]


def graph_step(m, x):
    with tf.GradientTape() as tape:
        tape.watch([m, x])
        if isinstance(m, CSRMatrix):
            scores = csr.matmul(x, x, transpose_b=True, mask=m)
            shares = m.with_values(m.values * tf.exp(scores.values))
            sums, transposed = shares.sum(1, keepdims=True), m.T
        else:
            shares = m * tf.exp(x @ tf.transpose(x))
            sums, transposed = tf.reduce_sum(shares, 1, keepdims=True), tf.transpose(m)
        loss = tf.reduce_sum(tf.tanh(transposed @ ((shares / sums) @ x)) ** 2)
    return loss, *tape.gradient(loss, [m, x])


def test_a_training_step_never_waits_and_is_replayed_on_other_graphs(rng, summation):
    step = tf.function(graph_step, jit_compile=True)
    kept = []  # Holding the arguments gives each call other addresses.
    for index in range(8):
        dense, x = shuffled_graph(rng), tf.constant(rng.normal(size=(300, 6)) / 9)
        m = CSRMatrix.from_dense(dense)
        kept += [m, x] * (index % 2)
        expected = graph_step(tf.constant(dense), x)
        for _ in range(3):
            loss, by_m, by_x = step(m, x)
            assert_close(loss, expected[0])
            assert_close(by_m.to_dense(), expected[1] * (dense != 0))
            assert_close(by_x, expected[2])
    assert_never_waits(step, m, x)


def test_damage_gives_nan_in_a_replay_and_the_next_one_is_right(rng):
    m = to_matrix(random_sparse(rng, (50, 50)))
    step = tf.function(lambda m: tf.tanh(m.T.T.sum(0) + m.sum(1)), jit_compile=True)
    parts = tf.nest.flatten(m, expand_composites=True)
    far = [part + 2**30 if part.dtype == tf.int64 else part for part in parts]
    damaged = tf.nest.pack_sequence_as(m, far, expand_composites=True)
    dense = m.to_dense().numpy()
    for _ in range(3):
        assert np.isnan(step(damaged)).all()
        assert_close(step(m), np.tanh(dense.sum(0) + dense.sum(1)))


def test_a_loop_on_an_argument_never_waits(rng):
    @tf.function(jit_compile=True)
    def iterate(m, x):
        return tf.while_loop(
            lambda _: True,
            lambda y: [tf.ensure_shape(tf.tanh(m @ y), x.shape)],
            [x],
            maximum_iterations=2,
        )[0]

    dense, x = shuffled_graph(rng), tf.constant(rng.normal(size=(300, 2)))
    m = CSRMatrix.from_dense(dense)
    assert_close(iterate(m, x), np.tanh(dense @ np.tanh(dense @ x)))
    assert_never_waits(iterate, m, x)


def test_our_layers_never_wait(rng):
    convolve, score = csr.layers.GraphConv(4, hops=2), csr.layers.SparseDense(3, density=0.5)
    relate = csr.layers.SegmentDense(5)

    @tf.function(jit_compile=True)
    def step(m, x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(score(convolve([relate([x, tf.constant([0, 9, 300])]), m])) ** 2)
        layers = convolve, score, relate
        return tape.gradient(loss, [w for layer in layers for w in layer.trainable_weights])

    m = CSRMatrix.from_dense(shuffled_graph(rng), tf.float32)
    x = tf.constant(rng.normal(size=(300, 6)), tf.float32)
    expected = step.python_function(m, x)
    for result, wanted in zip(step(m, x), expected, strict=True):
        np.testing.assert_allclose(result, wanted, rtol=1e-3, atol=1e-3)
    assert_never_waits(step, m, x)


def test_many_constant_segments_some_of_which_are_deep(rng):
    """Their lists are too long for one kernel's argument, and the deep ones are split."""
    ptr = np.cumsum([0, *rng.choice([0, 3, 1500], 200)])
    rows = np.repeat(np.arange(200), np.diff(ptr))

    @tf.function(jit_compile=True)
    def step(x, weights):
        with tf.GradientTape() as tape:
            tape.watch(weights)
            product = csr.segment_matmul(x, ptr, weights)
        return product, tape.gradient(product, weights)

    for _ in range(4):
        x, weights = rng.normal(size=(ptr[-1], 3)), rng.normal(size=(200, 3, 2))
        arguments = tf.constant(x), tf.constant(weights)
        product, by_weights = step(*arguments)
        assert_close(product, np.einsum("ij,ijk->ik", x, weights[rows]))
        sums = np.stack([part.sum(0) for part in np.split(x, ptr[1:-1])])
        np.testing.assert_allclose(by_weights, np.dstack([sums, sums]), atol=1e-9)
    assert_never_waits(step, *arguments)
