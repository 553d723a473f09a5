"""The functions that rearrange, select from or join matrices."""

from typing import Any

import numpy as np
import tensorflow as tf

from tf_csr_ops.python.functional import shapes, structure
from tf_csr_ops.python.matrix import arguments, combine
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix, wrap
from tf_csr_ops.python.matrix.dispatch.reductions import as_known_axes
from tf_csr_ops.python.matrix.dispatch.registry import stands_in_for
from tf_csr_ops.python.matrix.fields import unwrap


@stands_in_for(tf.transpose, "a")
def _transpose(a: CSRMatrix, perm: Any = None, conjugate: bool = False) -> CSRMatrix:
    """As for a tensor, it reverses all the axes by default. `a.T` swaps only the last two."""
    rank = shapes.known_rank(a.shape, "tf.transpose")
    given = range(rank)[::-1] if perm is None else as_known_axes(perm)
    order = [arguments.as_known(axis, "an axis") for axis in given]
    order = [axis + rank if axis < 0 else axis for axis in order]
    if sorted(order) != list(range(rank)):
        raise ValueError(f"perm {given} is not an order of the axes of shape {a.shape}")
    return wrap(structure.permute_axes(unwrap(a.conj() if conjugate else a), order))


@stands_in_for(tf.linalg.matrix_transpose, "a")
def _matrix_transpose(a: CSRMatrix, name: str = "", conjugate: bool = False) -> CSRMatrix:
    return a.H if conjugate else a.T


@stands_in_for(tf.linalg.adjoint, "matrix")
def _adjoint(matrix: CSRMatrix) -> CSRMatrix:
    return matrix.H


@stands_in_for(tf.gather, "params")
def _gather(
    params: CSRMatrix,
    indices: Any,
    validate_indices: Any = None,
    axis: Any = None,
    batch_dims: int = 0,
) -> Any:
    if batch_dims != 0:
        raise ValueError(f"tf.gather of a CSRMatrix takes no batch_dims, but got {batch_dims}")
    given_axis = 0 if axis is None else arguments.as_known(axis, "axis")
    (chosen,) = shapes.chosen_axes(params.shape, given_axis)
    indices = arguments.as_signed_indices(indices, "indices")
    # Unlike `m[indices]`, tf.gather does not count from the end. Users pad their indices with -1.
    if (known := tf.get_static_value(indices)) is None:
        lowest = tf.reduce_min(indices)
        problem = ["tf.gather takes no negative index, but got", lowest]
        with tf.device("CPU"):
            check = tf.raw_ops.Assert(condition=lowest >= 0, data=problem)
        with tf.control_dependencies([check]):
            indices = tf.identity(indices)
    elif np.any(known < 0):
        raise IndexError(f"tf.gather takes no negative index, but got {known.min()}")
    return params[(*[slice(None)] * chosen, indices)]


@stands_in_for(tf.concat, "values", kind=list[CSRMatrix])
def _concat(values: list[Any], axis: Any) -> CSRMatrix:
    return combine.concat(values, axis)


@stands_in_for(tf.stack, "values", kind=list[CSRMatrix])
def _stack(values: list[Any], axis: Any = 0) -> CSRMatrix:
    stacked = combine.stack(values)
    if (given_axis := arguments.as_known(axis, "axis")) == 0:
        return stacked
    (place,) = shapes.chosen_axes(stacked.shape, given_axis)
    order = list(range(1, stacked.shape.rank))
    return wrap(structure.permute_axes(unwrap(stacked), [*order[:place], 0, *order[place:]]))
