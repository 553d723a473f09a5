"""Checks a product, its gradient, XLA and an error in the installed package, and describes it."""

import json
import sys
from importlib import metadata, resources

import numpy as np
import tensorflow as tf

import tf_csr_ops as csr


def check_product_and_gradient() -> None:
    rng = np.random.default_rng(0)
    dense = tf.constant(rng.normal(size=(3, 40, 40)) * (rng.random((3, 40, 40)) < 0.1))
    sparse = csr.CSRMatrix.from_dense(dense)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([dense, sparse.values])
        expected, product = dense @ dense, (sparse @ sparse).to_dense()
        expected_loss, loss = tf.nn.l2_loss(expected), tf.nn.l2_loss(product)
    np.testing.assert_allclose(product, expected, atol=1e-12)
    np.testing.assert_allclose(
        tape.gradient(loss, sparse.values),
        tf.gather_nd(tape.gradient(expected_loss, dense), sparse.indices),
        atol=1e-10,
    )


def check_xla() -> None:
    """XLA is in another of TensorFlow's libraries than the ops' interface is."""
    matrix, x = csr.CSRMatrix.from_dense([[1.0, 2.0], [0.0, 3.0]]), tf.ones([2, 1])
    np.testing.assert_array_equal(tf.function(csr.matmul, jit_compile=True)(matrix, x), [[3], [3]])


def check_error() -> None:
    """The kernels throw C++ exceptions, which a wrongly linked library could not catch."""
    with np.testing.assert_raises(tf.errors.InvalidArgumentError):
        csr.CSRMatrix.from_csr([0, 1], [5], [1.0], [1, 2])


def describe() -> dict[str, object]:
    names = {distribution.name.replace("_", "-") for distribution in metadata.distributions()}
    return {
        "tensorflows": sorted(names & {"tensorflow", "tensorflow-cpu"}),
        "series": csr.build_info()["tensorflow_version"],
        "cuda_archs": list(csr.build_info()["cuda_archs"]),
        "in_environment": csr.__file__.startswith(sys.prefix),
        "typed": (resources.files(csr) / "py.typed").is_file(),
    }


if __name__ == "__main__":
    check_product_and_gradient()
    check_xla()
    check_error()
    print(json.dumps(describe()))
