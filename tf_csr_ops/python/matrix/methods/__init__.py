"""The methods of CSRMatrix, by topic. Each file has one of its base classes."""
