import pytest


@pytest.fixture(autouse=True)
def on_device(placed):
    """Every test here runs on each device."""
