"""The layers that tf_csr_ops.layers exports."""
