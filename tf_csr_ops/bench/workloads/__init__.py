"""The matrices that the benchmark multiplies."""
