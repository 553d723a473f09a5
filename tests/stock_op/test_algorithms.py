"""Choosing a back end. Their results are tested with ours, through the `algorithm` fixture."""

import numpy as np
import pytest
import tensorflow as tf
from oracle import Batch
from row_kinds import MAX_WIDTH
from variants import Op

import tf_csr_ops as csr

ONE = Batch.of(np.ones((1, 1), np.float32))
# Only our own kernels take this, which shows whose kernel ran.
WIDE = Batch.from_csr((1, MAX_WIDTH), [0, 1], [MAX_WIDTH - 1], np.array([2], np.float32))


def test_a_vendor_refuses_a_very_wide_product(device, vendor):
    message = f"(?i)the {vendor} back end does not take a product with {MAX_WIDTH} columns"
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        Op(device)(ONE, WIDE)


def test_a_vendor_is_not_started_on_too_many_entries(device, vendor):
    column = np.ones((46341, 1), np.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match="2147488281 entries"):
        Op(device)(Batch.of(column), Batch.of(column.T))


@pytest.mark.parametrize(
    ("width", "what"),
    [(MAX_WIDTH, f"a product with {MAX_WIDTH} columns"), (2_000_000, "a matrix of 4000000000000")],
)
def test_a_vendors_limits_are_checked_before_the_symbolic_phase(device, vendor, width, what):
    """On the CPU, the symbolic phase would take hours."""
    n = 2_000_000
    with tf.device(device):
        a = csr.CSRMatrix.from_dense(tf.ones([n, 2]))
        b = csr.CSRMatrix.from_csr([0, n, 2 * n], np.arange(2 * n) % n, a.values, [2, width])
        with pytest.raises(tf.errors.InvalidArgumentError, match=f"does not take {what}"):
            csr.matmul(a, b, algorithm=vendor)


def test_cusparse_falls_back_where_its_workspace_does_not_fit(run_python, gpu):
    if "cusparse" not in csr.build_info()["algorithms"]:
        pytest.skip("built without cusparse")
    script = """
        import numpy as np, tensorflow as tf
        import tf_csr_ops as csr
        from matrices import ones
        from memory_cap import cap_memory

        cap_memory("GPU", lambda: ones(2, 2) @ ones(2, 2))
        # A member has 55 million terms. The first two algorithms take 24 and 12 bytes for each.
        scales = np.arange(1, 13, dtype=np.float32)
        a = csr.CSRMatrix.from_dense(scales[:, None, None] * np.ones((380, 380), np.float32))
        product = csr.matmul(a, ones(380, 380), algorithm="cusparse")
        np.testing.assert_array_equal(product.values, np.repeat(380 * scales, 380**2))
    """
    log = run_python(script, TF_CPP_MIN_LOG_LEVEL="0").stderr
    # TensorFlow logs each allocation that fails, and adds a summary if it has waited for it.
    assert 1 <= log.count("ran out of memory") <= 2 and "allocation summary" not in log


def test_a_vendor_applies_on_its_own_device_only(device, monkeypatch):
    monkeypatch.setenv("TF_CSR_OPS_ALGORITHM", {"CPU": "cusparse", "GPU": "eigen"}[device])
    assert Op(device)(ONE, WIDE).tall.data.tolist() == [2]


def test_an_unknown_algorithm(multiply, monkeypatch):
    monkeypatch.setenv("TF_CSR_OPS_ALGORITHM", "mkl")
    message = "TF_CSR_OPS_ALGORITHM must be 'auto', 'eigen' or 'cusparse', not 'mkl'"
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        multiply(ONE, ONE)


def test_op_determinism_makes_results_repeat(run_python, device):
    script = """
        import numpy as np, tensorflow as tf, tf_csr_ops
        from row_kinds import ROW_KINDS
        from variants import Op

        tf.config.experimental.enable_op_determinism()
        a, b = ROW_KINDS["narrow"](np.random.default_rng(0), np.float32)
        assert len({Op(sys.argv[1])(a, b).tall.data.tobytes() for _ in range(10)}) == 1
    """
    run_python(script, device)
