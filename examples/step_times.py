"""Times a training step of the Cora and PROTEINS models, beside the same with stock ops.

Each pair starts from the same weights, and must agree in its outputs.
--data is as for those examples.
"""

import argparse
import statistics
import timeit
from pathlib import Path
from typing import Any

import cora_gcn
import keras
import numpy as np
import proteins_pooling
import scipy.sparse as sp
import stock_layers
import tensorflow as tf


class StockGcn(cora_gcn.Gcn):
    def __init__(self, classes: int) -> None:
        super().__init__(classes)
        self.hidden, self.classify = (
            stock_layers.GraphConv.from_config(layer.get_config())
            for layer in (self.hidden, self.classify)
        )

    def call(self, inputs: Any, training: bool = False) -> tf.Tensor:
        features, adjacency = inputs
        if isinstance(features, tf.SparseTensor):
            features = features.with_values(self.dropout(features.values, training=training))
        hidden = self.dropout(self.hidden([features, adjacency]), training=training)
        return self.classify([hidden, adjacency])


def cora_pair(folder: Path | None) -> list[tuple[keras.Model, Any, Any]]:
    graph = cora_gcn.load(folder)
    inputs, *targets = cora_gcn.training_batch(graph)
    classes = int(graph.labels.max()) + 1
    return [
        (cora_gcn.Gcn(classes), inputs, targets),
        (StockGcn(classes), tuple(m.to_sparse_tensor() for m in inputs), targets),
    ]


def proteins_pair(folder: Path | None) -> list[tuple[keras.Model, Any, Any]]:
    graphs = proteins_pooling.load(folder)[: proteins_pooling.BATCH_SIZE]
    (features, adjacency), labels = proteins_pooling.padded_batch(graphs)
    blocks = sp.block_diag(adjacency.to_scipy(), "coo")
    stock_adjacency = tf.SparseTensor(np.column_stack(blocks.coords), blocks.data, blocks.shape)
    features = tf.constant(features)
    return [
        (proteins_pooling.make_model(), (features, adjacency), [labels]),
        (StockPooling(), (features, stock_adjacency), [labels]),
    ]


class StockPooling(keras.Model):  # type: ignore[misc]
    """Calls the layers itself, since a Functional model would refuse the block-diagonal matrix."""

    def __init__(self) -> None:
        super().__init__()
        layers = proteins_pooling.make_model(stock_layers).layers
        self.chain = [layer for layer in layers if not isinstance(layer, keras.layers.InputLayer)]

    def call(self, inputs: Any) -> tf.Tensor:
        features, adjacency = inputs
        masking, first, second, pool, third, largest, dense = self.chain
        x = second([first([masking(features), adjacency]), adjacency])
        return dense(largest(third(pool([x, adjacency]))))


def milliseconds(model: keras.Model, inputs: Any, targets: list[Any], steps: int) -> float:
    loss_of, optimizer = keras.losses.SparseCategoricalCrossentropy(True), keras.optimizers.Adam()

    @tf.function  # type: ignore[untyped-decorator]
    def step(inputs: Any, labels: tf.Tensor, *weights: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = loss_of(labels, model(inputs, training=True), *weights) + sum(model.losses)
        optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
        return loss

    # Put the arguments on the device. The labels become int64, since int32 would stay on the host.
    arguments = inputs, tf.cast(targets[0], tf.int64), *map(tf.constant, targets[1:])
    times = timeit.repeat(lambda: step(*arguments).numpy(), number=1, repeat=2 * steps)
    return 1000 * statistics.median(times[steps:])


def main(argv: list[str] | None = None) -> dict[str, list[float]]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR")
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args(argv)
    results = {}
    for name, make_pair in ("Cora", cora_pair), ("PROTEINS", proteins_pair):
        pair = (ours, our_inputs, _), (stock, stock_inputs, _) = make_pair(options.data)
        expected = ours(our_inputs)
        stock(stock_inputs)
        stock.set_weights(ours.get_weights())
        np.testing.assert_allclose(
            stock(stock_inputs), expected, atol=0.02 * np.abs(expected).max()
        )
        results[name] = fast, slow = [milliseconds(*each, options.steps) for each in pair]
        device = tf.DeviceSpec.from_string(expected.device).device_type
        print(f"{name}, {device}: {fast:.2f} ms; stock {slow:.2f} ms ({slow / fast:.2f}x)")
    return results


if __name__ == "__main__":
    main()
