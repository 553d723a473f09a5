"""The functions that `tf_csr_ops.distribute` exports."""
