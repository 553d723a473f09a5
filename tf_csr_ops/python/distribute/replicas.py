"""Each replica's block of rows, and the joining of their products."""

from typing import Any

import tensorflow as tf

from tf_csr_ops.python.distribute.all_reduce import sum_over_replicas
from tf_csr_ops.python.distribute.row_splits import as_single_matrix, row_splits
from tf_csr_ops.python.functional import shapes
from tf_csr_ops.python.functional.masks import as_mask
from tf_csr_ops.python.matrix.csr_matrix import (
    CSRMatrix,
    arrays_of,
    as_operands,
    assemble,
    is_sparse,
)
from tf_csr_ops.python.matrix.matmul import matmul as multiply
from tf_csr_ops.python.runtime import ops


def matmul(a: Any, b: Any, *, mask: Any = None, top_k: Any = None, threshold: Any = None) -> Any:
    """`matmul` of a sparse `a` and a matrix or vector `b`. Each replica forms a block of rows.

    Call it inside `strategy.run`, with the same operands on all replicas. Each gets the whole
    product. The gradients of all replicas add up to those of the sum of their losses.
    """
    a, b = as_operands(a, b)
    a = as_single_matrix(a)
    if b.shape.rank not in (1, 2):
        raise ValueError(f"b must be one matrix or vector, not of shape {b.shape}")
    if isinstance(b, tf.Tensor) and b.shape.rank == 1:
        shape = shapes.of_matvec(a.shape, b.shape, False)
    else:
        shape = shapes.of_product(a.shape, b.shape, False, False)
    rows = _own_rows(a, b)
    if mask is not None:
        mask = as_single_matrix(as_mask(mask), "mask")
        shapes.of_masked(shape, mask.shape)
        tf.debugging.assert_equal(
            mask.dense_shape[0], a.dense_shape[0], "mask and a differ in rows"
        )
        mask = mask[rows]
    block = multiply(a[rows], b, mask=mask, top_k=top_k, threshold=threshold)
    if isinstance(block, CSRMatrix):
        return assemble(arrays_of(_concat_sparse(block, shape[0])), shape)
    product = _concat(block, shape[0])
    product.set_shape(shape)
    return product


def local_rows(a: Any, b: Any = None) -> CSRMatrix:
    """Inside `strategy.run`, this replica's block of the sparse `a`, as `row_splits` cuts it."""
    a = as_single_matrix(a)
    block: CSRMatrix = a[_own_rows(a, b)]
    return block


def gather_rows(block: Any) -> Any:
    """Inside `strategy.run`, the blocks of all replicas one below the other.

    They are all dense tensors, or all single sparse matrices, and may differ in their rows.
    """
    if not is_sparse(block):
        return _concat(tf.convert_to_tensor(block))
    return _concat_sparse(as_single_matrix(block, "block"))


def _replica() -> Any:
    context = tf.distribute.get_replica_context()
    if context is None:
        raise RuntimeError("tf_csr_ops.distribute works on a replica: call it inside strategy.run")
    return context


def _own_rows(a: Any, b: Any) -> slice:
    replica = _replica()
    splits, index = row_splits(a, replica.num_replicas_in_sync, b), replica.replica_id_in_sync_group
    return slice(splits[index], splits[index + 1])


def _concat_sparse(block: CSRMatrix, total_rows: int | None = None) -> CSRMatrix:
    row_sizes = _concat(block.row_pointers[1:] - block.row_pointers[:-1], total_rows)
    arrays = ops.Arrays(
        tf.concat([[0], tf.cumsum(row_sizes)], 0),
        tf.cast(_concat(tf.cast(block.col_indices, tf.int64)), tf.uint32),
        _concat(block.values),
        tf.stack([tf.size(row_sizes, tf.int32), block.dense_shape[1]]),
    )
    return assemble(arrays, tf.TensorShape([None, block.shape[1]]))


def _concat(block: tf.Tensor, total_rows: int | None = None) -> tf.Tensor:
    """A sum of blocks padded with zeros: all_gather's gradient would need them equal in size.

    Where `total_rows` is known while tracing, it allows a cheaper all-reduce.
    """
    replica = _replica()
    if replica.num_replicas_in_sync == 1:
        return block
    if block.dtype.is_complex:  # Workers cannot exchange those.
        parts = tf.math.real(block), tf.math.imag(block)
        return tf.complex(*(_concat(part, total_rows) for part in parts))
    dims, index = tf.shape(block, tf.int64), replica.replica_id_in_sync_group
    sizes = replica.all_reduce(
        "SUM", dims[0] * tf.one_hot(index, replica.num_replicas_in_sync, dtype=tf.int64)
    )
    above, below = (
        tf.zeros(tf.concat([[tf.reduce_sum(others)], dims[1:]], 0), block.dtype)
        for others in (sizes[:index], sizes[index + 1 :])
    )
    padded = tf.concat([above, block, below], 0)
    padded.set_shape([total_rows, *block.shape[1:]])
    joined = sum_over_replicas(padded)
    joined.set_shape([total_rows, *block.shape[1:]])
    return joined
