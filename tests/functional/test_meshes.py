"""Large products of short rows, which a GPU forms in one pass into a result of estimated size."""

import numpy as np
import pytest
import tensorflow as tf
from matrices import from_matrix, to_matrix
from meshes import MESHES
from oracle import assert_is_product

import tf_csr_ops as csr

each_method = pytest.mark.parametrize("kind", ["seven_points", "twenty_seven_points", "batch"])


@each_method
def test_the_product_is_right_and_repeats_in_a_graph(rng, kind):
    a, b = MESHES[kind][1](rng, np.float64)
    m, n = to_matrix(a), to_matrix(b)
    product = m @ n
    assert_is_product(from_matrix(product), a, b)
    assert (
        tf.function(csr.matmul)(m, n).values.numpy().tobytes() == product.values.numpy().tobytes()
    )


@each_method
@pytest.mark.parametrize(("reduce", "combine"), [("max", "multiply"), ("min", "add")])
def test_max_and_min_agree_with_the_masked_product(rng, kind, reduce, combine):
    operands = MESHES[kind][1](rng, np.float32)
    for x in operands:
        x.tall.data[rng.choice(x.tall.nnz, 400)] = np.tile([np.nan, np.inf, -np.inf, 0], 100)
    m, n = map(to_matrix, operands)
    product = csr.matmul(m, n, reduce=reduce, combine=combine)
    masked = csr.matmul(m, n, reduce=reduce, combine=combine, mask=m @ n)
    for part in "row_pointers", "col_indices", "values":
        np.testing.assert_array_equal(getattr(product, part), getattr(masked, part))
