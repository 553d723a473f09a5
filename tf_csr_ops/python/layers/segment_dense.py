"""A Dense layer with one kernel for each relation or expert."""

from typing import Any

import tensorflow as tf

from tf_csr_ops.python.functional.sparse import Sparse, dense_shape_of
from tf_csr_ops.python.layers.affine import AffineLayer
from tf_csr_ops.python.layers.built_in import Shape, positive, serializable
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix, wrap
from tf_csr_ops.python.matrix.fields import unwrap
from tf_csr_ops.python.matrix.grouped import segment_matmul
from tf_csr_ops.python.matrix.matmul import matmul


@serializable
class SegmentDense(AffineLayer):
    """A Dense layer with its own kernel and bias for each segment of rows.

    Call it on `[x, ptr]`. `x` is a dense or sparse matrix whose rows are sorted by segment, such as
    by relation or by expert, and `ptr` ascends from 0 to the number of rows. The kernel has shape
    [segments, width, units], and the bias [segments, units].

    Args:
        units: the width of the result.
        segments: the number of kernels. By default, one less than the length of `ptr`.
        **options: those of `keras.layers.Dense`, and `supports_jit`. Set that to True if `x` keeps
            its size, to let Keras compile the model with XLA.

    Returns:
        When called, each `activation(x[ptr[i]:ptr[i + 1]] @ kernel[i] + bias[i])`, one below the
        other, as a dense tensor.

    Raises:
        ValueError: if an option is invalid, the inputs' shapes do not fit, or neither `segments`
            nor the length of `ptr` is known.
        tf.errors.InvalidArgumentError: if `ptr` does not ascend from 0 to the number of rows.

    Example:
        >>> layer = csr.layers.SegmentDense(4)
        >>> print(layer([tf.ones([5, 3]), tf.constant([0, 2, 5])]).shape, layer.kernel.shape)
        (5, 4) (2, 3, 4)
    """

    def __init__(self, units: int, segments: int | None = None, **options: Any) -> None:
        super().__init__(units, **options)
        self.segments = None if segments is None else positive("segments", segments)

    def build(self, input_shape: Any) -> None:
        x, ptr = self._unpack(input_shape, "x", "ptr")
        if len(x) != 2 or len(ptr) != 1:
            raise ValueError(f"x must have rank 2 and ptr rank 1, not shapes {x} and {ptr}")
        if self.segments is None:
            if ptr[0] is None:
                raise ValueError("the length of ptr is unknown, so SegmentDense needs `segments`")
            self.segments = positive("the number of segments", ptr[0] - 1)
        shape = segments, width, units = self.segments, self._width_of(x, "x"), self.units
        initializer = self._initializer_with_fans(
            (segments * width, segments * units), (width, units)
        )
        self.kernel = self._add_kernel(shape, initializer)
        self.bias = self._add_bias((segments, units))

    def call(self, inputs: Any) -> tf.Tensor:
        x, ptr = self._unpack(inputs, "x", "ptr")
        x, kernel = self._as_operand(x), self._as_operand(self.kernel)
        if isinstance(x, CSRMatrix):
            segments = self._segment_of_each_row(x, ptr)
            product = matmul(self._side_by_side(x, segments), tf.reshape(kernel, [-1, self.units]))
        else:
            product = segment_matmul(x, ptr, kernel)
            segments = self._segment_of_each_row(x, ptr) if self.use_bias else None
        if not self.use_bias:
            return self._finish(product, None)
        # Each row's bias is picked by a product. The gradient of a tf.gather would be sparse, and
        # under mixed precision would be summed in 16 bits.
        choice = _one_in_each_row(segments, kernel.shape[0], kernel.dtype)
        return self._finish(product, matmul(choice, self._as_operand(self.bias)))

    def _segment_of_each_row(self, x: Any, ptr: Any) -> tf.Tensor:
        """For each row of `x`, the number of its segment.

        `segment_matmul` finds them, by multiplying ones with those numbers, and checks `ptr` too.
        """
        rows = dense_shape_of(unwrap(x) if isinstance(x, CSRMatrix) else x)[0]
        numbers = tf.range(self.kernel.shape[0], dtype=tf.float64)[:, None, None]
        return tf.cast(segment_matmul(tf.ones([rows, 1], tf.float64), ptr, numbers)[:, 0], tf.int64)

    def _side_by_side(self, x: CSRMatrix, segments: tf.Tensor) -> CSRMatrix:
        """Shifts each segment to its own columns, for one product with the stacked kernels."""
        count, width, _ = self.kernel.shape
        if x.shape[1] not in (width, None):
            raise ValueError(f"x must have width {width}, not shape {x.shape}")
        rows, own_width = tf.unstack(dense_shape_of(unwrap(x)), 2)
        check = tf.debugging.assert_equal(own_width, width, "x has another width than the kernel")
        with tf.control_dependencies([check]):
            # Under XLA, which drops that assertion, a wrong width fails in the product.
            dense_shape = tf.stack([rows, count * own_width])
        cols = tf.cast(x.col_indices, tf.int64) + width * tf.gather(segments, x.indices[:, 0])
        shifted = unwrap(x)._replace(
            col_indices=tf.cast(cols, tf.uint32),
            dense_shape=dense_shape,
            shape=tf.TensorShape([x.shape[0], count * width]),
        )
        return wrap(shifted)

    def compute_output_shape(self, input_shape: Any) -> Shape:
        x, _ = self._unpack(input_shape, "x", "ptr")
        return x[0], self.units

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "segments": self.segments}


def _one_in_each_row(cols: tf.Tensor, width: int, dtype: tf.DType) -> CSRMatrix:
    """The matrix whose row i has a single one, in the column `cols[i]`."""
    rows = tf.size(cols)
    m = Sparse(
        tf.range(rows + 1, dtype=tf.int64),
        tf.cast(cols, tf.uint32),
        tf.ones([rows], dtype),
        tf.stack([rows, width]),
        tf.TensorShape([None, width]),
    )
    return wrap(m)
