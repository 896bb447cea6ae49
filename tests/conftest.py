"""Settings and fixtures for every test."""

import pytest
from hypothesis import HealthCheck, settings

import rushlight
from rushlight import kernels
from rushlight.kernels import generator

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

# Checking a gradient is a hot loop, and the suite has thousands. Compiling for each would take most of its time.
USUAL_WORK_TO_COMPILE, generator.WORK_TO_COMPILE = generator.WORK_TO_COMPILE, 1000


@pytest.fixture
def warming_up(monkeypatch):
    """Let hot loops get their kernels as soon as a program's do."""
    monkeypatch.setattr(kernels, "threshold", kernels.USUAL_THRESHOLD)
    monkeypatch.setattr(kernels, "is_busy", lambda work: True)
    monkeypatch.setattr(generator, "WORK_TO_COMPILE", USUAL_WORK_TO_COMPILE)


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
