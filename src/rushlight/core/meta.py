"""The meta device: arrays that have a shape, strides and a dtype, but no memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import EllipsisType
from typing import NoReturn, cast

import numpy as np
from numpy.typing import DTypeLike

from ..kernels.strides import inverse
from .attributes import META


class NoValues(NotImplementedError, TypeError):
    """PyTorch raises one or the other, depending on the operator."""


def no_values(name: str) -> NoValues:
    return NoValues(
        f"{name}: a meta tensor has no values to read; give it memory with Module.to_empty or empty_like(device=), "
        "and load its values"
    )


class MetaArray:
    """What a meta tensor has in the place of an array. It can be measured and viewed, and nothing more.

    NumPy works out the views, on a *frame* whose address points nowhere. So the frame must never be read, or get out.
    """

    __slots__ = ("dtype", "flags", "frame", "itemsize", "nbytes", "ndim", "shape", "size", "strides")
    __array_ufunc__ = None
    device = META

    def __init__(self, frame: np.ndarray) -> None:
        self.frame, self.dtype, self.itemsize, self.flags = frame, frame.dtype, frame.itemsize, frame.flags
        self.shape, self.strides, self.ndim = frame.shape, frame.strides, frame.ndim
        self.size, self.nbytes = frame.size, frame.nbytes

    def __getitem__(self, key: tuple[int | slice | EllipsisType | None, ...]) -> MetaArray:
        """For keys that give a view."""
        return MetaArray(self.frame[key if ... in key else (*key, ...)])

    def reshape(self, shape: Sequence[int], *, copy: bool = False) -> MetaArray:
        return MetaArray(self.frame.reshape(shape, copy=False))

    def transpose(self, order: Sequence[int]) -> MetaArray:
        return MetaArray(self.frame.transpose(order))

    def swapaxes(self, first: int, second: int) -> MetaArray:
        return MetaArray(self.frame.swapaxes(first, second))

    def squeeze(self, dims: tuple[int, ...] | None = None) -> MetaArray:
        return MetaArray(self.frame.squeeze(dims))

    def view(self, dtype: DTypeLike | None = None) -> MetaArray:
        return MetaArray(self.frame.view(self.dtype if dtype is None else dtype))

    @property
    def real(self) -> MetaArray:
        return MetaArray(self.frame.real)

    def __len__(self) -> int:
        return len(self.frame)

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        raise no_values("numpy")

    def __reduce__(self) -> NoReturn:
        raise no_values("pickle")


class Memory:
    """A stretch of memory as NumPy's array interface describes it. `base` keeps it alive."""

    def __init__(
        self, base: object, address: int, writable: bool, shape: Sequence[int], strides: Sequence[int] | None,
        itemsize: int,
    ) -> None:  # fmt: skip
        self.base = base
        self.__array_interface__ = {
            "version": 3, "data": (address, not writable), "shape": tuple(shape), "typestr": f"|V{itemsize}",
            "strides": None if strides is None else tuple(strides),
        }  # fmt: skip


# Meta arrays take their addresses in turn from a range of their own, so those that overlap are views of each other.
_NOWHERE = (np.iinfo(np.intp).max >> 1) + 1
_taken = 0


def hollow(shape: Sequence[int], dtype: DTypeLike, order: Sequence[int] | None = None) -> np.ndarray:
    """A new meta array: row-major, or with its dims in an order. It passes for an ndarray, as in `Tensor._data`."""
    global _taken
    dtype, start = np.dtype(dtype), _taken
    _taken = (start + (math.prod(shape) * dtype.itemsize | 63) + 1) % _NOWHERE
    sizes = shape if order is None else [shape[dim] for dim in order]
    try:
        frame = np.asarray(Memory(None, _NOWHERE + start, True, sizes, None, dtype.itemsize)).view(dtype)
    except (ValueError, OverflowError) as error:
        raise MemoryError(error) from None
    return cast(np.ndarray, MetaArray(frame if order is None else frame.transpose(inverse(order))))


def is_meta(x: object) -> bool:
    return type(x) is MetaArray


def frame_of(x: np.ndarray) -> np.ndarray:
    """An array with the address and strides of `x`, for questions about where its cells lie."""
    return x if type(x) is np.ndarray else getattr(x, "frame", x)
