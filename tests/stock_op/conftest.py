import numpy as np
import pytest
from variants import Op

import tf_csr_ops


@pytest.fixture(params=[np.float32, np.float64, np.complex64, np.complex128])
def dtype(request):
    return request.param


@pytest.fixture(params=["eager", "graph"])
def multiply(request, device):
    return Op(device, graph=request.param == "graph")


@pytest.fixture
def vendor(device, monkeypatch):
    """Chooses the device's vendor back end."""
    name = {"CPU": "eigen", "GPU": "cusparse"}[device]
    if name not in tf_csr_ops.build_info()["algorithms"]:
        pytest.skip(f"built without {name}")
    monkeypatch.setenv("TF_CSR_OPS_ALGORITHM", name)
    return name


@pytest.fixture(params=["auto", "vendor"])
def algorithm(request, device):
    return request.getfixturevalue("vendor") if request.param == "vendor" else "auto"
