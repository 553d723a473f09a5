import json
import os
import runpy
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
import tensorflow as tf

import tf_csr_ops
from tf_csr_ops import _native

ROOT = Path(__file__).parents[2]


def test_the_build_has_tensorflows_abi_flags():
    needed = {flag for flag in tf.sysconfig.get_compile_flags() if flag.startswith("-D")}
    assert needed <= set(runpy.run_path(str(ROOT / "build_config.bzl"))["COPTS"])


@pytest.mark.parametrize(
    "library", [*tf_csr_ops.library_paths(), _native.__file__], ids=lambda path: Path(path).name
)
def test_no_cuda_symbol_can_bind_to_tensorflows_stubs(library):
    listing = subprocess.run(["nm", "-D", library], capture_output=True, text=True, check=True)
    names = [line.split()[-1] for line in listing.stdout.splitlines()]
    assert names
    assert [name for name in names if name.lstrip("_").startswith(("cuda", "cusparse"))] == []


def test_build_info():
    built = tf_csr_ops.build_info()
    assert built["version"] == tf_csr_ops.__version__
    assert tf.__version__.startswith(built["tensorflow_version"])
    assert bool(built["cuda_archs"]) == (built["cuda_version"] is not None)
    assert built["algorithms"][:2] == ["auto", "eigen"]


def probe_with_broken_nvcc(tmp_path, archs):
    nvcc = tmp_path / "nvcc"
    nvcc.write_text("#!/bin/sh\necho 'unsupported GNU version' >&2; exit 1")
    nvcc.chmod(0o755)
    return subprocess.run(
        [sys.executable, ROOT / "tools/probe.py"],
        env=os.environ
        | {"CUDACXX": str(nvcc), "TF_CSR_OPS_CUDA_ARCHS": archs, "PYTHONSAFEPATH": ""},
        capture_output=True,
        text=True,
    )


def test_an_unusable_nvcc_gives_a_cpu_build_that_knows_why(tmp_path):
    config = json.loads(probe_with_broken_nvcc(tmp_path, "").stdout)
    assert (config["NVCC"], config["WHY_NO_CUDA"]) == ("", "nvcc failed: unsupported GNU version")


@pytest.mark.parametrize(
    ("archs", "message"), [("90", "unsupported GNU version"), ("sm_90", "must be 'none' or like")]
)
def test_architectures_that_cannot_be_built_stop_the_build(tmp_path, archs, message):
    done = probe_with_broken_nvcc(tmp_path, archs)
    assert done.returncode == 1 and message in done.stderr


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
        packages = sysconfig.get_path("platlib", "posix_prefix", {"platbase": tmp_path / prefix})
        record = Path(packages, f"{name}-{version}.dist-info")
        record.mkdir()
        (record / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    environment = {
        "PATH": f"{tmp_path}/build/bin:{tmp_path / on_path}/bin",
        "PWD": str(tmp_path / "subfolder"),
        "PYTHONPATH": str(ROOT / "tools"),
    } | ({"UV": "uv"} if uv else {})
    script = "import find_tensorflow as f; print(f.dynamic_metadata({}, {})['dependencies'][0])"
    found = subprocess.check_output(["python", "-B", "-c", script], env=environment, text=True)
    assert found.strip() == (pin or "tensorflow>=2.20,<2.23")
