"""Times the models of pubmed_sage.py and proteins_joined.py beside their twins on stock ops.

Each twin first has to give the same loss from the same weights. A time is that of a step of `fit`,
with its sampling or batching, in the fastest epoch after the first. "input" is the time of reading
a batch without training on it. Under XLA, both sides pad their batches to powers of two.

--pubmed and --proteins name the folders that those scripts take as --data. Without them, the inputs
are generated.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import proteins_joined
import proteins_pooling
import pubmed_sage
import stock_twins
import tensorflow as tf
from stock_twins import padded, power_of_two

import tf_csr_ops as csr

STEPS_OF_SAGE = 20


class Variant(NamedTuple):
    name: str
    model: keras.Model
    batches: tf.data.Dataset
    xla: bool
    batch_to_check: Any  # All variants of a model have the same loss on theirs.


def pad_block(block: Any, rows: Any, columns: Any) -> Any:
    """The added edges go to added rows, so there must be some."""
    if isinstance(block, csr.CSRMatrix):
        return block.pad([rows, columns], power_of_two(block.nnz))
    senders, receivers, counts = block
    edges = power_of_two(tf.size(senders))
    return padded(senders, edges), padded(receivers, edges, rows - 1), padded(counts, rows, 1)


def pad_sampled(inputs: Any, labels: tf.Tensor) -> Any:
    features, far, near = inputs
    middle = tf.shape(far if isinstance(far, csr.CSRMatrix) else far[2])[0]
    # Ten added rows have room for ten times as many entries as there are rows, and a block has no
    # more, since each row draws at most ten.
    room, real = pubmed_sage.FANOUT, pubmed_sage.BATCH_SIZE
    rows, middle = real + room, power_of_two(middle + room)
    columns = tf.maximum(power_of_two(tf.shape(features)[0]), middle)
    blocks = pad_block(far, middle, columns), pad_block(near, rows, middle)
    weights = padded(tf.fill([real], rows / real), rows)
    return (padded(features, columns), *blocks), padded(labels, rows), weights


def as_edge_list(block: csr.CSRMatrix) -> Any:
    receivers, senders = tf.unstack(tf.cast(block.indices, tf.int32), axis=1)
    return senders, receivers, tf.cast(tf.maximum(block.count(1), 1), tf.float32)


def sage_variants(folder: Path | None) -> Iterator[Variant]:
    graph = pubmed_sage.load(folder)

    def variant(name: str, model: keras.Model, batches: Any, xla: bool, batch: Any) -> Variant:
        batches = batches.take(STEPS_OF_SAGE)
        if xla:
            batches, batch = batches.map(pad_sampled).prefetch(2), pad_sampled(*batch)
        return Variant(name, model, batches, xla, batch)

    # The two samplers draw differently, so the losses are checked on one batch of ours.
    ours, stock = pubmed_sage.sampled_batches(graph), stock_twins.sampled_batches(graph)
    batch = (features, far, near), labels = next(iter(ours))
    stock_batch = (features, as_edge_list(far), as_edge_list(near)), labels
    for xla in False, True:
        yield variant("tf_csr_ops", pubmed_sage.make_model(graph, xla), ours, xla, batch)
        for fused in [False] if xla else [False, True]:
            for kernel_first in False, True:
                name = f"{stock_name(fused)}, kernel {'first' if kernel_first else 'last'}"
                model = stock_twins.make_sage(graph, fused, kernel_first)
                yield variant(name, model, stock, xla, stock_batch)


def proteins_variants(folder: Path | None) -> Iterator[Variant]:
    graphs = proteins_pooling.load(folder)
    # One order for all variants and epochs, so that the first epoch has all the compiling.
    graphs = [graphs[i] for i in np.random.default_rng(0).permutation(len(graphs))]
    ours, stock = proteins_joined.as_dataset(graphs), stock_twins.graph_dataset(graphs).cache()

    def variant(name: str, model: keras.Model, batches: Any, xla: bool) -> Variant:
        first, *_ = batches  # Reading all of them fills the cache.
        return Variant(name, model, batches.prefetch(2), xla, first)

    for xla in False, True:
        batches = csr.data.batch_graphs(ours, proteins_joined.BATCH_SIZE, pad=xla)
        yield variant("tf_csr_ops", proteins_joined.make_model(xla), batches, xla)
        for fused in [False] if xla else [False, True]:
            batches = stock_twins.batch_graphs(stock, pad=xla)
            yield variant(stock_name(fused), stock_twins.Gcn(fused), batches, xla)


def stock_name(fused: bool) -> str:
    return "stock, tf.sparse.segment_sum" if fused else "stock, gather and segment sum"


def ms_per_step(variant: Variant, epochs: int) -> float:
    ends = []
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    variant.model.fit(
        variant.batches, epochs=1 + epochs, shuffle=False, verbose=0, callbacks=[clock]
    )
    return float(1000 * np.diff(ends).min() / len(variant.batches))


def ms_per_input(variant: Variant) -> float:
    start = time.perf_counter()
    count = sum(1 for _ in variant.batches)
    return 1000 * (time.perf_counter() - start) / count


def compare(title: str, variants: Iterator[Variant], epochs: int) -> list[float]:
    print(f"{title:48}{'XLA':>5}{'loss':>10}{'ms a step':>11}{'input':>8}")
    weights, losses = None, []
    for variant in variants:
        model = variant.model
        weights = weights or model.get_weights()
        model.set_weights(weights)
        loss = keras.losses.SparseCategoricalCrossentropy(True)
        model.compile("adam", loss, jit_compile=variant.xla)
        inputs, labels, *sample_weights = variant.batch_to_check
        losses.append(float(loss(labels, model(inputs), *sample_weights)))
        # A GPU's dense products are in TF32 by default, which has three digits.
        np.testing.assert_allclose(losses[-1], losses[0], rtol=1e-3, err_msg=variant.name)
        times = f"{ms_per_step(variant, epochs):11.2f}{ms_per_input(variant):8.2f}"
        xla = "yes" if model.jit_compile else "no"
        print(f"  {variant.name:46}{xla:>5}{losses[-1]:10.6f}{times}", flush=True)
    return losses


def main(argv: list[str] | None = None) -> dict[str, list[float]]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pubmed", type=Path, metavar="DIR")
    parser.add_argument("--proteins", type=Path, metavar="DIR")
    parser.add_argument("--epochs", type=int, default=3, help="how many epochs are timed")
    options = parser.parse_args(argv)
    keras.utils.set_random_seed(0)
    models = {
        "GraphSAGE on sampled blocks": sage_variants(options.pubmed),
        "GCN on joined graphs": proteins_variants(options.proteins),
    }
    return {title: compare(title, variants, options.epochs) for title, variants in models.items()}


if __name__ == "__main__":
    main()
