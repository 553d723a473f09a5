"""Installs the package as users do, each way into a new environment, and runs main_job.py there.

Each row downloads a TensorFlow and compiles the package, which takes minutes. The environments
have the Python that runs this script. The git rows install the last commit. A wheel is installed
and run with no compiler on the PATH.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]


class Row(NamedTuple):
    source: str
    installer: str
    tensorflow: str
    series: str
    cuda_archs: str = ""  # As for TF_CSR_OPS_CUDA_ARCHS. If it is empty, the build finds no nvcc.

    @property
    def name(self) -> str:
        return f"{self.source}-{self.installer}"


ROWS = [
    Row("wheel", "uv", "tensorflow", "2.22", cuda_archs="90"),
    Row("wheel", "pip", "tensorflow-cpu", "2.21"),
    Row("sdist", "uv", "tensorflow", "2.20"),
    Row("sdist", "pip", "tensorflow-cpu", "2.20"),
    Row("git", "uv", "tensorflow-cpu", "2.21"),
    Row("git", "pip", "tensorflow", "2.22"),
]


class RowError(Exception):
    pass


class Environment:
    """A new virtual environment, which runs commands as if it were activated."""

    def __init__(self, prefix: Path, row: Row) -> None:
        self.prefix = prefix
        self.variables = os.environ | {
            "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "PWD": str(prefix.parent),
            "PYTHONPATH": "",
            "TF_CSR_OPS_CUDA_ARCHS": row.cuda_archs,
            "VIRTUAL_ENV": str(prefix),
        }
        if not row.cuda_archs:
            self.variables["CUDACXX"] = str(prefix / "no-nvcc")
        self.run(sys.executable, "-m", "venv", prefix)
        self.run("pip", "install", "uv")
        # Every row installs TensorFlow with uv, which takes a fraction of pip's time.
        self.run("uv", "pip", "install", f"{row.tensorflow}=={row.series}.*")

    def hide_compilers(self) -> None:
        """Leaves only the environment's own programs on the PATH."""
        self.variables["PATH"] = str(self.prefix / "bin")

    def run(self, *arguments: str | Path) -> str:
        command = [str(argument) for argument in arguments]
        done = subprocess.run(
            command, cwd=self.prefix.parent, env=self.variables, capture_output=True, text=True
        )
        if done.returncode:
            raise RowError(f"{shlex.join(command)}\n{done.stdout}{done.stderr}")
        return done.stdout


def make_source(row: Row, folder: Path) -> str | Path:
    """What the row installs from. A wheel or an sdist is built in an environment of its own."""
    if row.source == "git":
        return f"git+{ROOT.as_uri()}"
    dist = folder / "dist"
    if row.source == "sdist":
        # Build beside another TensorFlow, to show that the sdist is not pinned to that one.
        builder = Environment(folder / "builder", row._replace(series=ROWS[0].series))
        builder.run("uv", "build", "--sdist", "--out-dir", dist, ROOT)
    elif row.installer == "uv":
        Environment(folder / "builder", row).run("uv", "build", "--wheel", "--out-dir", dist, ROOT)
    else:
        Environment(folder / "builder", row).run("pip", "wheel", "--no-deps", "-w", dist, ROOT)
    return next(dist.glob("tf_csr_ops-*"))


def row_for_wheel(row: Row, wheel: Path, cuda_archs: str) -> Row:
    """The row, with the TensorFlow that a built wheel is pinned to, and its architectures."""
    (distribution,) = metadata.distributions(path=[str(wheel)])
    pin = next(each for each in distribution.requires or [] if each.startswith("tensorflow"))
    tensorflow, series = pin.removesuffix(".*").split("==")
    cuda_archs = "" if cuda_archs == "none" else cuda_archs
    return row._replace(
        tensorflow=tensorflow.replace("_", "-"), series=series, cuda_archs=cuda_archs
    )


def try_row(row: Row, folder: Path, wheel: Path | None) -> None:
    source = wheel or make_source(row, folder)
    user = Environment(folder / "user", row)
    if row.source == "wheel":
        user.hide_compilers()
    # A cached build may be for another TensorFlow.
    installer = ["uv", "pip"] if row.installer == "uv" else ["pip"]
    user.run(*installer, "install", "--no-cache-dir", source)
    found = json.loads(user.run("python", ROOT / "tools/main_job.py").splitlines()[-1])
    expected = {
        "tensorflows": [row.tensorflow],
        "series": row.series,
        "cuda_archs": sorted(int(arch) for arch in row.cuda_archs.split(",") if arch),
        "in_environment": True,
        "typed": True,
    }
    if found != expected:
        raise RowError(f"expected {expected}\nbut found {found}")


def main() -> int:
    rows = {row.name: row for row in ROWS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(rows)}; by default all")
    parser.add_argument("--wheel", type=Path, help="one that is built already, for a wheel row")
    parser.add_argument("--cuda-archs", default="90", help="those that it was built for, or none")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(rows):
        parser.error(f"there is no row {min(unknown)}; choose from {', '.join(rows)}")

    failed = False
    for row in map(rows.__getitem__, arguments.rows or rows):
        wheel = arguments.wheel.resolve() if arguments.wheel and row.source == "wheel" else None
        if wheel:
            row = row_for_wheel(row, wheel, arguments.cuda_archs)
        start, outcome = time.monotonic(), "passed"
        with tempfile.TemporaryDirectory() as folder:
            try:
                try_row(row, Path(folder), wheel)
            except RowError as error:
                print(error, file=sys.stderr)
                failed, outcome = True, "FAILED"
        print(
            f"{row.name}, {row.tensorflow} {row.series}, {'with' if row.cuda_archs else 'no'} GPU "
            f"kernels: {outcome} in {time.monotonic() - start:.0f} s",
            flush=True,
        )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
