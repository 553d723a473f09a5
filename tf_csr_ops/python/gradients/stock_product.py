"""The gradient of TensorFlow's own SparseMatrixSparseMatMul, by the masked product."""

import contextlib
import functools
from typing import Any

import tensorflow as tf

from tf_csr_ops.python.gradients.registry import is_needed
from tf_csr_ops.python.gradients.sparse_products import product_gradients
from tf_csr_ops.python.runtime import ops, tf_private
from tf_csr_ops.python.runtime.loader import STOCK_PRODUCT, native


@functools.cache
def _serves_all_gpus() -> bool:
    visible = tf.config.get_visible_devices("GPU")
    present = enumerate(tf.config.list_physical_devices("GPU"))
    return not any(native.why_gpu_unusable(i) for i, gpu in present if gpu in visible)


def _where_our_ops_run() -> contextlib.AbstractContextManager[Any]:
    """On a GPU that we cannot serve, the product falls back to the stock kernel; our ops cannot."""
    return contextlib.nullcontext() if _serves_all_gpus() else tf.device("CPU")


def _gradient(op: Any, grad_variant: tf.Tensor) -> list[tf.Tensor | None]:
    adjoints = [op.get_attr(f"adjoint_{name}") for name in "ab"]
    transposes = [
        op.get_attr(f"transpose_{name}") or op.get_attr(f"adjoint_{name}") for name in "ab"
    ]

    def conj_if_adjoint(index: int, m: ops.Arrays) -> ops.Arrays:
        return m.conj() if adjoints[index] else m

    def as_gradient(index: int, m: ops.Arrays, values: tf.Tensor | None) -> tf.Tensor | None:
        if values is None:
            return None
        gradient = conj_if_adjoint(index, m.pattern.with_values(values))
        return ops.sample_to_variant(gradient, like=op.inputs[index])

    with _where_our_ops_run():
        a, b, grad = (ops.from_variant(v, op.get_attr("type")) for v in (*op.inputs, grad_variant))
        a, b = conj_if_adjoint(0, a), conj_if_adjoint(1, b)
        by_a, by_b = product_gradients(a, b, grad, transposes, [is_needed(op, i) for i in (0, 1)])
        return [as_gradient(0, a, by_a), as_gradient(1, b, by_b)]


def install() -> None:
    """Unless TF_CSR_OPS_OVERRIDE has kept the stock kernels."""
    if tf_private.overridden_device_types(STOCK_PRODUCT):
        tf_private.replace_gradient(STOCK_PRODUCT, _gradient)
