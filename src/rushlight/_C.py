"""The few names of PyTorch's C++ module that pure-Python packages reach for."""

from .compat.eager import nothing
from .compat.subclasses import disabled_torch_function
from .nn import functional

_nn = functional
_disabled_torch_function_impl = disabled_torch_function
_log_api_usage_once = _get_tracing_state = _jit_set_profiling_mode = _jit_set_profiling_executor = nothing
