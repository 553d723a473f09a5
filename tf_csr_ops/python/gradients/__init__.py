"""The gradients of our ops. Each is made of those ops again, so all orders follow."""

from tf_csr_ops.python.gradients import dense_products, sparse_products, structure  # noqa: F401
