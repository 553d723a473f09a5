"""The public functions `sample_neighbors` and `embedding_bag`."""

from typing import Any

import keras
import tensorflow as tf

from tf_csr_ops.python.functional import minibatch, numbers, shapes
from tf_csr_ops.python.matrix import arguments
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix, wrap
from tf_csr_ops.python.matrix.matmul import as_reduction
from tf_csr_ops.python.matrix.operands import as_operand, as_sparse, check_sparse, is_sparse
from tf_csr_ops.python.runtime import tf_private


def sample_neighbors(
    m: Any, rows: Any, fanout: Any, seed: Any = None
) -> tuple[CSRMatrix, tf.Tensor]:
    """Draws some neighbours of some nodes of a graph, for a mini-batch.

    Each row's entries are drawn uniformly and without replacement. The time follows the number of
    draws, not the size of the graph. For the next hop, call it again with `columns` as the rows.

    Args:
        m: the graph, as one sparse matrix in which row i lists the neighbours of node i. It is
            square, or is itself a block.
        rows: a vector of nodes. They may repeat, and count from the end if they are negative.
        fanout: how many entries to draw from each row, as a number or a scalar tensor. A row that
            has no more than that is taken whole.
        seed: one or two integers, which may be a tensor. A seed draws the same entries on any
            device, so give another at each step. By default each call draws one from `tf.random`.

    Returns:
        `(block, columns)`. `columns` is an int64 vector of nodes: first `rows`, and then the other
        drawn neighbours in ascending order. `block` is a `CSRMatrix`, [len(rows), len(columns)],
        with the drawn entries and their values. The graph layers take it with the features
        `tf.gather(features, columns)`.

    Raises:
        IndexError: if a row is outside the matrix. Where that shows only when a graph runs, the
            error is a `tf.errors.InvalidArgumentError`.
        ValueError: if `m` is a batch or has more rows than columns, `rows` is not a vector, or
            `fanout` is negative.
        TypeError: if `m` is dense, or the other arguments are not integers.

    Example:
        >>> path = csr.diags([1, 1], offsets=[-1, 1], shape=[9, 9])
        >>> block, columns = csr.sample_neighbors(path, [7, 2], fanout=5)
        >>> print(columns.numpy())
        [7 2 1 3 6 8]
        >>> print(block.to_dense().numpy())
        [[0. 0. 0. 0. 1. 1.]
         [0. 0. 1. 1. 0. 0.]]
    """
    nodes = arguments.as_signed_indices(rows, "rows")
    if not nodes.shape.is_compatible_with([None]):
        raise ValueError(f"rows must be a vector, not of shape {nodes.shape}")
    count = arguments.as_number(fanout, "fanout")
    if isinstance(count, int) and count < 0:
        raise ValueError(f"fanout must not be negative, but is {count}")
    sampling = (
        nodes,
        arguments.on_host(numbers.minimum(count, shapes.MAX_DIMENSION), tf.int64),
        arguments.as_seed(seed),
    )
    block, columns = minibatch.sample_neighbors(as_sparse(m, "m"), *sampling)
    return wrap(block), columns


def embedding_bag(m: Any, table: Any, reduce: str = "sum") -> tf.Tensor:
    """`matmul(m, table, reduce=reduce)` for a large table, of which `m` uses only a few rows.

    It reads only those rows, and the gradient by the table is a `tf.IndexedSlices` that holds only
    them. Each is listed once, except under XLA, where there is one for each entry.

    Args:
        m: a sparse matrix, [..., bags, ids]. An entry puts an id in a bag, with its value as the
            weight.
        table: a variable, a tensor or an array, [ids, width].
        reduce: "sum", "mean", "max" or "min" of the weighted rows in each bag. The mean divides by
            the number of entries, not by their weights.

    Returns:
        A dense tensor, [..., bags, width], with zeros for an empty bag.

    Raises:
        ValueError: if the table does not have rank 2 and a row for each column of `m`, or `reduce`
            is none of the four.
        TypeError: if `m` is dense or `table` sparse, the dtypes differ, or a max or min has a
            complex dtype.

    Example:
        >>> table = tf.Variable([[1.0], [20.0], [300.0]])
        >>> with tf.GradientTape() as tape:
        ...     bags = csr.embedding_bag(csr.CSRMatrix.from_dense([[1, 0, 1], [0, 0, 2]]), table)
        >>> print(bags.numpy().ravel(), tape.gradient(bags, table).indices.numpy())
        [301. 600.] [0 2]
    """
    check_sparse(m, "m")
    if is_sparse(table):
        raise TypeError("table must be dense: matmul multiplies two sparse matrices")
    dtype = arguments.value_dtype(arguments.common_dtype([m, table], ("m", "table")))
    if isinstance(table, keras.Variable):
        table = tf_private.variable_behind(table)
    # Converting a variable would read all of it.
    rows = table if isinstance(table, tf.Variable) else arguments.as_values(table, dtype)
    if rows.shape.rank != 2:
        raise ValueError(f"table must have rank 2, not shape {rows.shape}")
    bags = as_operand(m, dtype)
    return minibatch.embedding_bag(bags, rows, as_reduction(reduce, "multiply", bags, rows))
