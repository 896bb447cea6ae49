"""A machine with no GPU: questions get their answers, housekeeping does nothing, and whatever needs a GPU raises."""

from __future__ import annotations

import contextlib

from ..compat.eager import never, nothing
from ..compat.legacy import tensor_type
from ..compat.refusals import refusal, refused_class
from ..core.attributes import DeviceLike
from ..core.dispatch import OutOfMemoryError as OutOfMemoryError
from . import amp as amp

_ADVICE = "rushlight runs on the CPU alone; put this line under `if torch.cuda.is_available():`"

is_available = is_initialized = is_current_stream_capturing = never
manual_seed = manual_seed_all = seed = seed_all = set_rng_state_all = nothing
synchronize = empty_cache = ipc_collect = reset_peak_memory_stats = reset_max_memory_allocated = nothing


def device_count() -> int:
    """0."""
    return 0


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """False."""
    return False


def memory_allocated(device: DeviceLike = None) -> int:
    """0 bytes."""
    return 0


max_memory_allocated = memory_reserved = max_memory_reserved = memory_allocated


def get_rng_state_all() -> list[object]:
    """An empty list."""
    return []


def _require_no_gpu(name: str, device: DeviceLike) -> None:
    if not isinstance(device, int) or device >= 0:
        raise RuntimeError(f"cuda.{name}: {_ADVICE}")


def set_device(device: DeviceLike) -> None:
    """Raises, unless the index is negative, which selects no GPU."""
    _require_no_gpu("set_device", device)


class device(contextlib.nullcontext[None]):
    """A block on a GPU. Raises, unless the index is negative or None, which selects none."""

    def __init__(self, device: DeviceLike) -> None:
        _require_no_gpu("device", -1 if device is None else device)
        super().__init__()


def stream(stream: object) -> contextlib.nullcontext[None]:
    """A block on a GPU's stream. Raises, unless that is None."""
    _require_no_gpu("stream", -1 if stream is None else 0)
    return contextlib.nullcontext()


Event, Stream, CUDAGraph = (
    refused_class(f"cuda.{name}", _ADVICE, RuntimeError) for name in ("Event", "Stream", "CUDAGraph")
)
current_device, current_stream, get_device_name, get_device_capability, get_device_properties = (
    refusal(f"cuda.{name}", _ADVICE, RuntimeError)
    for name in (
        "current_device",
        "current_stream",
        "get_device_name",
        "get_device_capability",
        "get_device_properties",
    )
)
mem_get_info, memory_summary, get_rng_state, set_rng_state = (
    refusal(f"cuda.{name}", _ADVICE, RuntimeError)
    for name in ("mem_get_info", "memory_summary", "get_rng_state", "set_rng_state")
)
HalfTensor, FloatTensor, DoubleTensor, ByteTensor, IntTensor, LongTensor, BoolTensor = (
    tensor_type(name, is_cuda=True) for name in ("Half", "Float", "Double", "Byte", "Int", "Long", "Bool")
)
