"""The compiled libraries, their ops, and what we need of TensorFlow's internals."""
