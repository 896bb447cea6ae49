"""Small questions that programs ask of a tensor, mostly about devices."""

from __future__ import annotations

from ..core.arguments import require_tensor
from ..core.attributes import DeviceLike
from ..core.tensor import Tensor

__all__ = ["get_device", "is_signed", "typename"]


def get_device(input: Tensor) -> int:
    """-1, the index of the CPU."""
    require_tensor("get_device", input)
    return -1


def pin_memory(input: Tensor, device: DeviceLike = None) -> Tensor:
    """The tensor itself: pinning only speeds up copies to a GPU."""
    return input


def is_pinned(input: Tensor, device: DeviceLike = None) -> bool:
    """False."""
    return False


def is_signed(input: Tensor) -> bool:
    """Whether the dtype has negative numbers."""
    return require_tensor("is_signed", input).dtype.is_signed


def typename(obj: object, /) -> str:
    """A name for messages: "torch.FloatTensor" for such a tensor, and otherwise the full name of the class."""
    if isinstance(obj, Tensor):
        return obj.type()
    owner = obj if hasattr(obj, "__qualname__") else type(obj)
    return f"{owner.__module__}.{owner.__qualname__}".removeprefix("builtins.")
