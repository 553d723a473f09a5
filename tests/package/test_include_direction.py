"""The C++ includes point one way, as docs/architecture.md draws them."""

import graphlib
import re
from pathlib import Path, PurePosixPath

import pytest

CC = Path(__file__).parents[2] / "tf_csr_ops" / "cc"
SOURCES = {
    PurePosixPath(path.relative_to(CC)): path.read_text()
    for path in CC.rglob("*")
    if path.suffix in {".h", ".cc", ".cu", ".cuh"}
}

# Each of these may include those before it. Every other folder of the core is an operation.
FOUNDATIONS = ["base", "device", "format"]
# What each binding may include besides the core.
BINDINGS = {
    "kernels": {"kernels"},
    "ops": {"ops", "kernels"},
    "pybind": {"pybind"},
    "xla": {"xla", "kernels"},
}


def own_includes(path):
    names = re.findall(r'^#include "tf_csr_ops/cc/(.+)"', SOURCES[path], re.MULTILINE)
    return [PurePosixPath(name) for name in names if name != "build_info.h"]  # It is generated.


def folder(path):
    """A binding, or a folder of the core."""
    return path.parts[1] if path.parts[0] == "core" else path.parts[0]


def device_of(path):
    return next((part for part in path.parts if part in {"cpu", "cuda"}), None)


def is_contract(path):
    """NAME/NAME.h, or what an operation offers on one device, in NAME/DEVICE/NAME.h."""
    return path.name == f"{folder(path)}.h"


def may_include(source, header):
    mine, theirs = folder(source), folder(header)
    if mine in BINDINGS:
        is_open = theirs in {"base", "device", "api", *BINDINGS[mine]}
        return is_open or (theirs not in BINDINGS and is_contract(header))
    if theirs in BINDINGS or device_of(header) not in {None, device_of(source)}:
        return False
    if mine == theirs:
        return True
    if mine in FOUNDATIONS:
        return theirs in FOUNDATIONS[: FOUNDATIONS.index(mine)]
    return theirs in FOUNDATIONS or (theirs != "api" and is_contract(header))


def test_each_include_is_allowed():
    includes = [(source, header) for source in SOURCES for header in own_includes(source)]
    assert includes
    assert [f"{s} includes {h}" for s, h in includes if not may_include(s, h)] == []


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("core/base/csr.h", "core/device/device.h"),
        ("core/format/coo.h", "core/structure/structure.h"),
        ("core/masked/plan.h", "core/spgemm/product.h"),
        ("core/spmm/links.h", "core/api/api.h"),
        ("core/spmm/links.h", "core/device/cpu/device.h"),
        ("core/spmm/cpu/spmm.cc", "core/device/cuda/device.h"),
        ("core/api/inputs.h", "kernels/tensors.h"),
        ("pybind/call.h", "kernels/tensors.h"),
        ("kernels/op_call.h", "core/spgemm/product.h"),
    ],
)
def test_the_rule_forbids(source, header):
    assert not may_include(PurePosixPath(source), PurePosixPath(header))


def test_the_folders_form_no_cycle():
    needs = {folder(source): set() for source in SOURCES}
    for source in SOURCES:
        needs[folder(source)] |= set(map(folder, own_includes(source))) - {folder(source)}
    assert next(graphlib.TopologicalSorter(needs).static_order()) == "base"


def test_the_core_includes_no_framework():
    framework = re.compile(r'^#include ["<](tensorflow|xla|absl|pybind11)/', re.MULTILINE)
    using_one = {path.parts[0] for path, text in SOURCES.items() if framework.search(text)}
    assert using_one == set(BINDINGS)
