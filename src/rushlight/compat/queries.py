"""Small questions that programs ask of a tensor, mostly about devices."""

from __future__ import annotations

import importlib
from types import ModuleType

from ..core.arguments import require_tensor
from ..core.attributes import DeviceLike
from ..core.attributes import device as _device
from ..core.tensor import Tensor

__all__ = ["get_device", "get_device_module", "is_signed", "typename"]


def get_device(input: Tensor) -> int:
    """-1, the index of the CPU."""
    require_tensor("get_device", input)
    return -1


def get_device_module(device: DeviceLike = None) -> ModuleType:
    """The module for a type of device, such as `cuda`. By default it is `cpu`."""
    kind = "cpu" if device is None else _device(device).type
    if kind not in ("cpu", "cuda", "mps", "xpu"):
        raise RuntimeError(f'get_device_module: there is no module for "{kind}"; pass a device such as "cpu"')
    return importlib.import_module(f"rushlight.{kind}")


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
