"""An all-reduce of tensors whose size may change each time that it runs.

TensorFlow identifies a collective op by a key that is drawn once for each call of the outermost
tf.function, and holds it to the first shape that it sees. In a tf.while_loop, a second shape is
therefore an error, and one that aborts all later collectives. A function cannot know whether it
will be called from a loop, so in every graph a tensor of unknown size is sent in chunks whose sizes
are fixed.
"""

from typing import Any

import tensorflow as tf

# The sizes of the chunks, in elements. Large chunks carry the bulk of a tensor, and a larger size
# means fewer round trips. Small chunks carry the rest, and a smaller size means that less is wasted
# on padding the last one.
_LARGE_CHUNK = 2**20
_SMALL_CHUNK = 2**15


def sum_over_replicas(x: tf.Tensor) -> tf.Tensor:
    """Inside `strategy.run`, the sum of a real tensor that has one shape on all replicas."""
    if x.shape.is_fully_defined():
        return tf.distribute.get_replica_context().all_reduce("SUM", x)
    return _sum_of_unknown_size(x)


@tf.custom_gradient  # type: ignore[untyped-decorator]
def _sum_of_unknown_size(x: tf.Tensor) -> tuple[tf.Tensor, Any]:
    flat, size = tf.reshape(x, [-1]), tf.size(x, tf.int64)
    bulk = size // _LARGE_CHUNK * _LARGE_CHUNK
    padded_rest = tf.concat([flat[bulk:], tf.zeros([_SMALL_CHUNK - 1], x.dtype)], 0)
    small_chunks = (size - bulk + _SMALL_CHUNK - 1) // _SMALL_CHUNK
    sums = [
        _sum_in_chunks(flat[:bulk], _LARGE_CHUNK),
        _sum_in_chunks(padded_rest[: small_chunks * _SMALL_CHUNK], _SMALL_CHUNK),
    ]
    total = tf.reshape(tf.concat(sums, 0)[:size], tf.shape(x, tf.int64))
    total.set_shape(x.shape)
    return total, lambda upstream: _sum_of_unknown_size(tf.convert_to_tensor(upstream))


def _sum_in_chunks(vector: tf.Tensor, chunk_size: int) -> tf.Tensor:
    chunks = tf.reshape(vector, [-1, chunk_size])
    # Replicas cannot communicate from loops of their own, so they share one.
    sums = tf.distribute.get_replica_context().merge_call(_sum_chunk_by_chunk, (chunks,))
    return tf.reshape(sums, [-1])


def _sum_chunk_by_chunk(strategy: Any, chunks: Any) -> Any:
    """Runs once for all the replicas of this process. `chunks` holds a tensor for each."""
    devices = strategy.extended.worker_devices
    local_chunks = strategy.experimental_local_results(chunks)
    count, dtype = tf.shape(local_chunks[0], tf.int32)[0], local_chunks[0].dtype

    def on_each_device(function: Any, values: Any) -> list[Any]:
        results = []
        for device, value in zip(devices, values, strict=True):
            with tf.device(device):
                results.append(function(value))
        return results

    def per_replica(values: list[tf.Tensor]) -> Any:
        return strategy.experimental_distribute_values_from_function(
            lambda context: values[context.replica_id_in_sync_group % len(values)]
        )

    def sum_one_chunk(index: tf.Tensor, sums: list[Any]) -> tuple[tf.Tensor, list[Any]]:
        chunk = per_replica(on_each_device(lambda each: each[index], local_chunks))
        (total,) = strategy.extended.batch_reduce_to("SUM", [(chunk, chunk)])
        pairs = zip(sums, strategy.experimental_local_results(total), strict=True)
        return index + 1, on_each_device(lambda pair: pair[0].write(index, pair[1]), pairs)

    shape = local_chunks[0].shape[1:]
    empty = on_each_device(lambda _: tf.TensorArray(dtype, count, element_shape=shape), devices)
    # Workers find each other's chunks by the name of the loop. The trailing slash makes it
    # independent of the caller's name scope, which may differ between them.
    with tf.name_scope("tf_csr_ops_all_reduce/"):
        _, sums = tf.while_loop(
            lambda index, _: index < count, sum_one_chunk, (0, empty), parallel_iterations=1
        )
    return per_replica(on_each_device(lambda each: each.stack(), sums))
