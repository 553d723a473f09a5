"""The public functions `attention` and `additive_attention`."""

import math
import numbers
from typing import Any

import tensorflow as tf

from tf_csr_ops.python.functional.attention import attend
from tf_csr_ops.python.functional.sparse import Sparse
from tf_csr_ops.python.matrix import arguments
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix
from tf_csr_ops.python.matrix.operands import as_operands, as_sparse, is_sparse
from tf_csr_ops.python.runtime.arrays import widened


def attention(
    query: Any,
    key: Any,
    value: Any,
    mask: Any,
    *,
    bias: Any = None,
    scale: Any = None,
    dropout: float = 0.0,
    seed: Any = None,
) -> tf.Tensor:
    """Dot-product attention, in which row i attends to the columns that `mask` stores in row i.

    For each head, the score of an entry (i, j) is `scale * query[i] · key[j] + bias`. The result is
    the sum of `value[j]` over the row, weighted by the softmax of the scores. One kernel does all
    of that, so neither it nor its gradient stores a row of `value` for each entry. Batch axes
    broadcast, and 16-bit values are computed in float32.

    Args:
        query: dense, [..., rows, heads, depth].
        key: dense, [..., columns, heads, depth].
        value: dense, [..., columns, heads, width].
        mask: sparse, [..., rows, columns]. Its values are ignored, and all heads share it.
        bias: [nnz] or [nnz, heads], in the order of `mask.indices`. It gets a gradient, and
            needs a `CSRMatrix` as the mask.
        scale: a number, or a scalar tensor, which gets a gradient. The default is depth^-½.
        dropout: the probability that an entry is left out of a head's sum, after the softmax. The
            others are scaled up to make up for it.
        seed: one or two integers, which may be a tensor. A seed always drops the same entries, so
            give another at each step. By default each call draws one from `tf.random`.

    Returns:
        A dense tensor, [..., rows, heads, width]. A row with no entries, or whose scores are all
        -inf, gives zeros.

    Raises:
        ValueError: if the shapes do not fit, or `dropout` is not at least 0 and below 1.
        TypeError: if the dtypes differ or are complex, the mask is dense, another operand is
            sparse, or an option is not a number.

    Example:
        Row 0 has equal scores for two columns, and row 1 attends to one:

        >>> mask = csr.CSRMatrix.from_dense([[1, 1, 0], [0, 0, 1]])
        >>> value = tf.reshape([1.0, 3.0, 5.0], [3, 1, 1])
        >>> output = csr.attention(tf.ones([2, 1, 4]), tf.ones([3, 1, 4]), value, mask)
        >>> print(output[:, 0, 0].numpy())
        [2. 5.]
    """
    dense, bias = _as_dense_operands(query, key, value, bias)
    query, mask = dense["query"], _as_mask(mask, bias)
    if scale is None:
        # A query of too low a rank is refused later.
        depth = query.shape[-1] if query.shape.rank != 0 else 1
        if depth is None:
            scale = tf.math.rsqrt(tf.cast(tf.maximum(tf.shape(query)[-1], 1), tf.float64))
        else:
            scale = max(depth, 1) ** -0.5
    if tf.is_tensor(scale):
        # The op takes a constant, so a tensor goes into the query. In 16 bits that would round.
        dense = {name: widened(x) for name, x in dense.items()}
        bias = None if bias is None else widened(bias)
        dense["query"] *= _as_scalar(scale, dense["query"].dtype)
        scale = 1.0
    options = _as_constant(scale, "scale"), *_as_dropout(dropout, seed)
    return tf.cast(attend("dot", dense, mask, bias, *options), query.dtype)


def additive_attention(
    query: Any,
    key: Any,
    value: Any,
    mask: Any,
    *,
    bias: Any = None,
    negative_slope: float = 0.2,
    dropout: float = 0.0,
    seed: Any = None,
) -> tf.Tensor:
    """`attention` with the score of a graph attention network: `leaky_relu(query + key + bias)`.

    Args:
        query: dense, [..., rows, heads].
        key: dense, [..., columns, heads].
        value: dense, [..., columns, heads, width].
        mask: sparse, [..., rows, columns]. Its values are ignored, and all heads share it.
        bias: [nnz] or [nnz, heads], in the order of `mask.indices`. It gets a gradient, and
            needs a `CSRMatrix` as the mask.
        negative_slope: the slope of `leaky_relu` below zero.
        dropout: as for `attention`.
        seed: as for `attention`.

    Returns:
        A dense tensor, [..., rows, heads, width]. A row with no entries, or whose scores are all
        -inf, gives zeros.

    Raises:
        ValueError: if the shapes do not fit, or `dropout` is not at least 0 and below 1.
        TypeError: if the dtypes differ or are complex, the mask is dense, another operand is
            sparse, or an option is not a number.

    Example:
        The second column's score is higher by 1, so it gets e / (1 + e) of the weight:

        >>> mask = csr.CSRMatrix.from_dense([[1, 1]])
        >>> key, value = [[0.0], [1.0]], [[[0.0]], [[1.0]]]
        >>> print(csr.additive_attention(tf.zeros([1, 1]), key, value, mask).numpy().round(3))
        [[[0.731]]]
    """
    dense, bias = _as_dense_operands(query, key, value, bias)
    options = _as_constant(negative_slope, "negative_slope"), *_as_dropout(dropout, seed)
    return attend("additive", dense, _as_mask(mask, bias), bias, *options)


def _as_dense_operands(
    query: Any, key: Any, value: Any, bias: Any
) -> tuple[dict[str, tf.Tensor], tf.Tensor | None]:
    given = {"query": query, "key": key, "value": value} | ({} if bias is None else {"bias": bias})
    for name, x in given.items():
        if not isinstance(x, tf.Tensor) and is_sparse(x):
            hint = ": give the values of a matrix on the mask's pattern" if name == "bias" else ""
            raise TypeError(f"{name} must be dense{hint}")
    dense = dict(zip(given, as_operands(*given.values(), names=list(given)), strict=True))
    arguments.check_real(dense["value"].dtype, "attention")
    return dense, dense.pop("bias", None)


def _as_mask(mask: Any, bias: tf.Tensor | None) -> Sparse:
    converted = as_sparse(mask, "mask")
    if bias is not None and not isinstance(mask, CSRMatrix):
        raise TypeError(
            "with a bias the mask must be a CSRMatrix, since converting it may reorder its "
            "entries: convert it first, and give the bias in the order of its indices"
        )
    return converted


def _as_scalar(scale: Any, dtype: tf.DType) -> tf.Tensor:
    scale = arguments.as_values(scale, dtype)
    if not scale.shape.is_compatible_with([]):
        raise ValueError(f"scale must be a scalar, not of shape {scale.shape}")
    return tf.reshape(scale, [])  # This also checks a shape that is unknown while tracing.


def as_dropout_rate(dropout: Any) -> float:
    if not 0 <= as_number(dropout, "dropout") < 1:
        raise ValueError(f"dropout must be at least 0 and below 1, not {dropout}")
    return float(dropout)


def as_number(number: Any, name: str) -> float:
    if isinstance(number, bool) or not isinstance(number, numbers.Real):
        raise TypeError(f"{name} must be a real number, not {number!r}")
    if not math.isfinite(number):
        raise ValueError(f"{name} must be finite, not {number}")
    return float(number)


def _as_constant(number: Any, name: str) -> tf.Tensor:
    return arguments.on_host(as_number(number, name), tf.float64)


def _as_dropout(dropout: Any, seed: Any) -> tuple[tf.Tensor, tf.Tensor]:
    """The seed and the rate, as the op takes them."""
    rate = _as_constant(as_dropout_rate(dropout), "dropout")
    is_unused = seed is None and dropout == 0
    return tf.zeros([2], tf.int64) if is_unused else arguments.as_seed(seed), rate
