"""What the build makes of a user's machine: its nvcc, its GPUs and its TensorFlow."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

NVCC_12 = "50 52 60 61 70 72 75 80 86 87 89 90"
NVCC_13 = "75 80 86 87 88 89 90 100 110 103 120 121"


@pytest.fixture
def probe(tmp_path):
    """Runs tools/probe.py beside stand-ins for nvcc and for the driver's nvidia-smi."""

    def program(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    def run(nvcc=NVCC_13, gpus=None, asked="", **variables):
        (tmp_path / "libcudart_static.a").touch()
        working = f"printf 'sm_%s\\n' {nvcc}; echo '#$ LIBRARIES=\"-L{tmp_path}\"' >&2"
        program("nvcc", working if nvcc else "echo 'unsupported GNU version' >&2; exit 1")
        if gpus is not None:
            program("nvidia-smi", f"printf '%s\\n' {gpus}")
        variables = {"TF_CSR_OPS_WERROR": "", "CUDACXX": "", "PYTHONSAFEPATH": ""} | variables
        done = subprocess.run(
            [sys.executable, ROOT / "tools/probe.py"],
            env=os.environ | {"PATH": str(tmp_path), "TF_CSR_OPS_CUDA_ARCHS": asked} | variables,
            capture_output=True,
            text=True,
        )
        return {"error": done.stderr} if done.returncode else json.loads(done.stdout)

    return run


@pytest.mark.parametrize(
    ("machine", "archs"),
    [
        ({}, [75, 80, 90]),
        ({"gpus": "'NVIDIA-SMI has failed with driver 580.1'"}, [75, 80, 90]),
        ({"gpus": "7.5"}, [75]),
        ({"gpus": "12.0 8.6 8.6"}, [86, 120]),
        ({"gpus": "6.1 8.9"}, [89]),
        ({"gpus": "7.0", "nvcc": NVCC_12}, [70]),
        ({"gpus": "12.0", "nvcc": NVCC_12}, [90]),
        ({"gpus": "9.0", "asked": "86,75"}, [75, 86]),
    ],
    ids=str,
)
def test_the_architectures_that_are_built(probe, machine, archs):
    config = probe(**machine)
    assert config["CUDA_ARCHS"] == ",".join(map(str, archs))
    targets = [option.split("code=")[-1] for option in config["NVCC_OPTS"] if "gencode" in option]
    assert targets == [*(f"sm_{arch}" for arch in archs), f"compute_{archs[-1]}"]


@pytest.mark.parametrize(
    ("machine", "reason"),
    [
        ({"nvcc": None}, "nvcc failed: unsupported GNU version"),
        ({"gpus": "7.0"}, "sm_70 needs nvcc 12"),
        ({"gpus": "6.0", "nvcc": NVCC_12}, "need sm_70 or later, not sm_60"),
    ],
    ids=str,
)
def test_a_gpu_that_cannot_be_served_gives_a_cpu_build_that_knows_why(probe, machine, reason):
    config = probe(**machine)
    assert config["NVCC"] == "" and reason in config["WHY_NO_CUDA"]


@pytest.mark.parametrize(
    ("machine", "message"),
    [
        ({"asked": "90", "nvcc": None}, "unsupported GNU version"),
        ({"asked": "sm_90"}, "must be 'none' or like"),
        ({"asked": "70,80"}, "sm_70 needs nvcc 12"),
        ({"asked": "61", "nvcc": NVCC_12}, "need sm_70 or later, not sm_61"),
        ({"asked": "120", "nvcc": NVCC_12}, "does not know sm_120; it has 70,72,75,80,86,87,89,90"),
    ],
    ids=str,
)
def test_architectures_that_cannot_be_built_stop_the_build(probe, machine, message):
    assert message in probe(**machine)["error"]


@pytest.mark.parametrize("strict", ["", "1"])
def test_warnings_are_errors_only_on_request(probe, strict):
    config = probe(TF_CSR_OPS_WERROR=strict)
    for options in config["COPTS"], config["NVCC_OPTS"]:
        assert any("Werror" in option for option in options) == bool(strict)


def packages_in(prefix):
    return sysconfig.get_path("platlib", "posix_prefix", {"platbase": prefix})


def install_record(folder, name, version):
    record = Path(folder, f"{name}-{version}.dist-info")
    record.mkdir(parents=True)
    (record / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")


# A project whose build only reports the pin that ours would get.
PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""
BACKEND = """
import find_tensorflow

def get_requires_for_build_wheel(config_settings):
    raise SystemExit("pinned to " + find_tensorflow.dynamic_metadata({}, {})["dependencies"][0])
"""


@pytest.mark.parametrize(
    ("installed", "variables", "chosen"),
    [
        (["user site"], {}, "user site"),
        (["user site"], {"PYTHONNOUSERSITE": "1"}, None),
        (["user site", "environment"], {}, "environment"),
        (["environment", "path"], {"PYTHONPATH": "modules"}, "path"),
    ],
    ids=str,
)
def test_under_pip_the_pin_is_that_of_the_tensorflow_that_the_user_imports(
    tmp_path, installed, variables, chosen
):
    pip = pytest.importorskip("pip")
    venv.create(tmp_path / "env", symlinks=True, system_site_packages=True)
    Path(packages_in(tmp_path / "env"), "pip").symlink_to(Path(pip.__file__).parent)
    user_site = sysconfig.get_path("purelib", "posix_user", {"userbase": tmp_path / "user"})
    places = {
        "user site": (user_site, "2.97"),
        "environment": (packages_in(tmp_path / "env"), "2.98"),
        "path": (tmp_path / "modules", "2.99"),
    }
    for folder, series in map(places.get, installed):
        install_record(folder, "tensorflow", f"{series}.0")
    project = tmp_path / "project"
    project.mkdir()
    (project / "pyproject.toml").write_text(PYPROJECT)
    (project / "backend.py").write_text(BACKEND)
    shutil.copy(ROOT / "tools/find_tensorflow.py", project)

    done = subprocess.run(
        ["python", "-m", "pip", "install", "--no-index", "--no-cache-dir", project],
        cwd=tmp_path,
        env={"PATH": f"{tmp_path}/env/bin", "PYTHONUSERBASE": f"{tmp_path}/user"} | variables,
        capture_output=True,
        text=True,
    )
    pin = done.stderr.partition("pinned to ")[2]
    assert pin.startswith("tensorflow"), done.stderr
    found = [name for name, (_, series) in places.items() if f"=={series}.*" in pin]
    assert found == ([chosen] if chosen else [])


@pytest.mark.parametrize(
    ("uv", "on_path", "pin"),
    [
        (True, "active", "tensorflow_cpu==2.20.*"),
        (True, "", "tensorflow==2.21.*"),
        (True, "unrelated", "tensorflow==2.21.*"),
        (False, "active", None),
    ],
)
def test_under_uv_the_pin_is_that_of_the_users_environment(tmp_path, uv, on_path, pin):
    for prefix in "build", "active", "unrelated", ".venv":
        venv.create(tmp_path / prefix, symlinks=True)
    for prefix, name, version in (
        ("active", "tensorflow_cpu", "2.20.0"),
        (".venv", "tensorflow", "2.21.1"),
    ):
        install_record(packages_in(tmp_path / prefix), name, version)
    environment = {
        "PATH": f"{tmp_path}/build/bin:{tmp_path / on_path}/bin",
        "PWD": str(tmp_path / "subfolder"),
        "PYTHONPATH": str(ROOT / "tools"),
    } | ({"UV": "uv"} if uv else {})
    script = "import find_tensorflow as f; print(f.dynamic_metadata({}, {})['dependencies'][0])"
    found = subprocess.check_output(["python", "-B", "-c", script], env=environment, text=True)
    assert found.strip() == (pin or "tensorflow>=2.20,<2.23")
