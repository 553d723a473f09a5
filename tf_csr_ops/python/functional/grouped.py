"""Many dense products of different sizes, in one op. The operands' ranks have been checked."""

from collections.abc import Sequence

import tensorflow as tf

from tf_csr_ops.python.runtime import ops


def segment_matmul(x: tf.Tensor, ptr: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    if _differ(x.shape[1], weights.shape[1]):
        raise ValueError(
            f"x of shape {x.shape} and weights of shape {weights.shape} differ in their inner size"
        )
    if (segments := weights.shape[0]) is not None and _differ(ptr.shape[0], segments + 1):
        raise ValueError(
            f"ptr has {ptr.shape[0]} elements, but the {segments} weights need {segments + 1}"
        )
    return ops.segment_matmul(x, ptr, weights)


def grouped_matmul(xs: Sequence[tf.Tensor], ys: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    for i, (x, y) in enumerate(zip(xs, ys, strict=True)):
        if _differ(x.shape[1], y.shape[0]):
            raise ValueError(
                f"member {i}: cannot multiply shapes {x.shape} and {y.shape}: "
                f"inner dimensions {x.shape[1]} and {y.shape[0]} differ"
            )
    return ops.grouped_matmul(xs, ys)


def _differ(size: int | None, other: int | None) -> bool:
    """Whether both sizes are known, and are not the same."""
    return size != other and None not in (size, other)
