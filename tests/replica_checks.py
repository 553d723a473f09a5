"""Checks that must pass under any strategy. Each runs in a process that has set up its devices."""

import keras
import models
import numpy as np
import tensorflow as tf
from matrices import to_matrix
from oracle import random_batch

import tf_csr_ops as csr


def _gradients(function, sources, replicas=1):
    with tf.GradientTape() as tape:
        tape.watch(sources)
        result = function(*sources)
        values = getattr(result, "values", result)
        loss = tf.reduce_sum(tf.math.real(values * values)) / replicas
    return result, tape.gradient(loss, sources, unconnected_gradients="zero")


def _assert_close(actual, expected):
    pairs = (tf.nest.flatten(each, expand_composites=True) for each in (actual, expected))
    for x, y in zip(*pairs, strict=True):
        np.testing.assert_allclose(x, y, rtol=1e-4, atol=1e-5)


def check_products(strategy, in_function=True):
    rng = np.random.default_rng(0)
    hub_first = to_matrix(random_batch(rng, (30, 30), [200] + [2] * 29), tf.float64)
    x = tf.constant(rng.normal(size=(30, 3)))

    def products(matmul):
        def with_values(values):
            return hub_first.with_values(values)

        return [
            lambda v, x: matmul(with_values(v), x),
            lambda v, x: matmul(with_values(v)[:1], x[:, 0]),  # Some replicas get no rows.
            lambda v, x: matmul(with_values(tf.complex(v, v)), tf.complex(x, -x * x)),
            lambda v, x: matmul(with_values(v), with_values(v * v)),
            lambda v, x: matmul(with_values(v), with_values(v), mask=hub_first, top_k=2),
        ]

    for whole, shared in zip(products(csr.matmul), products(csr.distribute.matmul), strict=True):

        def step(*sources, shared=shared):
            result, gradients = strategy.run(
                _gradients, (shared, sources, strategy.num_replicas_in_sync)
            )
            totals = [strategy.reduce("SUM", gradient, None) for gradient in gradients]
            return strategy.experimental_local_results(result), totals

        results, gradients = (tf.function(step) if in_function else step)(hub_first.values, x)
        expected, expected_gradients = _gradients(whole, (hub_first.values, x))
        _assert_close((results, gradients), ([expected] * len(results), expected_gradients))


def check_sizes_that_change_in_a_loop(strategy):
    """The first step has no entries, and the last needs chunks of both sizes to be sent."""
    rng = np.random.default_rng(0)
    size, rows_by_step, copies = 400, [0, 3, 40, 400], 7
    dense = rng.normal(size=(size, size)) * (rng.random((size, size)) < 0.1)
    whole = csr.CSRMatrix.from_dense(dense)

    def square(values, rows):
        a = whole.with_values(values * tf.cast(whole.indices[:, 0] < rows, tf.float64)).prune()
        return csr.distribute.matmul(a, a)

    def on_replica(rows):
        product, (gradient,) = _gradients(
            lambda values: square(values, rows), (whole.values,), strategy.num_replicas_in_sync
        )
        block = tf.tile(csr.distribute.local_rows(whole[:rows]).to_dense(), [1, copies])
        return product, csr.distribute.gather_rows(block), gradient

    @tf.function  # It is traced on its own, so it cannot know of the loop.
    def step(rows):
        *results, gradient = strategy.run(on_replica, (rows,))
        product, gathered = (strategy.experimental_local_results(each)[-1] for each in results)
        return (
            product.to_dense(),
            tf.reduce_sum(gathered, 0),
            strategy.reduce("SUM", gradient, None),
        )

    @tf.function
    def loop(rows):
        results = [tf.TensorArray(tf.float64, len(rows_by_step)) for _ in range(3)]
        for i in tf.range(len(rows_by_step)):
            results = [each.write(i, x) for each, x in zip(results, step(rows[i]), strict=True)]
        return [each.stack() for each in results]

    for rows, *results in zip(
        rows_by_step, *loop(tf.constant(rows_by_step, tf.int64)), strict=True
    ):
        kept = (np.arange(size) < rows)[:, None]
        a = dense * kept
        gradient = 2 * (a @ a @ a.T + a.T @ a @ a) * kept
        _assert_close(results, [a @ a, np.tile(a.sum(0), copies), gradient[dense != 0]])


def check_training(strategy):
    """One step on a graph for each replica, against one replica's step on all of them."""
    replicas = strategy.num_replicas_in_sync
    with strategy.scope():
        model, optimizer = models.functional(), keras.optimizers.SGD(1.0)
    single = models.functional()
    single.set_weights(model.get_weights())

    def gradients_of(model, inputs, targets):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((model(inputs) - targets) ** 2) / replicas
        return tape.gradient(loss, model.trainable_weights)

    def step(inputs, targets):
        optimizer.apply_gradients(
            zip(gradients_of(model, inputs, targets), model.trainable_weights, strict=True)
        )

    graphs = [models.graph(5 + i, seed=i) for i in range(replicas)]

    def dataset_of(context):
        own = np.array_split(range(replicas), context.num_input_pipelines)[
            context.input_pipeline_id
        ]
        inputs = (
            csr.CSRMatrix.Spec([None, models.WIDTH]),
            csr.CSRMatrix.Spec([None, None]),
            tf.TensorSpec([4], tf.int32),
        )
        return tf.data.Dataset.from_generator(
            lambda: (graphs[i] for i in own), output_signature=(inputs, tf.TensorSpec([None, 2]))
        )

    batch = next(iter(strategy.distribute_datasets_from_function(dataset_of)))
    tf.function(lambda batch: strategy.run(step, batch))(batch)
    totals = map(sum, zip(*(gradients_of(single, *graph) for graph in graphs), strict=True))
    for weight, old, total in zip(
        model.trainable_weights, single.trainable_weights, totals, strict=True
    ):
        _assert_close(old.numpy() - weight.numpy(), total)
    return model
