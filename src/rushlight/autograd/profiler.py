"""The older names of `rushlight.profiler`."""

from ..profiler import profile, record_function

__all__ = ["profile", "record_function"]
