"""Where older programs find `compiler`."""

from types import SimpleNamespace

from .compat.eager import nothing
from .compiler import allow_in_graph, assume_constant_result, disable, is_compiling, reset

__all__ = ["allow_in_graph", "assume_constant_result", "config", "disable", "graph_break", "is_compiling", "reset"]

config = SimpleNamespace()
graph_break = mark_dynamic = mark_static = nothing
