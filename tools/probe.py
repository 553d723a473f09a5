"""Prints, as JSON, all that CMake and Bazel need: build_config.bzl and what is installed."""

import json
import os
import platform
import runpy
import sys
import sysconfig
from pathlib import Path
from typing import Any

import find_cuda
import find_tensorflow
import pybind11


def probe_tensorflow() -> dict[str, str]:
    distribution = find_tensorflow.find()
    if distribution is None:
        names = "TENSORFLOW_SERIES", "TENSORFLOW_INCLUDE", "TENSORFLOW_LIBRARY", "XLA_LIBRARY"
        return dict.fromkeys(names, "")
    root = Path(str(distribution.locate_file("tensorflow")))
    return {
        "TENSORFLOW_SERIES": find_tensorflow.series(distribution),
        "TENSORFLOW_INCLUDE": str(root / "include"),
        "TENSORFLOW_LIBRARY": str(root / "libtensorflow_framework.so.2"),
        "XLA_LIBRARY": str(root / "libtensorflow_cc.so.2"),
    }


def build_info_header(config: dict[str, Any]) -> str:
    strings = ["TENSORFLOW_SERIES", "CUDA_VERSION", "CUDA_ARCHS", "WHY_NO_CUDA"]
    macros = {name: config[name] for name in strings}
    macros["WITH_CUDA"] = int(bool(config["NVCC"]))
    macros["WITH_CUSPARSE"] = int(bool(config["CUSPARSE_INCLUDE"]))
    return "".join(f"#define TF_CSR_OPS_{name} {json.dumps(v)}\n" for name, v in macros.items())


def probe() -> dict[str, Any]:
    assignments = runpy.run_path(str(Path(__file__).parents[1] / "build_config.bzl"))
    config = {name: value for name, value in assignments.items() if name.isupper()}
    if os.environ.get("TF_CSR_OPS_WERROR") == "1":
        config["COPTS"] += config["WERROR_COPTS"]
        config["NVCC_OPTS"] += config["WERROR_NVCC_OPTS"]
    config |= probe_tensorflow()
    config |= find_cuda.probe(config["NVCC_OPTS"], config["TENSORFLOW_INCLUDE"])
    if platform.machine() == "x86_64":
        config["COPTS"] += config["X86_COPTS"]
    config["PYTHON"] = sys.executable
    config["PYTHON_INCLUDE"] = sysconfig.get_path("include")
    config["PYBIND_INCLUDE"] = pybind11.get_include()
    config["BUILD_INFO_HEADER"] = build_info_header(config)
    return config


if __name__ == "__main__":
    print(json.dumps(probe()))
