"""Choosing a back end. Their results are tested with ours, through the `algorithm` fixture."""

import numpy as np
import pytest
import tensorflow as tf
from oracle import Batch
from row_kinds import MAX_WIDTH
from variants import Op

ONE = Batch.of(np.ones((1, 1), np.float32))
# Only our own kernels take this, which shows who ran.
WIDE = Batch.from_csr((1, MAX_WIDTH), [0, 1], [MAX_WIDTH - 1], np.array([2], np.float32))


def test_a_vendor_refuses_a_very_wide_product(device, vendor):
    message = f"(?i)the {vendor} back end does not take a product with {MAX_WIDTH} columns"
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        Op(device)(ONE, WIDE)


def test_a_vendor_is_not_started_on_too_many_entries(device, vendor):
    column = np.ones((46341, 1), np.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match="2147488281 entries"):
        Op(device)(Batch.of(column), Batch.of(column.T))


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
