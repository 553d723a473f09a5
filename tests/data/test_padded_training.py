"""Padding changes nothing that a model learns, and spares XLA most compilations."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from graph_datasets import WIDTH, dataset_of, random_graphs

import tf_csr_ops as csr
from tf_csr_ops.data import batch_graphs

SIZES = [5, 0, 30, 7, 40, 1, 22, 9, 3, 12, 6]
LAYERS = {
    "conv": lambda **options: csr.layers.GraphConv(4, hops=2, **options),
    "conv_without_loops": lambda **options: csr.layers.GraphConv(4, self_loops=False, **options),
    "sage_mean": lambda **options: csr.layers.GraphSAGE(4, **options),
    "sage_max": lambda **options: csr.layers.GraphSAGE(4, "max", **options),
    "attention": lambda **options: csr.layers.GraphAttention(2, heads=2, **options),
}


class Readout(csr.layers.Layer):
    def call(self, x, membership):
        reductions = "sum", "mean", "max", "min"
        return tf.concat([csr.matmul(membership, x, reduce=each) for each in reductions], 1)


def make_model(layer="conv", sparse=False, jit=False):
    keras.utils.set_random_seed(0)
    x = keras.Input((WIDTH,), sparse=sparse)
    inputs = _, adjacency, membership = x, *(keras.Input((None,), sparse=True) for _ in range(2))
    for _ in range(2):  # With a bias, the added nodes are not zero in the second layer.
        x = LAYERS[layer](activation="tanh", bias_initializer="ones", supports_jit=jit)(
            [x, adjacency]
        )
    model = keras.Model(inputs, keras.layers.Dense(1)(Readout()(x, membership)))
    model.compile(keras.optimizers.SGD(1e-4), "mse", weighted_metrics=["mae"], jit_compile=jit)
    return model


def losses_of_fit(model, batches):
    """The loss of each step. Keras's logs have only a running mean, so that is reset each time."""
    losses = []

    def record(batch, logs):
        losses.append([logs["loss"], logs["mae"]])
        model.reset_metrics()

    callback = keras.callbacks.LambdaCallback(on_train_batch_end=record)
    callback.async_safe = False
    model.fit(batches, shuffle=False, verbose=0, callbacks=[callback])
    return losses


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("features", ["dense", "csr"])
def test_outputs_losses_and_gradients_are_the_same(rng, layer, features):
    targets = rng.normal(size=(11, 1)), rng.random(11)
    graphs = dataset_of(random_graphs(rng, SIZES), *targets, forms=(features, "csr"))
    model = make_model(layer, sparse=features == "csr")

    def results(inputs, labels, weights):
        with tf.GradientTape() as tape:
            outputs = model(inputs)
            loss = model.compute_loss(inputs, labels, outputs, weights)
        return outputs, loss, *tape.gradient(loss, model.trainable_weights)

    both = batch_graphs(graphs, 4), batch_graphs(graphs, 4, pad=True)
    for plain, padded in zip(*both, strict=True):
        outputs, *others = results(*padded)
        for actual, expected in zip([outputs[:-1], *others], results(*plain), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-3)


def test_fit_under_xla_gives_the_same_steps(rng):
    graphs = dataset_of(random_graphs(rng, SIZES), rng.normal(size=(11, 1)))
    plain, compiled = make_model(), make_model(jit=True)
    expected = losses_of_fit(plain, batch_graphs(graphs, 4))
    actual = losses_of_fit(compiled, batch_graphs(graphs, 4, pad=True))
    assert compiled.jit_compile and len(actual) == 3
    np.testing.assert_allclose(actual, expected, rtol=1e-3)
    for weights in zip(compiled.get_weights(), plain.get_weights(), strict=True):
        np.testing.assert_allclose(*weights, atol=1e-5)


def test_predict_gives_a_row_for_each_graph(rng):
    graphs, model = random_graphs(rng, SIZES), make_model()
    alone = model.predict(batch_graphs(dataset_of(graphs), 1), verbose=0)
    joined = model.predict(batch_graphs(dataset_of(graphs), 4), verbose=0)
    padded = model.predict(batch_graphs(dataset_of(graphs), 4, pad=True), verbose=0)
    assert alone.shape == (11, 1)
    np.testing.assert_allclose(joined, alone, atol=1e-4)
    np.testing.assert_allclose(np.delete(padded, [4, 9, 13], 0), alone, atol=1e-4)


def test_a_model_with_named_outputs_takes_the_one_vector_of_weights(rng):
    labels = {"a": rng.normal(size=(11, 1)), "b": rng.normal(size=(11, 1))}
    graphs, single = dataset_of(random_graphs(rng, SIZES), labels), make_model()
    model = keras.Model(single.input, {"a": single.output, "b": -single.output})
    model.compile(loss={"a": "mse", "b": "mae"}, jit_compile=False)
    losses = [model.evaluate(batch_graphs(graphs, 11, pad=pad), verbose=0) for pad in (False, True)]
    np.testing.assert_allclose(*losses, rtol=1e-4)


def test_an_epoch_compiles_only_a_few_times(run_python, tmp_path, device):
    """XLA writes a file for each program that it compiles. It reads that flag as it starts."""
    script = """
        import keras, numpy as np, tensorflow as tf, tf_csr_ops as csr
        from graph_datasets import WIDTH, dataset_of, random_graphs

        rng = np.random.default_rng(0)
        graphs = dataset_of(random_graphs(rng, rng.integers(5, 60, 325)), np.ones((325, 1)))
        with tf.device(sys.argv[1]):
            inputs = keras.Input((WIDTH,)), *(keras.Input((None,), sparse=True) for _ in range(2))
            x = csr.layers.GraphConv(1, supports_jit=True)(inputs[:2])
            model = keras.Model(inputs, csr.layers.SparseMatMul(supports_jit=True)([inputs[2], x]))
            model.compile("sgd", "mse", jit_compile=True)
            model.fit(csr.data.batch_graphs(graphs, 8, pad=True), shuffle=False, verbose=0)
        assert model.optimizer.iterations == 41
    """
    run_python(script, device, XLA_FLAGS=f"--xla_dump_to={tmp_path} --xla_dump_hlo_as_text")
    assert 2 <= len(list(tmp_path.glob("*one_step_on_data*before_optimizations.txt"))) <= 8
