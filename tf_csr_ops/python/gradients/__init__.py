"""The gradient rule of each op. Importing this package registers them with TensorFlow.

Each rule is written with ops that have rules in turn, so derivatives of every order and
forward mode follow. `registry` explains how to write one.
"""

from tf_csr_ops.python.gradients import (  # noqa: F401
    attention,
    dense_products,
    moves,
    plans,
    sparse_products,
    structure,
    winners,
)
