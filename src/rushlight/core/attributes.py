"""The small types that describe a tensor: its size, device, layout and memory format."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from typing import Self, SupportsIndex, overload

__all__ = [
    "Size",
    "channels_last",
    "channels_last_3d",
    "contiguous_format",
    "device",
    "jagged",
    "layout",
    "memory_format",
    "preserve_format",
    "sparse_coo",
    "sparse_csc",
    "sparse_csr",
    "strided",
]  # fmt: skip


class Size(tuple[int, ...]):
    """A tensor's shape: a tuple of ints."""

    __slots__ = ()
    __module__ = "rushlight"

    def __new__(cls, sizes: Iterable[SupportsIndex] = (), /) -> Size:
        return super().__new__(cls, map(operator.index, sizes))

    def numel(self) -> int:
        """The number of elements in a tensor of this shape."""
        return math.prod(self)

    @overload
    def __getitem__(self, index: SupportsIndex, /) -> int: ...
    @overload
    def __getitem__(self, index: slice, /) -> Size: ...
    def __getitem__(self, index: SupportsIndex | slice, /) -> int | Size:
        item = tuple.__getitem__(self, index)
        return tuple.__new__(Size, item) if isinstance(item, tuple) else item

    def __add__(self, other: tuple[int, ...], /) -> Size:  # type: ignore[override]
        return Size((*self, *other)) if isinstance(other, tuple) else NotImplemented

    def __radd__(self, other: tuple[int, ...], /) -> Size:
        return Size((*other, *self)) if isinstance(other, tuple) else NotImplemented

    def __mul__(self, times: SupportsIndex, /) -> Size:
        return Size(tuple(self) * times)

    __rmul__ = __mul__

    def __repr__(self) -> str:
        return f"torch.Size({list(self)})"


_DEVICE_TYPES = ("cpu", "cuda", "mps", "xpu", "xla", "hpu", "mtia", "meta")


class device:
    """Where a tensor lives. Any of PyTorch's usual devices can be named, but tensors exist on "cpu" and "meta".

    In a `with` block it is this thread's default device.
    """

    __module__ = "rushlight"
    type: str
    index: int | None

    def __init__(self, type: str | int | device, index: int | None = None) -> None:
        text = f"cuda:{type}" if isinstance(type, int) else type
        if not isinstance(text, (str, device)):
            raise TypeError(f'device: got {type!r}; pass a string such as "cpu"')
        spelled = str(text) if index is None else f"{text}:{index}"
        self.type, colon, number = spelled.partition(":")
        if self.type not in _DEVICE_TYPES or (colon and not number.isdecimal()):
            known = ", ".join(_DEVICE_TYPES)  # array-api-compat reads them from between the words on either side
            raise RuntimeError(f'device: {spelled!r} names no device. Expected one of {known} device types; use "cpu"')
        self.index = int(number) if colon else None

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        return f"device(type={self.type!r}{'' if self.index is None else f', index={self.index}'})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __enter__(self) -> Self:
        from .devices import DefaultDevice

        DefaultDevice(self).__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        from .devices import innermost_default

        innermost_default().__exit__()


CPU, META = device("cpu"), device("meta")
_BY_TYPE = {"cpu": CPU, "meta": META}
DeviceLike = device | str | int | None


def as_device(name: str, where: DeviceLike) -> device | None:
    """CPU or META, which `is` tells apart; None for None."""
    if where is None or where is CPU or where is META:
        return where
    if (found := _BY_TYPE.get(where if type(where) is str and ":" not in where else device(where).type)) is None:
        raise RuntimeError(f'{name}: rushlight runs on the CPU alone, not on "{device(where)}"; use device="cpu"')
    return found


def require_cpu(name: str, where: DeviceLike) -> None:
    if as_device(name, where) is META:
        raise RuntimeError(f'{name}: needs memory, which "meta" lacks; use device="cpu"')


class _Constant:
    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return f"torch.{self._name}"

    def __reduce__(self) -> str:
        return self._name


class layout(_Constant):
    """How a tensor's elements are stored."""

    __module__ = "rushlight"


class memory_format(_Constant):
    """The order of a tensor's dims in memory."""

    __module__ = "rushlight"


strided, jagged = layout("strided"), layout("jagged")
sparse_coo, sparse_csr, sparse_csc = layout("sparse_coo"), layout("sparse_csr"), layout("sparse_csc")
contiguous_format = memory_format("contiguous_format")
preserve_format = memory_format("preserve_format")
channels_last = memory_format("channels_last")
channels_last_3d = memory_format("channels_last_3d")
