"""CSRMatrix and the public functions.

Each function and method converts its arguments once (`operands`, `arguments`), calls the functional
layer, and wraps the result as a CSRMatrix once (`csr_matrix.wrap`).
"""

# Pickles written by version 0.1.0 look for the class here.
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix

__all__ = ["CSRMatrix"]
