"""The public functions `matmul` and `matvec`."""

from typing import Any

import tensorflow as tf

from tf_csr_ops.python.functional import products
from tf_csr_ops.python.functional.semirings import Reduction
from tf_csr_ops.python.functional.sparse import Operand, Sparse, conjugate
from tf_csr_ops.python.matrix import arguments
from tf_csr_ops.python.matrix.csr_matrix import Row, wrap_if_sparse
from tf_csr_ops.python.matrix.operands import as_operands, as_sparse, is_sparse
from tf_csr_ops.python.matrix.selection import as_selection

_ALGORITHMS = ("auto", "eigen", "cusparse")
REDUCTIONS = ("sum", "mean", "max", "min")
_COMBINATIONS = ("multiply", "add")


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
    reduce: str = "sum",
    combine: str = "multiply",
    exclude: Any = None,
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
            the entries that are greater, and NaN. Like `top_k`, it needs a real dtype and makes
            the result sparse, also for dense operands. With the default `reduce`, the whole
            product is never held.
        algorithm: "auto" for our kernels, "eigen" for Eigen on the CPU, or "cusparse" for cuSPARSE
            on the GPU. The latter two form only the whole product of two sparse operands.
        reduce: "sum", "mean", "max" or "min" of the terms `combine(a[i, k], b[k, j])`, over the k
            at which the sparse operands store an entry. All but "sum" need a sparse operand. In a
            max or min, NaN wins, and the gradient goes to the winning term with the lowest k.
        combine: "multiply", or "add" for a max or min. An element with no terms is 0, but with
            "add" it is +inf for a min and -inf for a max.
        exclude: a sparse matrix, whose values are ignored. Its positions are left out of a sparse
            result, before `top_k` and `threshold` apply.

    Returns:
        With a mask, a `CSRMatrix` with the mask's pattern. Without one, two sparse operands give a
        `CSRMatrix` with an entry wherever two of their entries meet, even if its value is zero.
        Other operands give a dense tensor, or a `CSRMatrix` if there is a `top_k` or `threshold`.

    Raises:
        ValueError: if the shapes do not fit, an operand is both transposed and adjoint, `top_k` is
            negative, `threshold` is NaN, or an option does not apply to these operands.
        TypeError: if the dtypes differ, `mask` or `exclude` is dense, a flag is not a bool, or a
            complex dtype comes with `top_k`, `threshold`, a max or a min.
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

        The shortest paths of two steps, if the values are lengths:

        >>> print(csr.matmul(a, a, reduce="min", combine="add").values.numpy())
        [2. 3. 6.]
    """
    transposes = (
        arguments.transposes("a", transpose_a, adjoint_a),
        arguments.transposes("b", transpose_b, adjoint_b),
    )
    selects = top_k is not None or threshold is not None
    if algorithm not in _ALGORITHMS:
        raise ValueError(f"algorithm must be one of {_ALGORITHMS}, not {algorithm!r}")
    if algorithm != "auto" and (selects or mask is not None or not (is_sparse(a) and is_sparse(b))):
        raise ValueError(
            f"algorithm {algorithm!r} needs two sparse operands and no mask, top_k or threshold"
        )
    wrap = a._wrap_if_sparse if type(a) is Row else wrap_if_sparse  # A row times a matrix is a row.
    a, b = as_operands(a, b)
    a = conjugate(a) if adjoint_a else a
    b = conjugate(b) if adjoint_b else b
    selection = as_selection(top_k, threshold, a.dtype) if selects else None
    mask = None if mask is None else as_sparse(mask, "mask")
    excluded = None if exclude is None else as_sparse(exclude, "exclude")
    reduction = as_reduction(reduce, combine, a, b)
    if algorithm != "auto" and reduction is not None:
        raise ValueError(f"algorithm {algorithm!r} only sums, but reduce is {reduce!r}")
    return wrap(products.matmul(a, b, *transposes, mask, selection, algorithm, excluded, reduction))


def matvec(
    a: Any,
    x: Any,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    *,
    reduce: str = "sum",
    combine: str = "multiply",
) -> tf.Tensor:
    """Multiplies a matrix by dense vectors.

    Args:
        a: a sparse or dense matrix, [..., rows, columns].
        x: dense, [..., columns]. Its other axes broadcast with the batch axes of `a`, as in
            `tf.linalg.matvec`.
        transpose_a: whether to transpose the last two axes of `a` first.
        adjoint_a: whether to conjugate and transpose `a` first.
        reduce: "sum", "mean", "max" or "min", as for `matmul`.
        combine: "multiply" or "add", as for `matmul`.

    Returns:
        A dense tensor, [..., rows].

    Raises:
        ValueError: if the shapes do not fit, both flags are true, or `reduce` or `combine` does
            not apply.
        TypeError: if `x` is sparse, the dtypes differ, a flag is not a bool, or a max or min has
            a complex dtype.

    Example:
        >>> a = csr.CSRMatrix.from_dense([[1, 2], [0, 3]])
        >>> print(csr.matvec(a, [[1, 0], [1, 10]]).numpy())
        [[ 1.  0.]
         [21. 30.]]
    """
    transpose = arguments.transposes("a", transpose_a, adjoint_a)
    if not isinstance(x, tf.Tensor) and is_sparse(x):
        raise TypeError("x must be dense: matmul multiplies two sparse matrices")
    a, x = as_operands(a, x)
    reduction = as_reduction(reduce, combine, a, x)
    return products.matvec(conjugate(a) if adjoint_a else a, x, transpose, reduction)


def as_reduction(reduce: str, combine: str, a: Operand, b: Operand) -> Reduction | None:
    """None stands for ordinary arithmetic."""
    if not isinstance(reduce, str) or reduce not in REDUCTIONS:
        raise ValueError(f"reduce must be one of {REDUCTIONS}, not {reduce!r}")
    if not isinstance(combine, str) or combine not in _COMBINATIONS:
        raise ValueError(f"combine must be one of {_COMBINATIONS}, not {combine!r}")
    if reduce in ("max", "min"):
        arguments.check_real(a.dtype, f"reduce={reduce!r}")
    elif combine == "add":
        raise ValueError(f"combine='add' needs reduce to be 'max' or 'min', not {reduce!r}")
    if reduce == "sum":
        return None
    if not (isinstance(a, Sparse) or isinstance(b, Sparse)):
        raise ValueError(
            f"reduce={reduce!r} needs a sparse operand, whose entries say which terms there are"
        )
    return Reduction(reduce, combine)
