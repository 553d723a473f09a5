"""The public functions that do many dense products of different sizes in one op."""

from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from tf_csr_ops.python.functional import grouped
from tf_csr_ops.python.matrix import arguments
from tf_csr_ops.python.matrix.operands import as_operands


def segment_matmul(x: Any, ptr: Any, weights: Any) -> tf.Tensor:
    """Multiplies each segment of rows by its own weights.

    Args:
        x: dense, [rows, inner].
        ptr: integers, [segments + 1], that ascend from 0 to `rows`. Segments may be empty. It is
            read on the host, where TensorFlow keeps int32 tensors, so on a GPU int32 spares a copy.
        weights: dense, [segments, inner, columns].

    Returns:
        The products `x[ptr[i]:ptr[i + 1]] @ weights[i]`, one below the other: [rows, columns].

    Raises:
        ValueError: if the ranks or the sizes do not fit.
        TypeError: if an operand is sparse, the dtypes differ, or `ptr` is not of integers.
        tf.errors.InvalidArgumentError: if `ptr` does not ascend from 0 to `rows`.

    Example:
        >>> weights = tf.stack([tf.eye(2), 10 * tf.eye(2)])
        >>> print(csr.segment_matmul([[1, 2], [3, 4], [5, 6]], [0, 1, 3], weights).numpy())
        [[ 1.  2.]
         [30. 40.]
         [50. 60.]]
    """
    x, weights = _as_dense({"x": x, "weights": weights}, ranks=[2, 3])
    ptr = arguments.on_host(ptr, tf.int64)
    if ptr.dtype != tf.int32:
        ptr = arguments.as_indices(ptr, "ptr")
    _check_rank("ptr", ptr, 1)
    return grouped.segment_matmul(x, ptr, weights)


def grouped_matmul(xs: Iterable[Any], ys: Iterable[Any]) -> list[tf.Tensor]:
    """Multiplies two lists of dense matrices, pair by pair.

    It is made for many small members. On a GPU, a loop of `tf.matmul` is faster for large ones.

    Args:
        xs: dense matrices of one dtype, and of any shapes.
        ys: as many again, where `ys[i]` has a row for each column of `xs[i]`.

    Returns:
        The list `[x @ y for x, y in zip(xs, ys)]`.

    Raises:
        ValueError: if the lists differ in length, or a pair's shapes do not fit.
        TypeError: if a member is sparse, or the dtypes differ.

    Example:
        >>> xs, ys = [tf.ones([1, 2]), tf.ones([2, 3])], [tf.ones([2, 2]), tf.ones([3, 1])]
        >>> [product.numpy().tolist() for product in csr.grouped_matmul(xs, ys)]
        [[[2.0, 2.0]], [[3.0], [3.0]]]
    """
    xs, ys = list(xs), list(ys)
    if len(xs) != len(ys):
        raise ValueError(
            f"xs has {len(xs)} members and ys has {len(ys)}: "
            f"member {min(len(xs), len(ys))} has no partner"
        )
    if not xs:
        return []
    named = {
        f"{name}[{i}]": x for name, group in (("xs", xs), ("ys", ys)) for i, x in enumerate(group)
    }
    members = _as_dense(named, ranks=[2] * len(named))
    return grouped.grouped_matmul(members[: len(xs)], members[len(xs) :])


def _as_dense(operands: dict[str, Any], ranks: list[int]) -> list[tf.Tensor]:
    tensors = as_operands(*operands.values(), names=list(operands))
    for name, x, rank in zip(operands, tensors, ranks, strict=True):
        if not isinstance(x, tf.Tensor):
            raise TypeError(f"{name} must be dense, not {type(operands[name]).__name__}")
        _check_rank(name, x, rank)
    return tensors


def _check_rank(name: str, x: tf.Tensor, rank: int) -> None:
    if x.shape.rank not in (rank, None):
        raise ValueError(f"{name} must have rank {rank}, not shape {x.shape}")
