"""The benchmark behind `python -m tf_csr_ops bench`. docs/performance.md gives its method."""
