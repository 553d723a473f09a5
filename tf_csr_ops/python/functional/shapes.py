"""The static shapes of results: what is known of them while a function is traced.

Each `of_...` function raises ValueError if the operands' shapes are known not to fit. Whatever is
not known until the graph runs is checked by the kernels.
"""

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


def of_diagonal(shape: tf.TensorShape) -> tf.TensorShape:
    if shape.rank is None:
        return shape
    return shape[:-2].concatenate([min(shape[-2:]) if shape[-2:].is_fully_defined() else None])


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


def merged(shapes: Sequence[tf.TensorShape], what: str) -> tf.TensorShape:
    """The one shape that all of `shapes` must be. `what` names it, for the error message."""
    common = UNKNOWN_SHAPE
    for index, shape in enumerate(shapes):
        if not common.is_compatible_with(shape):
            raise ValueError(f"member {index} has {what} {shape}, but those before have {common}")
        common = common.merge_with(shape)
    return common


def of_block_diagonal(blocks: Sequence[tf.TensorShape]) -> tf.TensorShape:
    batch = merged([UNKNOWN_SHAPE if b.rank is None else b[:-2] for b in blocks], "batch shape")
    sizes = zip(*map(_last_two, blocks), strict=True)
    return of_matrix(batch.concatenate([None if None in dims else sum(dims) for dims in sizes]))
