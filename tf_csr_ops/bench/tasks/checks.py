"""Whether a timed result is right."""

import numpy as np
import scipy.sparse as sp

from tf_csr_ops.bench.workloads.case import Case
from tf_csr_ops.bench.workloads.training_reference import Losses

_CHECKED_ROWS = 64  # More rows would catch rarer mistakes, but SciPy would take longer over them.
_RELATIVE_TOLERANCE = 1e-4  # Allows for float32 sums of many terms, in any order.
_FLOAT64_TOLERANCE = 1e-11
# Values are compared this many at a time. More would mean fewer calls of NumPy, but its temporary
# arrays would no longer stay in the cache.
_CACHED_VALUES = 2**16
# The relative tolerances of the first loss and of its change in one step, by device. The change is
# a small difference of two losses, and a GPU may round the operands of dense products to TF32.
_LOSS_TOLERANCES = {"cpu": (1e-5, 2e-3), "gpu": (5e-3, 2e-2)}


def rows_to_check(matrix: sp.csr_array) -> np.ndarray:
    """A random sample of rows, for a result that SciPy would take too long to form whole."""
    return np.random.default_rng(0).permutation(matrix.shape[0])[:_CHECKED_ROWS]


def find_mistake(actual: sp.csr_array, expected: sp.csr_array) -> str | None:
    if actual.shape != expected.shape or not np.array_equal(actual.indptr, expected.indptr):
        return "wrong result: the shape or the rows' sizes differ from SciPy's"
    if not np.array_equal(actual.indices, expected.indices):
        return "wrong result: the columns differ from SciPy's, or are not sorted"
    if actual.dtype != expected.dtype:
        return f"wrong result: the values are {actual.dtype}, not {expected.dtype}"
    return find_value_mistake(actual.data, expected.data)


def find_value_mistake(actual: np.ndarray, expected: np.ndarray) -> str | None:
    in_float64 = actual.dtype == expected.dtype == np.float64
    tolerance = _FLOAT64_TOLERANCE if in_float64 else _RELATIVE_TOLERANCE
    pieces = (slice(i, i + _CACHED_VALUES) for i in range(0, len(expected), _CACHED_VALUES))
    if actual.shape != expected.shape or not all(
        np.allclose(actual[piece], expected[piece], tolerance, 0) for piece in pieces
    ):
        return "wrong result: the values differ from SciPy's"
    return None


def find_min_plus_mistake(actual: sp.csr_array, case: Case, product: sp.csr_array) -> str | None:
    """The pattern must be that of the ordinary product. Only some rows' values are checked."""
    pattern = (
        sp.csr_array((product.data, actual.indices, actual.indptr), actual.shape)
        if actual.nnz == product.nnz
        else actual
    )
    if mistake := find_mistake(pattern, product):
        return mistake
    a, b = case.block_diagonal()
    for row in rows_to_check(a):
        steps = a[[row]]
        onward = b[steps.indices]
        lengths = onward.data + np.repeat(steps.data, np.diff(onward.indptr))
        order = np.lexsort((lengths, onward.indices))
        _, shortest = np.unique(onward.indices[order], return_index=True)
        if mistake := find_value_mistake(actual[[row]].data, lengths[order][shortest]):
            return mistake
    return None


def find_loss_mistake(actual: Losses, expected: Losses, device: str) -> str | None:
    of_first, of_change = _LOSS_TOLERANCES[device]
    for what, value, right, tolerance in (
        ("the first loss is", actual.first, expected.first, of_first),
        ("a step changes the loss by", actual.change, expected.change, of_change),
    ):
        if not np.isclose(value, right, tolerance, 0):
            return f"wrong result: {what} {value:.7g}, but NumPy gives {right:.7g}"
    return None


def find_gradient_mistake(
    by_a: np.ndarray, by_b: np.ndarray, case: Case, product: sp.csr_array
) -> str | None:
    """Checks the gradients of the sum of the product's squares.

    Only some rows are checked, since SciPy would have to form far more entries than the gradients
    have.
    """
    a, b = case.block_diagonal()
    sides = ("A", by_a, a, product, b.T.tocsr()), ("B", by_b, b, a.T.tocsr(), product)
    for name, actual, operand, left, right in sides:
        if actual.shape != operand.data.shape:
            return f"wrong result: {actual.size} gradients for the {operand.nnz} entries of {name}"
        rows = rows_to_check(operand)
        sample = sp.csr_array((actual, operand.indices, operand.indptr), operand.shape)[
            rows
        ].tocoo()
        expected = 2 * (left[rows].astype(np.float64) @ right)[sample.row, sample.col]
        if sample.nnz and not np.allclose(sample.data, expected, rtol=_RELATIVE_TOLERANCE, atol=0):
            return f"wrong result: the gradient by {name} differs from SciPy's"
    return None
