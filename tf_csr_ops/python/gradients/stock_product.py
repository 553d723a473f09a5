"""The gradient of TensorFlow's own SparseMatrixSparseMatMul, computed by our masked product."""

import contextlib
import functools
from typing import Any

import tensorflow as tf

from tf_csr_ops.python.gradients.registry import Gradients, OpCall, tensor_op_gradient
from tf_csr_ops.python.gradients.sparse_products import product_gradients
from tf_csr_ops.python.runtime import ops, tf_private
from tf_csr_ops.python.runtime.arrays import Arrays
from tf_csr_ops.python.runtime.loader import STOCK_PRODUCT, native


@functools.cache
def _serves_all_gpus() -> bool:
    visible = tf.config.get_visible_devices("GPU")
    present = enumerate(tf.config.list_physical_devices("GPU"))
    return not any(native.why_gpu_unusable(i) for i, gpu in present if gpu in visible)


def _where_our_ops_run() -> contextlib.AbstractContextManager[Any]:
    """Chooses the CPU if this build has no kernels for one of the GPUs.

    On such a GPU the product itself falls back to the stock kernel, but our own ops have none.
    """
    return contextlib.nullcontext() if _serves_all_gpus() else tf.device("CPU")


def _stock_product(op: OpCall, grad_c: tf.Tensor) -> Gradients:
    transposes = [op.attr(f"transpose_{name}") or op.attr(f"adjoint_{name}") for name in "ab"]

    def conj_if_adjoint(name: str, m: Arrays) -> Arrays:
        return m.conj() if op.attr(f"adjoint_{name}") else m

    def as_variant(name: str, m: Arrays, values: tf.Tensor | None) -> tf.Tensor | None:
        if values is None:
            return None
        gradient = conj_if_adjoint(name, m.pattern.with_values(values))
        return ops.sample_to_variant(gradient, like=op.input(name))

    with _where_our_ops_run():
        variants = op.input("a"), op.input("b"), grad_c
        a, b, grad = (ops.from_variant(variant, op.attr("type")) for variant in variants)
        a, b = conj_if_adjoint("a", a), conj_if_adjoint("b", b)
        by_a, by_b = product_gradients(a, b, grad, transposes, op.needs("a"), op.needs("b"))
        return {"a": as_variant("a", a, by_a), "b": as_variant("b", b, by_b)}


def install() -> None:
    """Replaces the stock gradient, unless TF_CSR_OPS_OVERRIDE has kept the stock kernels."""
    if tf_private.overridden_device_types(STOCK_PRODUCT):
        gradient = tensor_op_gradient(STOCK_PRODUCT, _stock_product)
        tf_private.replace_gradient(STOCK_PRODUCT, gradient)
