"""Under op determinism, the sums that many threads share: hubs, masks and a product's gradients.

The GPU adds those as fixed-point integers, so the tests also give it terms of awkward sizes.
"""

import math

import numpy as np
import pytest
import tensorflow as tf
from matrices import from_matrix, representable, storage_dtype, to_matrix
from oracle import Batch, assert_is_product, random_batch
from row_kinds import ROW_KINDS

import tf_csr_ops as csr

pytestmark = pytest.mark.usefixtures("fixed_order")

# With this many terms in its only row, a product is a hub.
HUB_TERMS = 2**18


def product_and_gradients(m, n):
    with tf.GradientTape() as tape:
        tape.watch([m, n])
        product = m @ n
        masked = csr.matmul(m, n, mask=product)
    return [product, masked, *tape.gradient(masked.values, [m, n], product.values)]


@pytest.mark.parametrize("kind", ["crowded_rows", "one_very_long_row"])
def test_the_bits_repeat(rng, dtype, kind):
    a, b = (representable(m, dtype) for m in ROW_KINDS[kind](rng, storage_dtype(dtype)))
    operands = to_matrix(a, dtype), to_matrix(b, dtype)
    first = product_and_gradients(*operands)
    for product in first[:2]:
        assert_is_product(from_matrix(product), a, b, dtype.as_numpy_dtype)
    for _ in range(3):
        for again, expected in zip(product_and_gradients(*operands), first, strict=True):
            assert again.values.numpy().tobytes() == expected.values.numpy().tobytes()


def column_sums(terms, masked):
    """Sums the columns of a dense array, as a row of ones times that array."""
    terms = np.asarray(terms)
    ones = csr.CSRMatrix.from_dense(np.ones((1, len(terms)), terms.dtype))
    b = to_matrix(Batch.of(np.ones_like(terms)).with_values(terms.ravel()))
    mask = csr.CSRMatrix.from_dense(np.ones((1, terms.shape[1]))) if masked else None
    return csr.matmul(ones, b, mask=mask).values.numpy()


@pytest.mark.parametrize("masked", [False, True], ids=["hub", "masked"])
@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_each_sum_is_accurate_at_its_own_scale(rng, real, masked):
    info, columns = np.finfo(real), 512
    # The columns range over nearly all exponents, and the terms of each over forty.
    exponents = np.linspace(info.minexp + 45, info.maxexp - 12, columns).astype(int)
    shape = (HUB_TERMS // columns, columns)
    terms = np.ldexp(rng.uniform(1, 2, shape), exponents - rng.integers(40, size=shape))
    terms = (terms * rng.choice([-1, 1], shape)).astype(real)
    exact = np.array([math.fsum(column) for column in terms.T])
    error = abs(column_sums(terms, masked) - exact)
    assert (error <= 4 * info.eps * abs(terms).sum(0, np.float64)).all()


@pytest.mark.parametrize("masked", [False, True], ids=["hub", "masked"])
@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_sums_of_extreme_terms(real, masked):
    largest, below_two = np.finfo(real).max, np.nextafter(real(2), real(0))
    cases = [
        ([np.inf, 1], np.inf),
        ([-np.inf, largest], -np.inf),
        ([np.inf, -np.inf], np.nan),
        ([np.nan, np.inf], np.nan),
        ([largest, largest], np.inf),
        ([largest, -largest], 0),
        ([-largest, 0], -largest),
        ([below_two, 0], below_two),
        ([0, 0], 0),
    ]
    terms = np.zeros((HUB_TERMS // 8, len(cases)), real)
    terms[[0, -1]] = np.transpose([pair for pair, _ in cases])
    np.testing.assert_array_equal(column_sums(terms, masked), [total for _, total in cases])


@pytest.mark.parametrize("masked", [False, True], ids=["hub", "masked"])
@pytest.mark.parametrize("count", [2**15 - 1, 2**15])
@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_as_many_of_the_largest_terms_as_a_sum_can_have(real, count, masked):
    row = np.tile([1, -1], 4).astype(real) * np.nextafter(real(2), real(0))
    sums = column_sums(np.tile(row, (count, 1)), masked)
    np.testing.assert_allclose(sums, count * row.astype(float), count * np.finfo(real).eps)


def test_a_gradient_has_room_for_the_terms_of_a_whole_batch(rng):
    """Each member gives an entry of the shared operand at most two terms, but there are many."""
    shared = csr.CSRMatrix.from_dense(np.ones((2, 2)))
    batch = random_batch(rng, (5000, 2, 2), 9, float)
    batch.tall.data[:] = 1.75
    with tf.GradientTape() as tape:
        tape.watch(shared)
        loss = (shared @ to_matrix(batch)).sum() + (to_matrix(batch) @ shared).sum()
    expected = batch.dense().sum((0, 2)) + batch.dense().sum((0, 1))[:, None]
    np.testing.assert_array_equal(tape.gradient(loss, shared).values, expected.ravel())
