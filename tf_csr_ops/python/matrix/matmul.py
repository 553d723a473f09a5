"""The public functions `matmul` and `matvec`."""

from typing import Any

import tensorflow as tf

from tf_csr_ops.python.functional import products
from tf_csr_ops.python.functional.sparse import conjugate
from tf_csr_ops.python.matrix import arguments
from tf_csr_ops.python.matrix.csr_matrix import wrap_if_sparse
from tf_csr_ops.python.matrix.operands import as_operands, as_sparse, is_sparse
from tf_csr_ops.python.matrix.selection import as_selection

_ALGORITHMS = ("auto", "eigen", "cusparse")


def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    *,
    mask: Any = None,
    top_k: Any = None,
    threshold: Any = None,
    algorithm: str = "auto",
) -> Any:
    """Multiplies two matrices, each of which may be sparse or dense.

    Batch axes broadcast, and a dense vector is a row on the left and a column on the right, as in
    `numpy.matmul`. The product is differentiable in the values of both operands.

    Args:
        a: the left operand: sparse (a `CSRMatrix`, a `tf.SparseTensor` or a SciPy array) or dense.
            A NumPy or SciPy operand takes the dtype of the other.
        b: the right operand, of the same kinds.
        transpose_a: whether to transpose the last two axes of `a` first.
        transpose_b: the same for `b`.
        adjoint_a: whether to conjugate and transpose `a` first.
        adjoint_b: the same for `b`.
        mask: a sparse matrix, whose values are ignored. The product is computed only at its
            entries. It is repeated over the batch axes that it lacks.
        top_k: a number or a scalar tensor. Keeps this many of each row's entries, the largest by
            signed value. Ties go to the lower column, and NaN counts as largest.
        threshold: a number or a scalar tensor, which is first rounded to the result's dtype. Keeps
            the entries that are greater, and NaN. Like `top_k`, it applies after `mask`, to a
            sparse result of a real dtype.
        algorithm: "auto" for our kernels, "eigen" for Eigen on the CPU, or "cusparse" for cuSPARSE
            on the GPU. The latter two form only the whole product of two sparse operands.

    Returns:
        With a mask, a `CSRMatrix` with the mask's pattern. Without one, two sparse operands give a
        `CSRMatrix` with an entry wherever two of their entries meet, even if its value is zero, and
        any other operands give a dense tensor.

    Raises:
        ValueError: if the shapes do not fit, an operand is both transposed and adjoint, `top_k` is
            negative, `threshold` is NaN, or an option does not apply to these operands.
        TypeError: if the dtypes differ, the mask is dense, a flag is not a bool, or `top_k` or
            `threshold` is given with a complex dtype.
        tf.errors.InvalidArgumentError: if the shapes turn out not to fit when a graph runs, or
            without a mask if both operands are dense.
        tf.errors.ResourceExhaustedError: if the result does not fit in memory.

    Example:
        >>> a = csr.CSRMatrix.from_dense([[1, 2], [0, 3]])
        >>> print(csr.matmul(a, a, transpose_b=True).to_dense().numpy())
        [[5. 6.]
         [6. 9.]]

        Only the diagonal of that product, and only the largest entry of each row:

        >>> print(csr.matmul(a, a, transpose_b=True, mask=csr.eye(2)).values.numpy())
        [5. 9.]
        >>> print(csr.matmul(a, a, transpose_b=True, top_k=1).to_dense().numpy())
        [[0. 6.]
         [0. 9.]]
    """
    transposes = _transposes("a", transpose_a, adjoint_a), _transposes("b", transpose_b, adjoint_b)
    selects = top_k is not None or threshold is not None
    if algorithm not in _ALGORITHMS:
        raise ValueError(f"algorithm must be one of {_ALGORITHMS}, not {algorithm!r}")
    if algorithm != "auto" and (selects or mask is not None or not (is_sparse(a) and is_sparse(b))):
        raise ValueError(
            f"algorithm {algorithm!r} needs two sparse operands and no mask, top_k or threshold"
        )
    a, b = as_operands(a, b)
    a = conjugate(a) if adjoint_a else a
    b = conjugate(b) if adjoint_b else b
    selection = as_selection(top_k, threshold, a.dtype) if selects else None
    mask = None if mask is None else as_sparse(mask, "mask")
    return wrap_if_sparse(products.matmul(a, b, *transposes, mask, selection, algorithm))


def matvec(a: Any, x: Any, transpose_a: bool = False, adjoint_a: bool = False) -> tf.Tensor:
    """Multiplies a matrix by dense vectors.

    Args:
        a: a sparse or dense matrix, [..., rows, columns].
        x: dense, [..., columns]. Its other axes broadcast with the batch axes of `a`, as in
            `tf.linalg.matvec`.
        transpose_a: whether to transpose the last two axes of `a` first.
        adjoint_a: whether to conjugate and transpose `a` first.

    Returns:
        A dense tensor, [..., rows].

    Raises:
        ValueError: if the shapes do not fit, or both flags are true.
        TypeError: if `x` is sparse, the dtypes differ, or a flag is not a bool.

    Example:
        >>> a = csr.CSRMatrix.from_dense([[1, 2], [0, 3]])
        >>> print(csr.matvec(a, [[1, 0], [1, 10]]).numpy())
        [[ 1.  0.]
         [21. 30.]]
    """
    transpose = _transposes("a", transpose_a, adjoint_a)
    if not isinstance(x, tf.Tensor) and is_sparse(x):
        raise TypeError("x must be dense: matmul multiplies two sparse matrices")
    a, x = as_operands(a, x)
    return products.matvec(conjugate(a) if adjoint_a else a, x, transpose)


def _transposes(name: str, transpose: bool, adjoint: bool) -> bool:
    """Whether either flag transposes the operand with this name."""
    if transpose is False and adjoint is False:  # The usual case, kept quick for small products.
        return False
    transpose = arguments.as_flag(transpose, f"transpose_{name}")
    adjoint = arguments.as_flag(adjoint, f"adjoint_{name}")
    if transpose and adjoint:
        raise ValueError(f"only one of transpose_{name} and adjoint_{name} may be true")
    return transpose or adjoint
