"""Each replica's block of rows, and the joining of their products."""

from typing import Any

import tensorflow as tf

from tf_csr_ops.python.distribute.all_reduce import sum_over_replicas
from tf_csr_ops.python.distribute.row_splits import (
    as_single_matrix,
    balanced_splits,
    checked_single_matrix,
)
from tf_csr_ops.python.functional import products, shapes
from tf_csr_ops.python.functional.sparse import Sparse
from tf_csr_ops.python.matrix import indexing
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix, wrap
from tf_csr_ops.python.matrix.operands import as_operands, is_sparse
from tf_csr_ops.python.matrix.selection import as_selection


def matmul(a: Any, b: Any, *, mask: Any = None, top_k: Any = None, threshold: Any = None) -> Any:
    """Multiplies a sparse matrix by another operand, with each replica forming a block of rows.

    Call it inside `strategy.run`, with the same operands on all replicas. The gradients of all
    replicas add up to those of the sum of their losses.

    Args:
        a: one sparse matrix.
        b: one sparse or dense matrix, or a dense vector.
        mask: one sparse matrix, as for `tf_csr_ops.matmul`.
        top_k: as for `tf_csr_ops.matmul`.
        threshold: as for `tf_csr_ops.matmul`.

    Returns:
        On each replica, the whole product, as `tf_csr_ops.matmul` gives it.

    Raises:
        ValueError: if an operand is a batch, or the shapes do not fit.
        TypeError: if `a` or the mask is dense, or the dtypes differ.
        RuntimeError: if it is called in a strategy's scope, but outside `strategy.run`.

    Example:
        >>> strategy = tf.distribute.OneDeviceStrategy("CPU")
        >>> a = csr.CSRMatrix.from_dense([[1, 2], [0, 3]])
        >>> products = strategy.run(csr.distribute.matmul, (a, a))
        >>> print(strategy.experimental_local_results(products)[0].values.numpy())
        [1. 8. 9.]
    """
    a, b = as_operands(a, b)
    a = checked_single_matrix(a, "a")
    if b.shape.rank not in (1, 2):
        raise ValueError(f"b must be one matrix or vector, not of shape {b.shape}")
    if isinstance(b, tf.Tensor) and b.shape.rank == 1:
        shape = shapes.of_matvec(a.shape, b.shape, False)
    else:
        shape = shapes.of_product(a.shape, b.shape, False, False)
    rows = _own_rows(a, b if isinstance(b, Sparse) else None)
    if mask is not None:
        mask = as_single_matrix(mask, "mask")
        shapes.of_masked(shape, mask.shape)
        tf.debugging.assert_equal(
            mask.dense_shape[0], a.dense_shape[0], "mask and a differ in rows"
        )
        mask = indexing.take(mask, rows)
    selects = top_k is not None or threshold is not None
    selection = as_selection(top_k, threshold, a.dtype) if selects else None
    block = products.matmul(indexing.take(a, rows), b, mask=mask, selection=selection)
    if isinstance(block, Sparse):
        return wrap(_concat_sparse(block, shape[0])._replace(shape=shape))
    product = _concat(block, shape[0])
    product.set_shape(shape)
    return product


def local_rows(a: Any, b: Any = None) -> CSRMatrix:
    """Takes this replica's block of the rows of a sparse matrix. Call it inside `strategy.run`.

    Args:
        a: one sparse matrix, the same on all replicas.
        b: the matrix by which the block will be multiplied, as for `row_splits`.

    Returns:
        The block that `row_splits` gives to this replica, as a `CSRMatrix`.

    Raises:
        TypeError: if `a` is dense.
        ValueError: if `a` or a sparse `b` is a batch, or their shapes do not fit.
        RuntimeError: if it is called in a strategy's scope, but outside `strategy.run`.

    Example:
        A single replica gets all the rows:

        >>> strategy = tf.distribute.OneDeviceStrategy("CPU")
        >>> strategy.run(csr.distribute.local_rows, (csr.eye(4),))
        <CSRMatrix shape=(4, 4) dtype=float32 nnz=4>
    """
    a = as_single_matrix(a)
    rows = _own_rows(a, as_single_matrix(b, "b") if is_sparse(b) else None)
    return wrap(indexing.take(a, rows))


def gather_rows(block: Any) -> Any:
    """Joins the blocks of all replicas, one below the other. Call it inside `strategy.run`.

    Args:
        block: this replica's rows. The blocks are all dense tensors or all single sparse matrices,
            and may differ in their number of rows.

    Returns:
        On each replica, all the rows: a `CSRMatrix` if they are sparse, and otherwise a tensor.

    Raises:
        ValueError: if a sparse block is a batch.
        RuntimeError: if it is called in a strategy's scope, but outside `strategy.run`.

    Example:
        >>> def times_ones(a):
        ...     return csr.distribute.gather_rows(csr.distribute.local_rows(a) @ tf.ones(2))
        >>> strategy = tf.distribute.OneDeviceStrategy("CPU")
        >>> print(strategy.run(times_ones, (csr.CSRMatrix.from_dense([[1, 2], [0, 4]]),)).numpy())
        [3. 4.]
    """
    if not is_sparse(block):
        return _concat(tf.convert_to_tensor(block))
    return wrap(_concat_sparse(as_single_matrix(block, "block")))


def _replica() -> Any:
    context = tf.distribute.get_replica_context()
    if context is None:
        raise RuntimeError("tf_csr_ops.distribute works on a replica: call it inside strategy.run")
    return context


def _own_rows(a: Sparse, sparse_b: Sparse | None) -> slice:
    replica = _replica()
    splits = balanced_splits(a, replica.num_replicas_in_sync, sparse_b)
    index = replica.replica_id_in_sync_group
    return slice(splits[index], splits[index + 1])


def _concat_sparse(block: Sparse, total_rows: int | None = None) -> Sparse:
    row_sizes = _concat(block.row_pointers[1:] - block.row_pointers[:-1], total_rows)
    return Sparse(
        tf.concat([[0], tf.cumsum(row_sizes)], 0),
        tf.cast(_concat(tf.cast(block.col_indices, tf.int64)), tf.uint32),
        _concat(block.values),
        tf.stack([tf.size(row_sizes, tf.int32), block.dense_shape[1]]),
        tf.TensorShape([None, block.shape[1]]),
    )


def _concat(block: tf.Tensor, total_rows: int | None = None) -> tf.Tensor:
    """Joins the replicas' dense blocks: each pads its own with zeros, and an all-reduce sums them.

    An all-gather would not do, since its gradient needs blocks of equal size. Where `total_rows` is
    known while tracing, it allows a cheaper all-reduce.
    """
    replica = _replica()
    if replica.num_replicas_in_sync == 1:
        return block
    if block.dtype.is_complex:  # Workers cannot exchange complex tensors.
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
