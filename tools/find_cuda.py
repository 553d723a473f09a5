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
# For a machine that shows no GPU. Each GPU from Turing on runs one of these, or the last one's PTX.
_PORTABLE_ARCHS = [75, 80, 90]
# The kernels use warp instructions that came with Volta.
# cc/core/device/cuda/advice.h has the same limit.
_OLDEST_ARCH = 70
_TRIAL_SOURCE = """
#if __CUDACC_VER_MAJOR__ < 12
#error CUDA 12 or later is needed
#endif
__global__ void Trial(unsigned* lanes) { *lanes = __match_any_sync(~0u, *lanes); }
"""


class _NoCudaError(Exception):
    pass


def _run_nvcc(nvcc: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    """Runs it in a temporary folder that holds trial.cu."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "trial.cu").write_text(_TRIAL_SOURCE)
        done = subprocess.run([nvcc, *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        lines = done.stderr.splitlines()
        complaints = [line for line in lines if not line.startswith(("#", "nvcc warning"))]
        raise _NoCudaError(f"nvcc failed: {complaints[0] if complaints else done.returncode}")
    return done


def _archs_of_this_machine() -> set[int]:
    """The architectures of its GPUs, as the driver reports them."""
    if not shutil.which("nvidia-smi"):
        return set()
    command = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    listing = subprocess.run(command, capture_output=True, text=True).stdout
    return {int(major + minor) for major, minor in re.findall(r"(?m)^(\d+)\.(\d)$", listing)}


def _why_too_old(arch: int) -> str:
    if arch < _OLDEST_ARCH:
        return f"the kernels need sm_{_OLDEST_ARCH} or later, not sm_{arch}"
    return f"sm_{arch} needs nvcc 12, since later versions have dropped it; name one in CUDACXX"


def _choose_archs(nvcc: str, asked: set[int]) -> list[int]:
    """Those that were asked for, or else those that serve this machine's GPUs, ascending."""
    listed = re.findall(r"sm_(\d+)", _run_nvcc(nvcc, "--list-gpu-code").stdout)
    known = sorted(arch for arch in map(int, listed) if arch >= _OLDEST_ARCH)
    if not known:
        raise _NoCudaError("nvcc lists no architecture that the kernels can run on")
    if unknown := sorted(asked.difference(known)):
        if unknown[0] < known[0]:
            raise _NoCudaError(_why_too_old(unknown[0]))
        raise _NoCudaError(f"nvcc does not know sm_{unknown[0]}; it has {_as_text(known)}")
    if asked:
        return sorted(asked)
    present = _archs_of_this_machine()
    if not present:
        return _PORTABLE_ARCHS
    if max(present) < known[0]:
        raise _NoCudaError(_why_too_old(max(present)))
    # A GPU that is newer than nvcc runs the code of the nearest architecture before its own.
    servable = (gpu for gpu in present if gpu >= known[0])
    return sorted({max(arch for arch in known if arch <= gpu) for gpu in servable})


def _as_text(archs: list[int]) -> str:
    return ",".join(map(str, archs))


def _find(asked: set[int], options: list[str], tensorflow_include: str) -> dict[str, Any]:
    nvcc = shutil.which(os.environ.get("CUDACXX") or "nvcc")
    if not nvcc:
        raise _NoCudaError("nvcc was not found; put it on the PATH, or name it in CUDACXX")
    archs = _choose_archs(nvcc, asked)
    # Machine code for each architecture, and PTX of the newest for later GPUs.
    options = [
        *options,
        *(f"-gencode=arch=compute_{arch},code=sm_{arch}" for arch in archs),
        f"-gencode=arch=compute_{archs[-1]},code=compute_{archs[-1]}",
    ]
    # nvcc's account of its steps has its version and its toolkit's folders.
    steps = _run_nvcc(nvcc, *options, "--verbose", "-c", "trial.cu").stderr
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
        "CUDA_ARCHS": _as_text(archs),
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
        sys.exit(f"{_ARCHS_VARIABLE} must be 'none' or like '75,86', not {asked!r}")
    archs = set(map(int, asked.split(","))) if asked else set()
    try:
        return _find(archs, options, tensorflow_include)
    except _NoCudaError as error:
        if asked:
            sys.exit(f"cannot build for {_ARCHS_VARIABLE}={asked}: {error}")
        return _without_cuda(str(error))
