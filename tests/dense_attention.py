"""Attention in dense float64 algebra, in TensorFlow so that a tape gives its gradients."""

import numpy as np
import tensorflow as tf


def attention(query, key, value, pattern, bias=None, *, scale=None, negative_slope=None):
    """`pattern` is a dense bool array. With a `negative_slope`, the score is the additive one."""
    query, key, value = (tf.cast(x, tf.float64) for x in (query, key, value))
    matches = query[..., :, None, :] + key[..., None, :, :] if negative_slope is not None else None
    if matches is None:
        dots = tf.reduce_sum(query[..., :, None, :, :] * key[..., None, :, :, :], -1)
        matches = dots * (max(query.shape[-1], 1) ** -0.5 if scale is None else scale)
    if bias is not None:
        bias = tf.cast(bias if len(bias.shape) == 2 else bias[:, None], tf.float64)
        matches += tf.scatter_nd(np.argwhere(pattern), bias, (*pattern.shape, bias.shape[1]))
    if negative_slope is not None:
        matches = tf.where(matches > 0, matches, negative_slope * matches)
    scores = tf.where(pattern[..., None], matches, -np.inf)
    largest = tf.maximum(tf.reduce_max(scores, -2, keepdims=True), tf.float64.min)
    weights = tf.exp(scores - tf.stop_gradient(largest))
    totals = tf.reduce_sum(weights, -2, keepdims=True)
    shares = weights / tf.where(totals == 0, tf.ones_like(totals), totals)
    return tf.reduce_sum(shares[..., None] * value[..., None, :, :, :], -3)
