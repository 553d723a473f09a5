"""The public functions that make or keep diagonals: `eye`, `diags`, `triu` and `tril`."""

from typing import Any

import numpy as np
import tensorflow as tf

from tf_csr_ops.python.functional import combine, numbers, structure
from tf_csr_ops.python.functional.numbers import Number
from tf_csr_ops.python.functional.shapes import MAX_DIMENSION
from tf_csr_ops.python.matrix import arguments, dtypes
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix, wrap
from tf_csr_ops.python.matrix.operands import as_sparse, is_sparse


def eye(n: Any, columns: Any = None, dtype: Any = None) -> CSRMatrix:
    """Makes a matrix with ones on its main diagonal.

    Args:
        n: the number of rows, as an integer or a scalar tensor.
        columns: the number of columns, by default `n`. The dtype may stand here instead, as in
            `eye(3, tf.float64)`.
        dtype: the dtype of the values, by default float32.

    Returns:
        A `CSRMatrix` of shape [n, columns].

    Raises:
        ValueError: if a size is negative, or 2**31 or more.
        TypeError: if a size is not an integer, or the dtype is not supported or is given twice.

    Example:
        >>> print(csr.eye(2, 3).to_dense().numpy())
        [[1. 0. 0.]
         [0. 1. 0.]]
    """
    if dtypes.names_a_dtype(columns):
        if dtype is not None:
            raise TypeError(f"eye got two dtypes, {columns!r} and {dtype!r}")
        columns, dtype = None, columns
    dtype = tf.float32 if dtype is None else arguments.value_dtype(dtype)
    rows, cols = _as_size([n, n if columns is None else columns])
    return wrap(combine.from_diagonals({0: tf.ones([1], dtype)}, rows, cols, dtype))


def diags(diagonals: Any, offsets: Any = 0, shape: Any = None, dtype: Any = None) -> CSRMatrix:
    """Makes a matrix from its diagonals, as `scipy.sparse.diags_array` does.

    Args:
        diagonals: the values of one diagonal, or if `offsets` is a list, of one for each offset.
            A single value is repeated, and a diagonal that is too long is cut. An array or a tensor
            may have batch axes, as [..., length].
        offsets: an integer or a list of them, which are positive above the main diagonal.
        shape: the numbers of rows and columns. By default the matrix is square, and just holds the
            first diagonal.
        dtype: the dtype to cast the values to.

    Returns:
        A `CSRMatrix` that stores every position of those diagonals, also where the value is zero.

    Raises:
        ValueError: if a diagonal is too short, an offset is repeated or outside the shape, or there
            is not one offset for each diagonal.
        TypeError: if an offset is not a known integer, or the dtypes differ or are not supported.

    Example:
        >>> print(csr.diags([-1, [2, 3, 4]], offsets=[1, 0], shape=[3, 3]).to_dense().numpy())
        [[ 2. -1.  0.]
         [ 0.  3. -1.]
         [ 0.  0.  4.]]
    """
    by_offset = _by_offset(diagonals, offsets)
    dtype = (
        arguments.common_dtype(list(by_offset.values()))
        if dtype is None
        else arguments.value_dtype(dtype)
    )
    by_offset = {k: arguments.as_values(each, dtype) for k, each in by_offset.items()}
    if shape is not None:
        rows, cols = _as_size(shape)
    elif by_offset:
        offset, first = next(iter(by_offset.items()))
        rows = cols = abs(offset) + (1 if first.shape.rank == 0 else numbers.dimension(first, -1))
    else:
        raise ValueError("without any diagonals, diags needs a shape")
    return wrap(combine.from_diagonals(by_offset, rows, cols, dtype))


def triu(m: Any, k: Any = 0) -> CSRMatrix:
    """Keeps the entries on and above a diagonal of each member.

    Args:
        m: a sparse matrix.
        k: the diagonal's offset, as a number or a scalar tensor. It is positive above the main one.

    Returns:
        A `CSRMatrix` of the same shape.

    Raises:
        TypeError: if `m` is dense, or `k` is not an integer.

    Example:
        >>> print(csr.triu(csr.CSRMatrix.from_dense([[1, 2], [3, 4]])).to_dense().numpy())
        [[1. 2.]
         [0. 4.]]
    """
    offset = arguments.as_number(k, "k")
    return wrap(structure.band(as_sparse(m, "m"), offset, MAX_DIMENSION))


def tril(m: Any, k: Any = 0) -> CSRMatrix:
    """Keeps the entries on and below a diagonal of each member.

    Args:
        m: a sparse matrix.
        k: the diagonal's offset, as a number or a scalar tensor. It is positive above the main one.

    Returns:
        A `CSRMatrix` of the same shape.

    Raises:
        TypeError: if `m` is dense, or `k` is not an integer.

    Example:
        >>> print(csr.tril(csr.CSRMatrix.from_dense([[1, 2], [3, 4]])).to_dense().numpy())
        [[1. 0.]
         [3. 4.]]
    """
    offset = arguments.as_number(k, "k")
    return wrap(structure.band(as_sparse(m, "m"), -MAX_DIMENSION, offset))


def _by_offset(diagonals: Any, offsets: Any) -> dict[int, Any]:
    if is_sparse(diagonals):
        raise TypeError("diagonals must be dense: a matrix's own are m.diagonal(k)")
    offsets = tf.get_static_value(offsets) if tf.is_tensor(offsets) else offsets
    if offsets is None:
        raise TypeError("offsets must be known while tracing")
    is_list = isinstance(diagonals, list | tuple)
    if np.ndim(offsets) == 0:
        offsets = [offsets]
        has_several = is_list and any(
            len(getattr(x, "shape", ())) or isinstance(x, list | tuple) for x in diagonals
        )
        diagonals = diagonals if has_several else [diagonals]
    elif tf.is_tensor(diagonals):
        diagonals = tf.unstack(diagonals, diagonals.shape[0] or len(offsets))
    if len(diagonals) != len(offsets):
        raise ValueError(f"there are {len(diagonals)} diagonals, but {len(offsets)} offsets")
    offsets = [arguments.as_known(offset, "an offset") for offset in offsets]
    if len(set(offsets)) < len(offsets):
        raise ValueError(f"the offsets {offsets} repeat one")
    return dict(zip(offsets, diagonals, strict=True))


def _as_size(shape: Any) -> list[Number]:
    dims, static_shape = arguments.as_shape(shape)
    if static_shape.rank not in (2, None):
        raise ValueError(f"the shape must be rows and columns, not {static_shape}")
    return [dims[i] if n is None else n for i, n in enumerate(static_shape.with_rank(2))]
