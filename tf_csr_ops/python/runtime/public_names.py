"""The module names under which pickles and .keras files store our classes and functions.

Both formats record an object's `__module__`. With public names there, the modules of the
implementation can move without breaking anyone's files.
"""

import sys

# Version 0.1.0 did not do that, so its pickles of functions name these modules, which have moved.
# Each is listed under the public module that has the same functions.
_MODULES_OF_0_1_0 = {
    "tf_csr_ops": ("combine", "files", "grouped", "info", "loader", "matmul", "outer"),
    "tf_csr_ops.distribute": ("replicas", "row_splits"),
}


def publish(module_name: str) -> None:
    """Makes a public module the home of each class and function in its `__all__`."""
    module = sys.modules[module_name]
    for name in module.__all__:
        if callable(exported := getattr(module, name)):
            exported.__module__ = module_name
    for old_name in _MODULES_OF_0_1_0.get(module_name, ()):
        sys.modules[f"tf_csr_ops.python.{old_name}"] = module
