"""Python imports point only downward through the layers, and never form a cycle."""

import ast
import graphlib
from pathlib import Path

import pytest

import tf_csr_ops

# The subpackages of tf_csr_ops.python. Each may import only itself and those before it.
LAYERS = ["runtime", "gradients", "functional", "matrix", "io", "data", "distribute", "layers"]
PACKAGE = Path(tf_csr_ops.__file__).parent


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    )


TREES = {module_name(path): ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py")}


def imported_names(tree):
    """Every module that a file imports, also inside a function."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "this test reads only absolute imports"
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in TREES else node.module


IMPORTS = {name: set(imported_names(tree)) for name, tree in TREES.items()}
IMPLEMENTATION = sorted(name for name in TREES if name.startswith("tf_csr_ops.python."))


def height(module):
    """The index of a module's layer. The public modules and the benchmark are above all layers."""
    return LAYERS.index(module.split(".")[2]) if module in IMPLEMENTATION else len(LAYERS)


def test_each_module_is_in_a_layer():
    assert {name.split(".")[2] for name in IMPLEMENTATION} == set(LAYERS)


def test_no_module_imports_a_higher_layer():
    upward = [
        f"{module} imports {imported}"
        for module in IMPLEMENTATION
        for imported in IMPORTS[module] & TREES.keys()
        if height(imported) > height(module)
    ]
    assert upward == []


def test_there_is_no_cycle():
    try:
        order = list(graphlib.TopologicalSorter(IMPORTS).static_order())
    except graphlib.CycleError as error:
        pytest.fail(" is imported by ".join(error.args[1]))
    assert set(order) >= TREES.keys()


def test_only_one_module_imports_private_parts_of_tensorflow():
    users = [
        module
        for module in IMPLEMENTATION
        if any(name.startswith("tensorflow.python") for name in IMPORTS[module])
    ]
    assert users == ["tf_csr_ops.python.runtime.tf_private"]
