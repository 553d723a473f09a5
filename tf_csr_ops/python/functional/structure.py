"""Operations that rearrange or drop the entries of one matrix."""

import tensorflow as tf

from tf_csr_ops.python.functional import shapes
from tf_csr_ops.python.functional.sparse import Sparse
from tf_csr_ops.python.runtime import ops
from tf_csr_ops.python.runtime.arrays import transposed_shape


def transpose(m: Sparse) -> Sparse:
    return Sparse(*ops.transpose(m.arrays()), transposed_shape(m.shape))


def prune(m: Sparse) -> Sparse:
    return Sparse(*ops.prune(m.arrays()), m.shape)


def select(m: Sparse, selection: ops.Selection) -> Sparse:
    return Sparse(*ops.select(m.arrays(), selection), m.shape)


def exclude(m: Sparse, excluded: Sparse) -> Sparse:
    shapes.check_exclusion(m.shape, excluded.shape)
    return Sparse(*ops.exclude(m.arrays(), excluded.pattern()), m.shape)


def indices(m: Sparse) -> tf.Tensor:
    """The position of each entry, as int64 [nnz, rank]."""
    return ops.indices(m.pattern())
