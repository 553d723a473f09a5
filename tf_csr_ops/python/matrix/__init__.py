from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix

__all__ = ["CSRMatrix"]
