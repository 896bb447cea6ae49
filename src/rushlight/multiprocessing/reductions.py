"""Tensors in memory that processes share. Sending one to another process sends a handle, not the elements."""

from __future__ import annotations

import pickle
import weakref
from multiprocessing.reduction import ForkingPickler

import numpy as np

from ..core import dtypes
from ..core.dispatch import values
from ..core.geometry import address, bytes_of, restride
from ..core.instances import instance_of
from ..core.tensor import Array, Family, Shape, Storage, Tensor, root_of, storage_of
from ..core.variant import variant_of
from ._arena import Arena


class _Block(np.ndarray):
    """The bytes of an arena. Every array over them keeps this one alive, and so the arena."""

    arena: Arena


_blocks: weakref.WeakValueDictionary[int, _Block] = weakref.WeakValueDictionary()  # by address


def _map(arena: Arena) -> Array:
    block = _Block(arena.size, np.uint8, arena.buffer)
    block.arena, _blocks[address(block)] = arena, block
    return np.ndarray(arena.size, np.uint8, block)


def _block_of(x: Tensor) -> _Block | None:
    return None if variant_of(x) else _blocks.get(address(storage_of(x).array))


def _tensor_in(memory: Array, shape: Shape, strides: Shape, offset: int, dtype: dtypes.dtype) -> Tensor:
    return root_of(Family(restride(memory, shape, strides, offset, dtype._numpy), Storage(memory)))


def is_shared(input: Tensor) -> bool:
    """Whether the tensor lies in memory that other processes can share."""
    return _block_of(input) is not None


def share_memory_(input: Tensor) -> Tensor:
    """Move the tensor to memory that other processes can share. Views that were taken earlier stay behind."""
    if not is_shared(input) and (data := values(input, "share_memory_")).size:
        memory = _map(Arena(len(contents := bytes_of(data))))
        memory[:] = contents
        input.data = _tensor_in(memory, data.shape, data.strides, 0, input.dtype)
        _send_by_handle(type(input))
    return input


def _send_by_handle(kind: type[Tensor]) -> None:
    for each in Tensor, kind:  # its views are plain tensors
        ForkingPickler.register(each, _reduce)  # type: ignore[arg-type]


def _reduce(x: Tensor) -> tuple[object, ...]:
    if (block := _block_of(x)) is None:
        return x.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
    place = x._data.shape, x._data.strides, address(x._data) - address(block), x.dtype
    return _rebuild, (type(x), block.arena, place, x.requires_grad, vars(x))


def _rebuild(
    kind: type[Tensor], arena: Arena, place: tuple[Shape, Shape, int, dtypes.dtype], requires_grad: bool,
    attributes: dict[str, object],
) -> Tensor:  # fmt: skip
    _send_by_handle(kind)
    made = instance_of(kind, _tensor_in(_map(arena), *place))
    vars(made).update(attributes)
    return made.requires_grad_(requires_grad)
