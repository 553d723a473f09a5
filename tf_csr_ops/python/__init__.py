"""The implementation. Only the names in `tf_csr_ops` itself are public."""
