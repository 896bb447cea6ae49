"""Settings and fixtures for every test."""

import pytest
from hypothesis import HealthCheck, settings

import rushlight
from rushlight import kernels

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(params=["numpy", "kernel"])
def path(request, monkeypatch):
    """Run a test once on NumPy alone and once on the kernels, whatever the size of its inputs."""
    monkeypatch.setattr(kernels, "threshold", 1 if request.param == "kernel" else float("inf"))
    return request.param


@pytest.fixture
def on_kernels(monkeypatch):
    """Send inputs of every size to the kernels."""
    monkeypatch.setattr(kernels, "threshold", 1)


@pytest.fixture
def set_threads():
    """`set_num_threads`, undone after the test."""
    before = rushlight.get_num_threads()
    yield rushlight.set_num_threads
    rushlight.set_num_threads(before)
