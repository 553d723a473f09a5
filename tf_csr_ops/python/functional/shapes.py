"""The static shapes of results: what is known of them while a function is traced.

Each `of_...` function raises ValueError if the operands' shapes are known not to fit. Whatever is
not known until the graph runs is checked by the kernels.
"""

import collections
import functools
import operator
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tf_csr_ops.python.runtime.arrays import UNKNOWN_SHAPE, transposed_shape

MAX_DIMENSION = 2**31 - 1

# Working out a shape can take as long as a small product, so the results of recent calls are kept.
# A larger cache would serve programs with more distinct shapes, and hold more memory.
cached = functools.lru_cache(maxsize=256)


def of_matrix(shape: tf.TensorShape) -> tf.TensorShape:
    """Returns `shape`, after checking that a matrix or a batch of matrices can have it."""
    if shape.rank is None:
        return shape
    if shape.rank < 2:
        raise ValueError(f"a matrix has rank 2 or more, not shape {shape}")
    if any(dim is not None and dim > MAX_DIMENSION for dim in shape):
        raise ValueError(f"shape {shape} has a dimension above {MAX_DIMENSION}")
    return shape


def known_rank(shape: tf.TensorShape, purpose: str) -> int:
    """The rank, which must be known. `purpose` says what needs it, for the error message."""
    if shape.rank is None:
        raise ValueError(f"{purpose} needs a matrix whose rank is known while tracing")
    return int(shape.rank)


def _last_two(shape: tf.TensorShape) -> tf.TensorShape:
    return shape.with_rank(2) if shape.rank is None else shape[-2:]


def _with_common_batch(
    a: tf.TensorShape, b: tf.TensorShape, last_two: tf.TensorShape, problem: str
) -> tf.TensorShape:
    """Broadcasts the batch axes of `a` and `b`, and appends `last_two`."""
    if a.rank is None or b.rank is None:
        return UNKNOWN_SHAPE
    try:
        return tf.broadcast_static_shape(a[:-2], b[:-2]).concatenate(last_two)
    except ValueError:
        raise ValueError(f"{problem}: their batch dimensions do not broadcast") from None


@cached
def of_product(
    a: tf.TensorShape, b: tf.TensorShape, transpose_a: bool, transpose_b: bool
) -> tf.TensorShape:
    a, b = of_matrix(a), of_matrix(b)
    rows, a_inner = _last_two(transposed_shape(a) if transpose_a else a)
    b_inner, cols = _last_two(transposed_shape(b) if transpose_b else b)
    a_text, b_text = (
        f"{shape}{' (transposed)' * flag}" for shape, flag in ((a, transpose_a), (b, transpose_b))
    )
    problem = f"cannot multiply shapes {a_text} and {b_text}"
    if None not in (a_inner, b_inner) and a_inner != b_inner:
        raise ValueError(f"{problem}: inner dimensions {a_inner} and {b_inner} differ")
    return _with_common_batch(a, b, tf.TensorShape([rows, cols]), problem)


@cached
def of_pair(a: tf.TensorShape, b: tf.TensorShape, verb: str) -> tf.TensorShape:
    """For two matrices that are combined entry by entry. `verb` says how, for the error message."""
    problem = f"cannot {verb} shapes {a} and {b}"
    if not _last_two(a).is_compatible_with(_last_two(b)):
        raise ValueError(f"{problem}: their last two dimensions differ")
    return _with_common_batch(a, b, _last_two(a).merge_with(_last_two(b)), problem)


def of_masked(product: tf.TensorShape, mask: tf.TensorShape) -> tf.TensorShape:
    return of_pair(product, mask, "mask a product: the two have")


@cached
def of_matvec(a: tf.TensorShape, x: tf.TensorShape, transpose_a: bool) -> tf.TensorShape:
    if x.rank == 0:
        raise ValueError("a vector has rank 1 or more, not shape ()")
    rows, inner = _last_two(transposed_shape(of_matrix(a)) if transpose_a else of_matrix(a))
    problem = f"cannot multiply shape {a}{' (transposed)' * transpose_a} by vectors of shape {x}"
    column = x.concatenate([1])
    if None not in (inner, size := _last_two(column)[0]) and inner != size:
        raise ValueError(f"{problem}: inner dimensions {inner} and {size} differ")
    return _with_common_batch(a, column, tf.TensorShape([rows]), problem)


def of_kron(a: tf.TensorShape, b: tf.TensorShape) -> tf.TensorShape:
    pairs = zip(_last_two(a), _last_two(b), strict=True)
    last_two = tf.TensorShape([None if None in (m, n) else m * n for m, n in pairs])
    problem = f"cannot form the Kronecker product of shapes {a} and {b}"
    return of_matrix(_with_common_batch(a, b, last_two, problem))


def check_scale(matrix: tf.TensorShape, scale: tf.TensorShape) -> None:
    """Checks that `scale` broadcasts to the matrix's shape, without making that larger."""
    if not _broadcasts_to(matrix, scale):
        raise ValueError(f"a scale of shape {scale} does not broadcast to the matrix's {matrix}")


def check_exclusion(result: tf.TensorShape, excluded: tf.TensorShape) -> None:
    """Checks that `excluded` has the result's rows and columns, and no batch axes that it lacks."""
    same_size = _last_two(result).is_compatible_with(_last_two(excluded))
    if not (same_size and _broadcasts_to(result, excluded)):
        raise ValueError(f"exclude has shape {excluded}, which does not fit the result's {result}")


def _broadcasts_to(whole: tf.TensorShape, part: tf.TensorShape) -> bool:
    if whole.rank is None or part.rank is None:
        return True
    pairs = zip(reversed(whole.as_list()), reversed(part.as_list()), strict=False)
    return part.rank <= whole.rank and all(w is None or p in (None, 1, w) for w, p in pairs)


def of_diagonal(shape: tf.TensorShape, offset: int | None) -> tf.TensorShape:
    rows, cols = _last_two(shape)
    if rows is None or cols is None or offset is None:
        return shape[:-2].concatenate([None])
    return shape[:-2].concatenate([max(min(rows, cols, rows + offset, cols - offset), 0)])


def chosen_axes(shape: tf.TensorShape, axis: int | Sequence[int] | None) -> list[int]:
    """The axes that a reduction names, counted from the front."""
    rank = known_rank(shape, "a reduction over axes")
    given = range(rank) if axis is None else np.atleast_1d(axis).tolist()
    if any(isinstance(each, bool) for each in given):
        raise TypeError(f"an axis must be an integer, not {axis}: pass keepdims by name")
    axes = {operator.index(each) % rank for each in given if -rank <= each < rank}
    if len(axes) != len(given):
        raise ValueError(f"axis {axis} is repeated, or outside a matrix of shape {shape}")
    return sorted(axes)


def of_joined(members: Sequence[tf.TensorShape], axes: Sequence[int]) -> tf.TensorShape:
    """Sizes add up along `axes`, and must agree along the others. No axes means a new first one."""
    # Thousands of members mostly share a few shapes. Each is checked once, as a plain tuple.
    counts = collections.Counter(members)
    known = {shape: tuple(shape) for shape in counts if shape.rank is not None}
    if not known:
        return UNKNOWN_SHAPE
    first = next(iter(known))
    dims = list(known[first])
    if any(not -len(dims) <= axis < len(dims) for axis in axes):
        raise ValueError(f"axis {axes[0]} is outside a matrix of shape {first}")
    summed = [axis % len(dims) for axis in axes]
    agreed = [axis for axis in range(len(dims)) if axis not in summed]
    for shape, own in known.items():
        if len(own) != len(dims) or any(_differ(own[axis], dims[axis]) for axis in agreed):
            rule = f"may differ only along the axes {summed}" if axes else "must be equal"
            raise ValueError(
                f"member {members.index(shape)} has shape {shape}, but member "
                f"{members.index(first)} has {first}, and their shapes {rule}"
            )
        for axis in agreed:
            dims[axis] = own[axis] if dims[axis] is None else dims[axis]
    for axis in summed:
        is_known = len(known) == len(counts) and all(
            own[axis] is not None for own in known.values()
        )
        dims[axis] = (
            sum(own[axis] * counts[shape] for shape, own in known.items()) if is_known else None
        )
    return of_matrix(tf.TensorShape(dims if axes else [len(members), *dims]))


def _differ(one: int | None, other: int | None) -> bool:
    return one != other and one is not None and other is not None


def check_padding(
    shape: tf.TensorShape, nnz: int | None, padded: tf.TensorShape, padded_nnz: int | None
) -> None:
    if shape.rank is not None and padded.rank is not None:
        pairs = zip(shape, padded, strict=False)
        if shape.rank != padded.rank or any(None not in (m, n) and m > n for m, n in pairs):
            raise ValueError(f"cannot pad shape {shape} to {padded}")
    if nnz is None or padded_nnz is None:
        return
    problem = f"cannot pad {nnz} entries to {padded_nnz}"
    if padded_nnz < nnz:
        raise ValueError(problem)
    if shape.is_fully_defined() and padded.is_fully_defined():
        room = (padded[:-1].num_elements() - shape[:-1].num_elements()) * padded[-1]
        if padded_nnz - nnz > room:
            raise ValueError(
                f"{problem}: the rows that shape {padded} adds to {shape} have room for only "
                f"{room} more"
            )


def check_graph_to_sample(shape: tf.TensorShape) -> None:
    rows, cols = _last_two(shape)
    if shape.rank not in (2, None) or (None not in (rows, cols) and rows > cols):
        raise ValueError(
            f"neighbours are sampled from one matrix with a column for each row, not shape {shape}"
        )
