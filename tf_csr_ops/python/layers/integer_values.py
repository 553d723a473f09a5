"""Sparse integers, such as ids, must reach a layer unrounded, but a CSRMatrix holds only floats."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix, as_matrix_or_tensor


def from_scipy(m: Any) -> Any:
    """Integers become a tf.SparseTensor, since Keras would cast a CSRMatrix to 16 bits."""
    if m.dtype.kind not in "iu":
        return as_matrix_or_tensor(m)
    entries = m.tocoo()
    indices = np.stack(getattr(entries, "coords", None) or (entries.row, entries.col), axis=-1)
    return tf.SparseTensor(indices.astype(np.int64), entries.data, m.shape)


def dtype_for_integers(layer: keras.layers.Layer) -> tf.DType:
    """The layer's compute dtype if it is wider than float32, or else float32."""
    dtype = tf.as_dtype(layer.compute_dtype)
    return dtype if dtype.is_complex or dtype == tf.float64 else tf.float32


def as_exact_matrix(integers: tf.SparseTensor, layer: keras.layers.Layer) -> CSRMatrix:
    """Fails if a value is so large that the matrix could have rounded it."""
    m = CSRMatrix.from_sparse_tensor(integers, dtype_for_integers(layer))
    bits = np.finfo(m.dtype.as_numpy_dtype).nmant + 1
    problem = (
        f"{layer.name} got sparse integers of 2**{bits} or more, which {m.dtype.name} can round. A "
        "layer with dtype='float64' takes them below 2**53; or cast them first, if they may round."
    )
    is_exact = tf.reduce_all(tf.abs(m.values) < 2.0**bits)
    with tf.control_dependencies([tf.debugging.Assert(is_exact, [problem])]):
        return m.with_values(tf.identity(m.values))


def check_implied_input(x: keras.KerasTensor, data: Any) -> None:
    """A Sequential model with no Input makes one of floats, and casts its data before any layer."""
    dtype = tf.as_dtype(data.dtype)
    if dtype.is_integer and dtype != x.dtype:
        raise ValueError(
            f"a Sequential model with no Input could round its sparse integers to {x.dtype}: start "
            f"it with keras.Input({x.shape[1:]}, sparse=True, dtype={dtype.name!r})"
        )
