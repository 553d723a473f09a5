"""What TensorFlow's own functions do when they are given a CSRMatrix. Importing it registers that.

Each function here has the parameters of the one that it stands in for, less `name`, as TensorFlow
demands. A call without a CSRMatrix never reaches it.
"""

from tf_csr_ops.python.matrix.dispatch import (  # noqa: F401
    basics,
    elementwise,
    operators,
    reductions,
    structure,
    tf_sparse,
)
