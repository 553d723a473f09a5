"""The files in the folder that TF_CSR_OPS_TEST_MATRICES names."""

import os
from pathlib import Path

import pytest

_FOLDER = os.environ.get("TF_CSR_OPS_TEST_MATRICES")
_ABSENT = pytest.param(None, marks=pytest.mark.skip(reason="no TF_CSR_OPS_TEST_MATRICES"))


def for_each_path(is_wanted):
    paths = sorted(filter(is_wanted, Path(_FOLDER).rglob("*"))) if _FOLDER else []
    return pytest.mark.parametrize("path", paths or [_ABSENT], ids=lambda path: path and path.stem)
