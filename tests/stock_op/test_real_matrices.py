"""Public matrices, from the folder that TF_CSR_OPS_TEST_MATRICES names. None is in this project."""

import numpy as np
import scipy.io
import scipy.sparse as sp
import tensorflow as tf
from oracle import Batch, assert_is_product
from public_matrices import for_each_path
from variants import Op

import tf_csr_ops as csr


def is_matrix(path):
    if path.suffix != ".npz":
        return path.suffix == ".mtx"
    with np.load(path) as archive:
        return "format" in archive


def read(path):
    return sp.csr_array(
        sp.load_npz(path) if path.suffix == ".npz" else scipy.io.mmread(path, spmatrix=False)
    )


@for_each_path(is_matrix)
def test_square_or_gram_matrix(device, algorithm, path):
    matrix = read(path)
    a = Batch.of(matrix if matrix.dtype.kind in "fc" else matrix.astype(np.float32))
    flags = {} if a.shape[0] == a.shape[1] else {"adjoint_b": True}
    assert_is_product(Op(device)(a, a, **flags), a, a, **flags)


@for_each_path(is_matrix)
def test_loading_and_counting_triangles(device, path):
    matrix = read(path)
    with tf.device(device):
        loaded = csr.load(path).to_scipy()
        for part in "indptr", "indices", "data":
            actual = getattr(loaded, part)
            np.testing.assert_array_equal(actual, getattr(matrix, part).astype(actual.dtype))
        size = min(matrix.shape)
        edges = abs(matrix[:size, :size])
        lower = sp.csr_array(sp.tril(edges + edges.T, -1) > 0, dtype=np.float32)
        count = csr.matmul(lower, lower, mask=lower).sum()
    assert count == (lower @ lower).multiply(lower).sum(dtype=np.float64)
