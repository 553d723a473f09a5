"""Many dense products of different sizes, in one op."""

from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from tf_csr_ops.python.matrix import arguments
from tf_csr_ops.python.matrix.csr_matrix import as_operands
from tf_csr_ops.python.runtime import ops


def segment_matmul(x: Any, ptr: Any, weights: Any) -> tf.Tensor:
    """Multiplies each segment of rows by its own weights: `x[ptr[i]:ptr[i + 1]] @ weights[i]`.

    Args:
        x: dense, [rows, inner].
        ptr: integers, [segments + 1], that ascend from 0 to `rows`. Segments may be empty. It is
            read on the host, where TensorFlow keeps an int32 tensor.
        weights: dense, [segments, inner, columns].

    Returns:
        The products, one below the other: [rows, columns].
    """
    x, weights = _as_dense({"x": x, "weights": weights}, ranks=[2, 3])
    ptr = arguments.on_host(ptr, tf.int64)
    if ptr.dtype != tf.int32:
        ptr = arguments.as_indices(ptr, "ptr")
    _check_rank("ptr", ptr, 1)
    if _differ(x.shape[1], weights.shape[1]):
        raise ValueError(
            f"x of shape {x.shape} and weights of shape {weights.shape} differ in their inner size"
        )
    if (segments := weights.shape[0]) is not None and _differ(ptr.shape[0], segments + 1):
        raise ValueError(
            f"ptr has {ptr.shape[0]} elements, but the {segments} weights need {segments + 1}"
        )
    return ops.segment_matmul(x, ptr, weights)


def grouped_matmul(xs: Iterable[Any], ys: Iterable[Any]) -> list[tf.Tensor]:
    """`[x @ y for x, y in zip(xs, ys)]`, for dense matrices of one dtype and any shapes."""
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
    xs, ys = members[: len(xs)], members[len(xs) :]
    for i, (x, y) in enumerate(zip(xs, ys, strict=True)):
        if _differ(x.shape[1], y.shape[0]):
            raise ValueError(
                f"member {i}: cannot multiply shapes {x.shape} and {y.shape}: "
                f"inner dimensions {x.shape[1]} and {y.shape[0]} differ"
            )
    return ops.grouped_matmul(xs, ys)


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


def _differ(size: int | None, other: int | None) -> bool:
    return size != other and None not in (size, other)
