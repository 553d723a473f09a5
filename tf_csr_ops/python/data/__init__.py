"""Batches of graphs for tf.data."""
