import re
import runpy
import subprocess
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


def test_no_lambda_is_for_both_the_host_and_the_device():
    """Such a one can crash the first call on a GPU, as cc/core/base/host_device.h explains."""
    sources = list((ROOT / "tf_csr_ops/cc").rglob("*.*"))
    marked = re.compile(r"\]\s*(TF_CSR_HOST_DEVICE|__host__ __device__)\s*[({]")
    assert len(sources) > 100
    assert [path.name for path in sources if marked.search(path.read_text())] == []
