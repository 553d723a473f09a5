"""The CPU's attention with each size of vector register, which TensorFlow cannot choose."""

import numpy as np
import pytest
from oracle import random_batch

from tf_csr_ops import _native

PARAMETER = 0.25  # The scale of a dot product, or the negative slope.
ROWS, COLUMNS = 12, 150


@pytest.fixture(params=["dot", "additive"])
def score(request):
    return request.param


@pytest.fixture
def mask():
    lengths = [0, 1, 2, 7, 8, 9, 63, 64, 65, 140, 3, 0]
    return random_batch(np.random.default_rng(0), (ROWS, COLUMNS), lengths).tall


def operands(score, heads, size, dtype):
    """The query, the key, the value and the gradient by the output."""
    rng, last = np.random.default_rng(1), (heads, size) if score == "dot" else (heads,)
    shapes = (ROWS, *last), (COLUMNS, *last), (COLUMNS, heads, size), (ROWS, heads, size)
    return [rng.uniform(-1, 1, shape).astype(dtype) for shape in shapes]


def ours(score, mask, query, key, value, grad, **options):
    """The output, and the gradients by the query, the key and the value."""

    def pattern(m):
        return m.shape, m.indptr.astype(np.int64), m.indices.astype(np.int32)

    inputs = {"query": query, "key": key, "value": value, "bias": np.zeros(0, value.dtype)}
    inputs |= {"score": score, "mask": pattern(mask), "parameter": np.float64(PARAMETER)}
    inputs |= {"seed": np.zeros(2, np.int64), "dropout": np.float64(0), **options}
    output = _native.prepare("TfCsrAttention", **inputs)()
    # Only a bias and dropout read the positions.
    inputs |= {"grad": grad, "transposed": pattern(mask.T.tocsr()), "positions": np.zeros(mask.nnz)}
    return output, *_native.prepare("TfCsrAttentionGradients", **inputs)()[:3]


def dense(score, mask, *arrays):
    """The same in dense float64 algebra."""
    query, key, value, grad = (array.astype(np.float64) for array in arrays)
    is_dot = score == "dot"
    matches = np.einsum("ihd,jhd->ijh", query, key) if is_dot else query[:, None] + key
    slopes = PARAMETER if is_dot else np.where(matches > 0, 1, PARAMETER)
    stored = np.zeros((*mask.shape, 1))
    stored[mask.tocoo().coords] = 1
    weights = np.exp(slopes * matches) * stored
    shares = weights / np.maximum(weights.sum(1, keepdims=True), 1e-300)
    by_share = np.einsum("ihd,jhd->ijh", grad, value)
    by_match = slopes * shares * (by_share - (shares * by_share).sum(1, keepdims=True))
    return (
        np.einsum("ijh,jhd->ihd", shares, value),
        np.einsum("ijh,jhd->ihd", by_match, key) if is_dot else by_match.sum(1),
        np.einsum("ijh,ihd->jhd", by_match, query) if is_dot else by_match.sum(0),
        np.einsum("ijh,ihd->jhd", shares, grad),
    )


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(np.float16, 4e-3), (np.float32, 1e-5), (np.float64, 1e-13)]
)
def test_heads_and_sizes(vector_bytes, score, mask, dtype, tolerance):
    for heads in 1, 2, 3, 4, 7, 8, 11:
        for size in 1, 3, 5, 16, 37:
            arrays = operands(score, heads, size, dtype)
            actual = ours(score, mask, *arrays, vector_bytes=vector_bytes)
            for one, other in zip(actual, dense(score, mask, *arrays), strict=True):
                np.testing.assert_allclose(one, other, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("size", [1, 5, 19])
def test_nan_stays_in_its_head(vector_bytes, score, mask, size):
    """A register may cover the cells of several heads."""
    arrays = operands(score, 9, size, np.float32)
    clean = ours(score, mask, *arrays, vector_bytes=vector_bytes)
    for array in arrays:
        array[:, 1::2] = np.nan
    for one, other in zip(
        ours(score, mask, *arrays, vector_bytes=vector_bytes), clean, strict=True
    ):
        np.testing.assert_array_equal(one[:, ::2], other[:, ::2])
        assert np.isnan(one[1:-1, 1::2]).any()
