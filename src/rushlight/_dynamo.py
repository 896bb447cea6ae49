"""Where older programs find `compiler`."""

from .compat.eager import nothing
from .compat.stand_ins import stand_in
from .compiler import allow_in_graph, assume_constant_result, disable, is_compiling, reset

__all__ = ["allow_in_graph", "assume_constant_result", "config", "disable", "graph_break", "is_compiling", "reset"]


class OptimizedModule:
    """For `isinstance`. Nothing is one, since `compile` returns what it is given."""


config = stand_in(f"{__name__}.config", "Any option may be set, and none changes anything.")
eval_frame = stand_in(f"{__name__}.eval_frame", "Another path to `OptimizedModule`.", OptimizedModule=OptimizedModule)
graph_break = mark_dynamic = mark_static = nothing
