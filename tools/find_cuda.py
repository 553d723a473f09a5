"""Finds an nvcc that can compile the GPU kernels, or says why there is none."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

_ARCHS_VARIABLE = "TF_CSR_OPS_CUDA_ARCHS"
_DEFAULT_ARCHS = "80,90"
_TRIAL_SOURCE = """
#if __CUDACC_VER_MAJOR__ < 12
#error CUDA 12 or later is needed
#endif
__global__ void Trial(unsigned* lanes) { *lanes = __match_any_sync(~0u, *lanes); }
"""


class _NoCudaError(Exception):
    pass


def _try_nvcc(nvcc: str, options: list[str]) -> str:
    """Returns nvcc's account of its steps, which has its version and its toolkit's folders."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "trial.cu").write_text(_TRIAL_SOURCE)
        command = [nvcc, *options, "--verbose", "-c", "trial.cu"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        complaints = [line for line in done.stderr.splitlines() if not line.startswith("#")]
        raise _NoCudaError(f"nvcc failed: {complaints[0] if complaints else done.returncode}")
    return done.stderr


def _find(archs: list[str], options: list[str], tensorflow_include: str) -> dict[str, Any]:
    nvcc = shutil.which(os.environ.get("CUDACXX") or "nvcc")
    if not nvcc:
        raise _NoCudaError("nvcc was not found")
    # Machine code for each architecture, and PTX of the newest for later GPUs.
    options = [
        *options,
        *(f"-gencode=arch=compute_{arch},code=sm_{arch}" for arch in archs),
        f"-gencode=arch=compute_{archs[-1]},code=compute_{archs[-1]}",
    ]
    steps = _try_nvcc(nvcc, options)
    folders = [Path(folder).resolve() for folder in re.findall(r'"-[IL]([^"]+)"', steps)]
    folders.append(Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or ""))  # Debian's.
    if tensorflow_include:
        folders.append(Path(tensorflow_include, "external/cuda_cusparse/include"))

    def folder_with(name: str) -> str:
        return next((str(folder) for folder in folders if (folder / name).exists()), "")

    cudart, cusparse = folder_with("libcudart_static.a"), folder_with("cusparse.h")
    if not cudart:
        raise _NoCudaError("nvcc's toolkit has no libcudart_static.a")
    return {
        "NVCC": nvcc,
        "NVCC_OPTS": [*options, f"-isystem={cusparse}"] if cusparse else options,
        "CUDART": f"{cudart}/libcudart_static.a",
        "CUDA_VERSION": ".".join(re.findall(r"__CUDACC_VER_(?:MAJOR|MINOR)__=(\d+)", steps)[:2]),
        "CUDA_ARCHS": ",".join(archs),
        "CUSPARSE_INCLUDE": cusparse,
        "WHY_NO_CUDA": "",
    }


def _without_cuda(reason: str) -> dict[str, Any]:
    names = ["NVCC", "CUDART", "CUDA_VERSION", "CUDA_ARCHS", "CUSPARSE_INCLUDE"]
    return dict.fromkeys(names, "") | {"WHY_NO_CUDA": reason}


def probe(options: list[str], tensorflow_include: str) -> dict[str, Any]:
    """Without a usable nvcc the build goes on, unless architectures were asked for by name."""
    asked = os.environ.get(_ARCHS_VARIABLE)
    if asked == "none":
        return _without_cuda(f"{_ARCHS_VARIABLE} was 'none'")
    if asked and not re.fullmatch(r"\d{2,3}(,\d{2,3})*", asked):
        sys.exit(f"{_ARCHS_VARIABLE} must be 'none' or like '{_DEFAULT_ARCHS}', not {asked!r}")
    archs = sorted(set((asked or _DEFAULT_ARCHS).split(",")), key=int)
    try:
        return _find(archs, options, tensorflow_include)
    except _NoCudaError as error:
        if asked:
            sys.exit(f"cannot build for {_ARCHS_VARIABLE}={asked}: {error}")
        return _without_cuda(str(error))
