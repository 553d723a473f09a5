"""The implementation. What is public is named in `tf_csr_ops`, `layers` and `distribute`."""
