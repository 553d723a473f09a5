"""The setting by which `make test-small-gpus` simulates a GPU with less shared memory."""

import pytest

SCRIPT = """
    from collections import Counter
    import numpy as np
    from core.conftest import Core
    from oracle import assert_is_product
    from row_kinds import ROW_KINDS
    import cupy

    tally = Counter()
    a, b = ROW_KINDS["wide"](np.random.default_rng(0), np.dtype(sys.argv[1]))
    assert_is_product(Core(cupy).multiply(a, b, tally=tally), a, b)
    print(max(int(way.split()[-2]) for way in tally if way.endswith("warps")))
"""


@pytest.mark.parametrize(("dtype", "warps"), [("float32", 16), ("float64", 16), ("complex128", 8)])
def test_a_gpu_with_64_kb_runs_smaller_blocks(gpu_core, run_python, dtype, warps):
    assert int(run_python(SCRIPT, dtype, TF_CSR_OPS_TEST_SHARED_KB="64").stdout) == warps
