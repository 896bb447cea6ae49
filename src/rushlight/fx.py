"""Marks for PyTorch's symbolic tracer, which rushlight lacks."""

from .compat.eager import as_written
from .compat.refusals import refusal

wrap = as_written
symbolic_trace = refusal("fx.symbolic_trace", "rushlight builds no graphs; for a layer's output, use a forward hook")


class Proxy:
    """For `isinstance`. Nothing is one."""
