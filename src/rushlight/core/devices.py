"""The default device: an ambient level that tells factories where to put their results."""

from __future__ import annotations

from collections.abc import Sequence

from .attributes import CPU, DeviceLike, as_device, device
from .dispatch import Ambient, bind, state
from .primitive import DRAW, FACTORY, Primitive
from .tensor import Tensor

__all__ = ["get_default_device", "set_default_device"]


class DefaultDevice(Ambient):
    def __init__(self, where: device, rank: float = -1) -> None:
        self.device, self.rank = where, rank

    def apply(self, primitive: Primitive, args: Sequence[object]) -> Tensor:
        if primitive.structure in (FACTORY, DRAW) and args[0] is None:
            return bind(primitive, as_device(primitive.name, self.device), *args[1:])
        return bind(primitive, *args)


_SET = -2  # the rank of `set_default_device`, over which any `with` block prevails


def _defaults() -> list[DefaultDevice]:
    return [level for level in state.ambient if isinstance(level, DefaultDevice)]


def innermost_default() -> DefaultDevice:
    return _defaults()[-1]


def chosen_default() -> device | None:
    return innermost_default().device if state.ambient and _defaults() else None


def get_default_device() -> device:
    """Where this thread's factories put their results, unless they are given a device."""
    return chosen_default() or CPU


def set_default_device(device: DeviceLike) -> None:
    """Set where this thread's factories put their results: "cpu" or "meta". None means "cpu"."""
    chosen = as_device("set_default_device", device) or CPU
    for level in _defaults():
        if level.rank == _SET:
            level.__exit__()
    if chosen is not CPU:
        DefaultDevice(chosen, _SET).__enter__()
