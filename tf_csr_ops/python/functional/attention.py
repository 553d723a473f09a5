"""Attention on a mask: the shapes of its operands, and how their batch axes broadcast."""

import functools

import tensorflow as tf

from tf_csr_ops.python.functional.sparse import Sparse
from tf_csr_ops.python.runtime import ops, tf_private

# For each kind of score, the axes of the query, key and value that follow their batch axes.
_VALUE_AXES = ("columns", "heads", "width")
_AXES: dict[str, dict[str, tuple[str, ...]]] = {
    "dot": {
        "query": ("rows", "heads", "depth"),
        "key": ("columns", "heads", "depth"),
        "value": _VALUE_AXES,
    },
    "additive": {"query": ("rows", "heads"), "key": ("columns", "heads"), "value": _VALUE_AXES},
}


def attend(
    score: str,
    dense: dict[str, tf.Tensor],
    mask: Sparse,
    bias: tf.Tensor | None,
    parameter: tf.Tensor,
    seed: tf.Tensor,
    dropout: tf.Tensor,
) -> tf.Tensor:
    """`dense` has the query, key and value by those names."""
    axes = _AXES[score] | {"mask": ("rows", "columns")}
    given = {name: x.shape for name, x in dense.items()} | {"mask": mask.shape}
    sizes = _named_sizes(given, axes)
    if bias is not None:
        _check_bias(bias.shape, mask.col_indices.shape[0], sizes["heads"])
    batches = {name: _batch_of(shape, len(axes[name])) for name, shape in given.items()}
    batch = _common_batch(batches, given)

    pattern = mask.pattern()
    if not all(batch.is_fully_defined() and batches[name] == batch for name in dense):
        dims = {name: tf.shape(x, tf.int32) for name, x in dense.items()} | {
            "mask": pattern.dense_shape
        }
        # If the shapes do not broadcast, TensorFlow's error shows this name.
        with tf.name_scope("batch_axes_of_query_key_value_and_mask"):
            common = functools.reduce(
                tf.broadcast_dynamic_shape, (dims[name][: -len(axes[name])] for name in dims)
            )
        dense = {
            name: tf.broadcast_to(x, tf.concat([common, dims[name][-len(axes[name]) :]], 0))
            for name, x in dense.items()
        }
    query, key, value = dense.values()
    any_bias = tf.zeros([0], value.dtype) if bias is None else bias
    inputs = ops.AttentionInputs(query, key, value, any_bias, pattern, parameter, seed, dropout)
    output = ops.attention(inputs, score, has_bias=bias is not None)
    if not isinstance(output, tf_private.EagerTensor):
        output.set_shape(batch.concatenate([sizes["rows"], sizes["heads"], sizes["width"]]))
    return output


def _named_sizes(
    given: dict[str, tf.TensorShape], axes: dict[str, tuple[str, ...]]
) -> dict[str, int | None]:
    """The size of each named axis, where it is known. All operands must agree on it."""
    known: dict[str, tuple[int, str]] = {}  # Each size, and the first operand that has it.
    for name, shape in given.items():
        if shape.rank is None:
            continue
        if shape.rank < len(axes[name]):
            raise ValueError(f"{name} must be [..., {', '.join(axes[name])}], not of shape {shape}")
        for axis, size in zip(axes[name], shape[-len(axes[name]) :], strict=True):
            if size is not None and known.setdefault(axis, (size, name))[0] != size:
                first_size, first = known[axis]
                raise ValueError(
                    f"{first} and {name} differ in their {axis}, {first_size} and {size}: "
                    f"their shapes are {given[first]} and {shape}"
                )
    return {axis: known.get(axis, [None])[0] for axis in ("rows", "heads", "width")}


def _check_bias(bias: tf.TensorShape, nnz: int | None, heads: int | None) -> None:
    if not (bias.is_compatible_with([nnz]) or bias.is_compatible_with([nnz, heads])):
        raise ValueError(
            f"bias must be [nnz] or [nnz, heads], here [{nnz}] or [{nnz}, {heads}], not {bias}"
        )


def _batch_of(shape: tf.TensorShape, other_axes: int) -> tf.TensorShape:
    return shape if shape.rank is None else shape[:-other_axes]


def _common_batch(
    batches: dict[str, tf.TensorShape], given: dict[str, tf.TensorShape]
) -> tf.TensorShape:
    try:
        return functools.reduce(tf.broadcast_static_shape, batches.values())
    except ValueError:
        shapes = ", ".join(f"{name} {shape}" for name, shape in given.items())
        raise ValueError(f"the batch axes do not broadcast: the shapes are {shapes}") from None
