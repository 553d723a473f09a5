"""Attention in TensorFlow's own ops, from which its derivatives beyond the first are taken.

Unlike the kernels, it stores a row of the values for each entry of the mask.
"""

import tensorflow as tf

from tf_csr_ops.python.runtime import ops
from tf_csr_ops.python.runtime.arrays import Pattern, widened


def gradients(
    inputs: ops.AttentionInputs, grad: tf.Tensor, score: str, has_bias: bool
) -> dict[str, tf.Tensor]:
    """What `ops.attention_gradients` gives, by the names of the inputs, but in at least float32."""
    value_shape = tf.shape(inputs.value)
    batch, heads = value_shape[:-3], value_shape[-2]
    rows, cols = _dense_rows_of_entries(inputs.mask, batch, tf.shape(grad)[-3], value_shape[-3])
    sources = {name: widened(getattr(inputs, name)) for name in ("query", "key", "value")}
    sources["bias"] = tf.zeros(tf.concat([tf.shape(rows), [heads]], 0), sources["value"].dtype)
    if has_bias:
        sources["bias"] += _with_heads_axis(widened(inputs.bias))

    with tf.GradientTape() as tape:
        tape.watch(sources)
        if score == "dot":
            products = _gather(sources["query"], rows, 2) * _gather(sources["key"], cols, 2)
            scale = tf.cast(inputs.parameter, products.dtype)
            scores = scale * tf.reduce_sum(products, -1) + sources["bias"]
        else:
            sums = _gather(sources["query"], rows, 1) + _gather(sources["key"], cols, 1)
            sums += sources["bias"]
            scores = tf.where(sums > 0, sums, tf.cast(inputs.parameter, sums.dtype) * sums)
        shares = _softmax(scores, rows, tf.reduce_prod(tf.shape(grad)[:-2]))
        shares *= ops.dropout_factors(tf.stop_gradient(shares), inputs.seed, inputs.dropout)
        by_share = _gather(widened(grad), rows, 2) * _gather(sources["value"], cols, 2)
        total = tf.reduce_sum(shares * tf.reduce_sum(by_share, -1))
    return tf.nest.map_structure(tf.convert_to_tensor, tape.gradient(total, sources))  # type: ignore[no-any-return]


def summed_like_bias(by_share: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    """Sums [repeats, nnz, heads] over the repeats, and over the heads if they share the bias."""
    axes = (
        tf.range(0, 5 - 2 * tf.rank(bias), 2)
        if bias.shape.rank is None
        else [0, 2][: 3 - bias.shape.rank]
    )
    return tf.cast(tf.reduce_sum(widened(by_share), axes), bias.dtype)


def _with_heads_axis(bias: tf.Tensor) -> tf.Tensor:
    return tf.reshape(bias, tf.concat([tf.shape(bias), [1]], 0)[:2])


def _dense_rows_of_entries(
    mask: Pattern, batch: tf.Tensor, rows: tf.Tensor, cols: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """For each repeat and entry, the tall row of the query and that of the key."""
    mask_batch = mask.dense_shape[:-2]
    members, count = tf.reduce_prod(mask_batch), tf.reduce_prod(batch)
    # Group the members of the dense arrays by the member of the mask that serves them.
    served_by = tf.broadcast_to(tf.reshape(tf.range(members), mask_batch), batch)
    keys = tf.cast(tf.reshape(served_by, [-1]), tf.int64) * tf.cast(count, tf.int64)
    order = tf.argsort(keys + tf.range(tf.cast(count, tf.int64)))
    aligned = tf.pad(mask_batch, [[tf.size(batch) - tf.size(mask_batch), 0]], constant_values=1)
    repeats = tf.reduce_prod(tf.where(tf.equal(aligned, 1), batch, 1))
    served = tf.cast(tf.reshape(order, [members, repeats]), tf.int64)

    flat = mask._replace(dense_shape=tf.stack([members, rows, cols]))
    member, row, col = tf.unstack(ops.indices(flat), 3, axis=1)
    first = tf.transpose(tf.gather(served, member))
    return first * tf.cast(rows, tf.int64) + row, first * tf.cast(cols, tf.int64) + col


def _gather(x: tf.Tensor, tall_rows: tf.Tensor, row_rank: int) -> tf.Tensor:
    """Takes rows of `x`, each of which is its last `row_rank` axes."""
    dims = tf.shape(x)
    tall_dims = tf.concat([[tf.reduce_prod(dims[:-row_rank])], dims[-row_rank:]], 0)
    return tf.gather(tf.reshape(x, tall_dims), tall_rows)


def _softmax(scores: tf.Tensor, rows: tf.Tensor, row_count: tf.Tensor) -> tf.Tensor:
    largest = tf.maximum(tf.math.unsorted_segment_max(scores, rows, row_count), scores.dtype.min)
    weights = tf.exp(scores - tf.gather(tf.stop_gradient(largest), rows))
    totals = tf.math.unsorted_segment_sum(weights, rows, row_count)
    return weights / tf.gather(tf.where(tf.equal(totals, 0), tf.ones_like(totals), totals), rows)
