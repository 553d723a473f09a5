"""What makes a CSRMatrix pass for a tensor: its shape, casts, printing and AutoGraph."""

from typing import Any

import tensorflow as tf

from tf_csr_ops.python.matrix import arguments
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix
from tf_csr_ops.python.matrix.dispatch.registry import stands_in_for
from tf_csr_ops.python.runtime import tf_private

tf_private.exempt_from_autograph("tf_csr_ops")
tf_private.iterate_in_python(CSRMatrix)


def _refuse_conversion(m: CSRMatrix, *_: Any, **__: Any) -> tf.Tensor:
    # `variable == m` and `bools * m` end here too, since TensorFlow has no dispatch for them.
    raise TypeError(
        f"{m} does not become a dense tensor unasked: call to_dense(), or, to differentiate, "
        "pass its values. Keras takes a matrix through a tf.data.Dataset, such as from_tensors. "
        "To apply a function to its stored entries alone, use m.map_values(f). "
        "To compare its elements, use m.values or m.to_dense(). "
        "To multiply it by a bool tensor, cast that to the matrix's dtype. "
        "For `variable @ m` with a Keras variable, write csr.matmul(variable, m)."
    )


tf.register_tensor_conversion_function(CSRMatrix, _refuse_conversion)


@stands_in_for(tf.shape, "input")
def _shape(input: CSRMatrix, out_type: Any = None, name: str | None = None) -> tf.Tensor:
    return tf.cast(input.dense_shape, out_type or tf.int32, name)


@stands_in_for(tf.cast, "x")
def _cast(x: CSRMatrix, dtype: Any, name: str | None = None) -> CSRMatrix:
    return x if x.dtype == arguments.value_dtype(dtype) else x.astype(dtype)


def _print(*inputs: Any, **kwargs: Any) -> Any:
    described = tf.nest.map_structure(lambda x: repr(x) if isinstance(x, CSRMatrix) else x, inputs)
    return tf.print(*described, **kwargs)


tf_private.set_fallback(tf.print, CSRMatrix, _print)
