"""Runs pytest on another build of `_native`, found in the given folder, without TensorFlow."""

import sys
import types

import pytest

if __name__ == "__main__":
    package = sys.modules["tf_csr_ops"] = types.ModuleType("tf_csr_ops")
    package.__path__ = [sys.argv[1]]
    # An editable install would redirect the import to its own build.
    sys.meta_path[:] = [finder for finder in sys.meta_path if "Redirect" not in repr(finder)]
    sys.exit(pytest.main(["--confcutdir=tests/core", *sys.argv[2:]]))
