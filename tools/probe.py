"""Prints, as JSON, all that CMake and Bazel need: build_config.bzl and what is installed."""

import json
import os
import platform
import re
import runpy
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

import find_tensorflow
import pybind11

_ARCHS_VARIABLE = "TF_CSR_OPS_CUDA_ARCHS"
_DEFAULT_ARCHS = "80,90"
_NO_CUDA = dict.fromkeys(["NVCC", "CUDART", "CUDA_VERSION", "CUDA_ARCHS", "CUSPARSE_INCLUDE"], "")


def probe_tensorflow() -> dict[str, str]:
    distribution = find_tensorflow.find()
    if distribution is None:
        return dict.fromkeys(["TENSORFLOW_SERIES", "TENSORFLOW_INCLUDE", "TENSORFLOW_LIBRARY"], "")
    root = Path(str(distribution.locate_file("tensorflow")))
    return {
        "TENSORFLOW_SERIES": find_tensorflow.series(distribution),
        "TENSORFLOW_INCLUDE": str(root / "include"),
        "TENSORFLOW_LIBRARY": str(root / "libtensorflow_framework.so.2"),
    }


def probe_cuda(tensorflow_include: str) -> dict[str, str]:
    archs = os.environ.get(_ARCHS_VARIABLE) or _DEFAULT_ARCHS
    if not re.fullmatch(r"none|\d{2,3}(,\d{2,3})*", archs):
        sys.exit(f"{_ARCHS_VARIABLE} must be 'none' or like '{_DEFAULT_ARCHS}', not {archs!r}")
    nvcc = os.environ.get("CUDACXX") or shutil.which("nvcc")
    if archs == "none" or not nvcc:
        return _NO_CUDA

    # nvcc may be a wrapper script, so it is asked where its toolkit is.
    plan = subprocess.run(
        [nvcc, "--dryrun", "-c", "probe.cu"], capture_output=True, text=True, check=True
    ).stderr
    folders = [Path(folder).resolve() for folder in re.findall(r'"-[IL]([^"]+)"', plan)]
    folders.append(Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or ""))  # Debian's.
    if tensorflow_include:
        folders.append(Path(tensorflow_include, "external/cuda_cusparse/include"))

    def folder_with(name: str) -> str:
        return next((str(folder) for folder in folders if (folder / name).exists()), "")

    cudart = folder_with("libcudart_static.a")
    if not cudart:
        sys.exit(f"{nvcc} has no libcudart_static.a; set {_ARCHS_VARIABLE}=none to do without it")
    version = re.findall(r"__CUDACC_VER_(?:MAJOR|MINOR)__=(\d+)", plan)[:2]
    return {
        "NVCC": nvcc,
        "CUDART": f"{cudart}/libcudart_static.a",
        "CUDA_VERSION": ".".join(version),
        "CUDA_ARCHS": ",".join(sorted(set(archs.split(",")), key=int)),
        "CUSPARSE_INCLUDE": folder_with("cusparse.h"),
    }


def nvcc_target_options(cuda: dict[str, str]) -> list[str]:
    """Machine code for each architecture, and PTX of the newest for later GPUs."""
    archs = cuda["CUDA_ARCHS"].split(",")
    options = [f"-gencode=arch=compute_{arch},code=sm_{arch}" for arch in archs]
    options.append(f"-gencode=arch=compute_{archs[-1]},code=compute_{archs[-1]}")
    if cuda["CUSPARSE_INCLUDE"]:
        options.append(f"-isystem={cuda['CUSPARSE_INCLUDE']}")
    return options


def build_info_header(config: dict[str, Any]) -> str:
    macros = {name: config[name] for name in ["TENSORFLOW_SERIES", "CUDA_VERSION", "CUDA_ARCHS"]}
    macros["WITH_CUDA"] = int(bool(config["NVCC"]))
    macros["WITH_CUSPARSE"] = int(bool(config["CUSPARSE_INCLUDE"]))
    return "".join(f"#define TF_CSR_OPS_{name} {json.dumps(v)}\n" for name, v in macros.items())


def probe() -> dict[str, Any]:
    assignments = runpy.run_path(str(Path(__file__).parents[1] / "build_config.bzl"))
    config = {name: value for name, value in assignments.items() if name.isupper()}
    config |= probe_tensorflow()
    cuda = probe_cuda(config["TENSORFLOW_INCLUDE"])
    config |= cuda
    if cuda["NVCC"]:
        config["NVCC_OPTS"] += nvcc_target_options(cuda)
    if platform.machine() == "x86_64":
        config["COPTS"] += config["X86_COPTS"]
    config["PYTHON"] = sys.executable
    config["PYTHON_INCLUDE"] = sysconfig.get_path("include")
    config["PYBIND_INCLUDE"] = pybind11.get_include()
    config["BUILD_INFO_HEADER"] = build_info_header(config)
    return config


if __name__ == "__main__":
    print(json.dumps(probe()))
