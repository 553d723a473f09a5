"""`matmul` and `matvec`: their arguments, and which product serves them."""

from typing import Any

import tensorflow as tf

from tf_csr_ops.python.functional import dense_products, shapes, sparse_products
from tf_csr_ops.python.functional.masks import as_mask
from tf_csr_ops.python.matrix import arguments
from tf_csr_ops.python.matrix.csr_matrix import (
    CSRMatrix,
    arrays_of,
    as_operands,
    assemble,
    is_sparse,
)
from tf_csr_ops.python.matrix.selection import as_selection, select
from tf_csr_ops.python.runtime import ops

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
    """Multiplies matrices. Batch axes and dense vectors follow `numpy.matmul`.

    Args:
        a, b: each sparse (a CSRMatrix, a tf.SparseTensor or SciPy's) or dense. NumPy and SciPy
            operands take the other's dtype.
        transpose_a, transpose_b: whether to transpose the operand's last two axes first.
        adjoint_a, adjoint_b: whether to conjugate and transpose it.
        mask: a sparse matrix, whose values are ignored. The product is computed only at its
            entries. It is repeated over batch axes that it lacks.
        top_k: keeps this many of each row's entries, the largest by signed value. Ties go to the
            lower column, and NaN counts as largest.
        threshold: keeps the entries that are greater, once it is rounded to their dtype, and NaN.
            Like `top_k`, it applies after `mask`, to a sparse result of a real dtype.
        algorithm: "auto" for our kernels, "eigen" for Eigen on the CPU, or "cusparse" for cuSPARSE
            on the GPU. The latter two form only the whole product of sparse operands.

    Returns:
        With a mask, a CSRMatrix with its pattern. Else, for sparse operands, a CSRMatrix with an
        entry wherever two stored entries meet; and otherwise a dense tensor.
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
    a, b = _conj(a) if adjoint_a else a, _conj(b) if adjoint_b else b
    both_sparse = isinstance(a, CSRMatrix) and isinstance(b, CSRMatrix)
    selection = as_selection(top_k, threshold, a.dtype) if selects else None

    if mask is not None:
        masked = sparse_products.masked if both_sparse else dense_products.masked
        product = masked(a, b, as_mask(mask), *transposes)
        return product if selection is None else select(product, selection)
    if both_sparse:
        if selection is None:
            return sparse_products.whole(a, b, *transposes, algorithm)
        return sparse_products.selected(a, b, *transposes, selection)
    if selects:
        raise ValueError("top_k and threshold need a sparse result: two sparse operands, or a mask")
    return dense_products.whole(a, b, *transposes)


def matvec(a: Any, x: Any, transpose_a: bool = False, adjoint_a: bool = False) -> tf.Tensor:
    """Multiplies a matrix, sparse or dense, by the dense vectors along the last axis of `x`.

    The other axes of `x` broadcast with the batch axes of `a`, as in `tf.linalg.matvec`.
    """
    transpose = _transposes("a", transpose_a, adjoint_a)
    if not isinstance(x, tf.Tensor) and is_sparse(x):
        raise TypeError("x must be dense: matmul multiplies two sparse matrices")
    a, x = as_operands(a, x)
    a = _conj(a) if adjoint_a else a
    if isinstance(a, CSRMatrix):
        return dense_products.spmm(a, x, transpose, vectors=True)
    shapes.of_matvec(a.shape, x.shape, transpose)
    return tf.linalg.matvec(a, x, transpose)


def _transposes(name: str, transpose: bool, adjoint: bool) -> bool:
    transpose = arguments.as_flag(transpose, f"transpose_{name}")
    adjoint = arguments.as_flag(adjoint, f"adjoint_{name}")
    if transpose and adjoint:
        raise ValueError(f"only one of transpose_{name} and adjoint_{name} may be true")
    return transpose or adjoint


def _conj(x: Any) -> Any:
    return assemble(arrays_of(x).conj(), x.shape) if isinstance(x, CSRMatrix) else ops.conj(x)
