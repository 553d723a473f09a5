"""Finds the TensorFlow to build against, and pins the package to it.

The last three functions are scikit-build-core's hooks for dynamic metadata.
"""

import os
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path
from typing import Any

_OLDEST = 2, 20
_ANY_SUPPORTED = f"tensorflow>={_OLDEST[0]}.{_OLDEST[1]},<2.23"
# TensorFlow allows NumPy 2.6, but fails on import beside it: it sets an attribute of np.issubdtype.
_NUMPY = "numpy<2.6"
_PIP_ISOLATION = "pip-build-env-"  # pip puts a folder with such a name on an isolated build's PATH.


def _environment_of(process: Path) -> dict[str, str]:
    """The variables with which a process in /proc was started."""
    settings = os.fsdecode((process / "environ").read_bytes()).split("\0")
    return {name: value for name, _, value in (each.partition("=") for each in settings)}


def _pip_process() -> Path:
    """The folder in /proc of our nearest ancestor that is outside pip's isolation."""
    process = Path("/proc", str(os.getppid()))
    while _PIP_ISOLATION in _environment_of(process).get("PATH", ""):
        process = Path("/proc", (process / "status").read_text().partition("\nPPid:")[2].split()[0])
    return process


def _pip_targets() -> list[str]:
    """If pip isolates this build, the folders from which the user's Python imports, in order.

    The isolation hides them all: the environment's own, the user site and those on PYTHONPATH. So
    this asks pip's Python again, with the variables that pip was started with.
    """
    if _PIP_ISOLATION not in os.environ.get("PATH", ""):
        return []
    try:
        pip, python = _pip_process(), sys.executable
        if _PIP_ISOLATION in python:  # Under --use-feature=venv-isolation, ours is another Python.
            python = os.fsdecode((pip / "cmdline").read_bytes().partition(b"\0")[0])
        command = [python, "-c", "import sys; print('', *sys.path, sep='\\0', end='')"]
        listing = subprocess.check_output(command, cwd=pip / "cwd", env=_environment_of(pip))
    except OSError:  # A sandbox may hide other processes.
        return [sysconfig.get_path("platlib")]
    return [folder for folder in os.fsdecode(listing).split("\0")[1:] if folder]


def _uv_targets() -> list[str]:
    """If uv runs this build, the package folders that it may install into, likeliest first."""
    # uv builds in an environment of its own, and replaces VIRTUAL_ENV and the working directory.
    if "UV" not in os.environ:
        return []
    here = Path(os.environ.get("PWD", "."))
    prefixes = [
        *(Path(folder).parent for folder in os.get_exec_path()),
        *(folder / ".venv" for folder in (here, *here.parents)),
    ]
    others = [p for p in prefixes if (p / "pyvenv.cfg").is_file() and p != Path(sys.prefix)]
    targets = others or [Path(sys.base_prefix)]  # The latter for conda and --system.
    return [sysconfig.get_path("platlib", vars={"platbase": target}) for target in targets]


def find() -> metadata.Distribution | None:
    """The TensorFlow of the environment being installed into, or else of the build's own."""
    for folder in [*_pip_targets(), *_uv_targets(), *sys.path]:
        for name in ("tensorflow", "tensorflow_cpu"):
            for distribution in metadata.distributions(name=name, path=[folder]):
                return distribution
    return None


def series(distribution: metadata.Distribution) -> str:
    """The major and minor version, within which TensorFlow keeps its C++ ABI."""
    return ".".join(distribution.version.split(".")[:2])


def get_requires_for_dynamic_metadata(settings: Any) -> list[str]:
    return [] if find() else [_ANY_SUPPORTED]


def dynamic_metadata(settings: Any, project: Any) -> dict[str, list[str]]:
    found = find()
    if found and tuple(map(int, series(found).split("."))) < _OLDEST:
        sys.exit(f"tf_csr_ops needs {_ANY_SUPPORTED}, but {found.version} is installed")
    pin = f"{found.name}=={series(found)}.*" if found else _ANY_SUPPORTED
    return {"dependencies": [pin, _NUMPY, "scipy>=1.15"]}


def dynamic_wheel(settings: Any) -> dict[str, bool]:
    return {"dependencies": True}
