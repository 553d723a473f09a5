"""Finds the TensorFlow to build against, and pins the package to it.

The last three functions are scikit-build-core's hooks for dynamic metadata.
"""

import os
import site
import sys
import sysconfig
from importlib import metadata
from pathlib import Path
from typing import Any

_OLDEST = 2, 20
_ANY_SUPPORTED = f"tensorflow>={_OLDEST[0]}.{_OLDEST[1]},<2.23"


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
    # pip's build isolation takes the target's folders off sys.path, but not out of sysconfig.
    user_site = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    for folder in [*user_site, sysconfig.get_path("platlib"), *_uv_targets(), *sys.path]:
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
    return {"dependencies": [pin, "numpy", "scipy>=1.15"]}


def dynamic_wheel(settings: Any) -> dict[str, bool]:
    return {"dependencies": True}
