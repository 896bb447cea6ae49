"""Gradients of whatever was computed from tensors that require grad."""

from typing import TYPE_CHECKING

from ..core.interception import calls as _calls
from ..core.lazy import lazy_namespace
from .gradients import backward, grad
from .modes import detect_anomaly, enable_grad, inference_mode, no_grad, set_detect_anomaly, set_grad_enabled

if TYPE_CHECKING:
    from typing import Any

    from . import forward_ad, function, functional, graph
    from .checks import GradcheckError, gradcheck, gradgradcheck
    from .function import Function
    from .variable import Variable

    profiler: Any  # a stand-in, which has no source for a checker to read
else:
    __getattr__, __dir__ = lazy_namespace(
        __name__, ["forward_ad", "function", "functional", "graph"], ["variable", "function", "checks"]
    )

__all__ = [
    "Function", "GradcheckError", "Variable", "backward", "detect_anomaly", "enable_grad", "forward_ad", "function",
    "functional", "grad", "gradcheck", "gradgradcheck", "graph", "inference_mode", "no_grad", "profiler",
    "set_detect_anomaly", "set_grad_enabled",
]  # fmt: skip


def _profiler_enabled() -> bool:
    """Whether this thread is being profiled."""
    return _calls.recording is not None


def _disable_profiler() -> None:
    """Drop this thread's profile, as Lightning does with one that an interrupted fit has left."""
    if _calls.recording is not None:
        _calls.recording.finish()
