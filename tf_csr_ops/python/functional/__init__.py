"""The algorithms, on tuples of tensors (`sparse.Sparse`) and on dense tensors.

Arguments arrive here converted to tensors of one dtype. Each function works out the static shape of
its result, raises ValueError if the operands' shapes are known not to fit, and calls the ops.
"""

# This import registers the gradients of those ops.
from tf_csr_ops.python import gradients as _gradients  # noqa: F401
