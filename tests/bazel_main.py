"""Runs pytest for Bazel, whose py_test can only run a script."""

import sys

import pytest

sys.exit(pytest.main(["-p", "no:cacheprovider", *sys.argv[1:]]))
