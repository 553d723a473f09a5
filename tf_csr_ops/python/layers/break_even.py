"""Whether SparseDense is faster if it makes its kernel dense, from what is known while tracing.

A number here that does not suit a machine costs speed, but gives no wrong result. The benchmark's
table `sparse-dense` times both paths.
"""

from typing import NamedTuple

import tensorflow as tf

from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix
from tf_csr_ops.python.runtime import tf_private


class _Costs(NamedTuple):
    """What the two paths cost on one kind of device, for dense inputs."""

    # The share of stored entries at which the paths are equally fast, for a large kernel and batch.
    density: float
    # The sparse path transposes its inputs and its result. Each of their columns costs it as much
    # as this many entries, so a narrow kernel is better dense at any density.
    entries_per_column: int
    # Making the kernel dense takes as long as multiplying it by this many rows, so a smaller batch
    # favours the sparse path.
    rows_to_densify: int
    # The same in a step that takes gradients, less what the sparse ones cost whatever the batch.
    rows_to_densify_in_training: int


# Measured in float32 on two cores with AVX-512, for kernels from 64 x 64 to 768 x 3,072 and batches
# of 1 to 8,192 rows.
_ON_CPU = _Costs(0.16, entries_per_column=12, rows_to_densify=64, rows_to_densify_in_training=0)
# The density was measured on an H100 with TF32, for kernels of 768 x 3,072 and 8,192 x 8,192, and
# the rows with a batch of 64. The cost of a column is estimated from the speed of its memory.
_ON_GPU = _Costs(0.012, entries_per_column=3, rows_to_densify=512, rows_to_densify_in_training=512)
# Without tensor cores, an H100's data sheet gives a dense product a seventh of the speed.
_ON_GPU_WITHOUT_TF32 = _ON_GPU._replace(
    density=0.08, rows_to_densify=75, rows_to_densify_in_training=75
)
# The break-even for sparse inputs. Neither path then has a dense product, so the device and the
# batch matter little. On the same cores it lay between 0.1 and 0.3 for most inputs.
_DENSITY_FOR_SPARSE_INPUTS = 0.15
# A larger kernel stays sparse, since the layer was probably chosen to save memory. At this size,
# the kernel is 16,384 x 16,384 in float32, and its gradient takes as much again.
_MAX_DENSE_BYTES = 2**30


def _costs_on_gpu(dtype: tf.DType) -> _Costs:
    in_tf32 = dtype == tf.float32 and tf.config.experimental.tensor_float_32_execution_enabled()
    return _ON_GPU if in_tf32 or dtype.size == 2 else _ON_GPU_WITHOUT_TF32


def dense_is_faster(inputs: CSRMatrix | tf.Tensor, kernel: CSRMatrix, on_gpu: bool) -> bool:
    """An unknown number of rows in `inputs` counts as many. `kernel` may be transposed."""
    nnz, elements = int(kernel.values.shape[0]), int(kernel.shape.num_elements())
    if elements * kernel.dtype.size > _MAX_DENSE_BYTES:
        return False
    if isinstance(inputs, CSRMatrix):
        return nnz > _DENSITY_FOR_SPARSE_INPUTS * elements
    if not on_gpu and tf_private.is_op_determinism_enabled():
        return False  # Unlike tf.matmul, our product has the same bits for any number of threads.
    costs = _costs_on_gpu(kernel.dtype) if on_gpu else _ON_CPU
    in_training = tf_private.could_possibly_record()
    to_densify = costs.rows_to_densify_in_training if in_training else costs.rows_to_densify
    rows = inputs.shape[:-1].num_elements()
    share_to_densify = 0 if rows is None else to_densify / max(rows, 1)
    sparse_cost = nnz + costs.entries_per_column * sum(kernel.shape)
    return bool(sparse_cost > costs.density * elements * (1 + share_to_densify))
