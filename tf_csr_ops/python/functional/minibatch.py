"""What a mini-batch takes of a large graph, or of a large table."""

import tensorflow as tf

from tf_csr_ops.python.functional import indexing, products, shapes
from tf_csr_ops.python.functional.semirings import Reduction
from tf_csr_ops.python.functional.sparse import Sparse
from tf_csr_ops.python.runtime import moves, ops


def sample_neighbors(
    m: Sparse, rows: tf.Tensor, fanout: tf.Tensor, seed: tf.Tensor
) -> tuple[Sparse, tf.Tensor]:
    shapes.check_graph_to_sample(m.shape)
    shape = tf.TensorShape([rows.shape.with_rank(1)[0], None])
    with indexing.known_indices_checked(m, [indexing.Listed(rows), indexing.WHOLE]):
        block, columns = moves.sample_neighbors(m.arrays(), rows, fanout, seed, shape)
    return Sparse(*block, shape), columns


def embedding_bag(m: Sparse, table: tf.Tensor, reduction: Reduction | None) -> tf.Tensor:
    """Gathers the table's rows that `m` uses, and multiplies by those. `table` may be a variable.

    The gradient of a gather is sparse. And once a variable has had a sparse update, TensorFlow
    copies all of it for any other way of reading it.
    """
    shapes.of_product(m.shape, table.shape, False, False)
    shape = m.shape[:-1].concatenate([None])
    is_known = table.shape.is_fully_defined()
    table_shape = tf.constant(table.shape.as_list()) if is_known else tf.shape(table, tf.int32)
    pattern, columns = ops.compact_columns(m.pattern(), table_shape, shape)
    compact = Sparse(*pattern.with_values(m.values), shape)
    rows = tf.cast(tf.gather(table, columns), m.values.dtype)  # For Keras's mixed precision.
    return products.matmul(compact, rows, reduction=reduction)
