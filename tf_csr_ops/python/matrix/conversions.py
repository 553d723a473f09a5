"""Converts the formats in which callers hold a sparse matrix to a `Sparse`."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from tf_csr_ops.python.functional import formats, shapes, structure
from tf_csr_ops.python.functional.sparse import Sparse
from tf_csr_ops.python.matrix import arguments, scipy_arrays


def from_csr(row_pointers: Any, col_indices: Any, values: Any, shape: Any, dtype: Any) -> Sparse:
    dims, static_shape = arguments.as_shape(shape)
    return formats.from_csr(
        arguments.as_indices(row_pointers, "row_pointers"),
        arguments.as_indices(col_indices, "col_indices", narrow=tf.uint32),
        arguments.as_values(values, dtype),
        dims,
        static_shape,
    )


def from_coo(indices: Any, values: Any, shape: Any, dtype: Any) -> Sparse:
    dims, static_shape = arguments.as_shape(shape)
    indices = arguments.as_indices(indices, "indices")
    if indices.shape == [0]:  # An empty list does not show how long each index is.
        indices = tf.reshape(indices, [0, tf.size(dims)])
    return formats.from_coo(indices, arguments.as_values(values, dtype), dims, static_shape)


def from_sparse_tensor(st: tf.SparseTensor, dtype: Any) -> Sparse:
    dims, static_shape = arguments.as_shape(st.dense_shape)
    static_shape = shapes.of_matrix(static_shape.merge_with(st.shape))
    return formats.from_coo(st.indices, arguments.as_values(st.values, dtype), dims, static_shape)


def from_scipy(m: Any, dtype: Any) -> Sparse:
    if not (sp.issparse(m) and m.format in ("csr", "csc")):
        return from_coo(*scipy_arrays.to_coo(m), dtype)
    # SciPy's arrays may have spare room at their end.
    indices, values = m.indices[: m.nnz], m.data[: m.nnz]
    if indices.dtype == np.int32:
        indices = indices.view(np.uint32)  # That spares a cast.
    if m.format == "csr":
        return from_csr(m.indptr, indices, values, m.shape, dtype)
    return structure.transpose(from_csr(m.indptr, indices, values, m.shape[::-1], dtype))
