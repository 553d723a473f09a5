import pytest


@pytest.fixture(autouse=True)
def on_device(soft_placement, placed):
    """Every test here runs on each device. A strategy has parts that only the CPU runs."""
