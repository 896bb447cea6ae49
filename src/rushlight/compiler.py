"""Hints for PyTorch's compiler. rushlight runs all code eagerly, so they change nothing."""

from .compat.eager import as_written, never, nothing

compile = disable = allow_in_graph = assume_constant_result = as_written
is_compiling = is_dynamo_compiling = is_exporting = never
reset = cudagraph_mark_step_begin = nothing
