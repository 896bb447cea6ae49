"""Python objects between ranks. Each is pickled, and travels as two tensors: its length, and then its bytes."""

from __future__ import annotations

import pickle
from collections.abc import Collection, Iterable, Mapping, MutableSequence, Sequence, Sized
from typing import Any, TypeAlias

import numpy as np

from ..core.attributes import DeviceLike, require_cpu
from ..core.tensor import Tensor, wrap
from ._collectives import exchange
from ._groups import GroupLike, ProcessGroup, peer, taking_part
from ._messages import recv, send

__all__ = [
    "all_gather_object", "broadcast_object_list", "gather_object", "recv_object_list", "scatter_object_list",
    "send_object_list",
]  # fmt: skip

Slots: TypeAlias = MutableSequence[Any]  # they are filled with whatever the other ranks send


def _pickled(value: object) -> Tensor:
    return wrap(np.frombuffer(pickle.dumps(value), np.uint8))


def _unpickled(data: Tensor) -> object:
    return pickle.loads(data._data.data)


def _length(count: int = 0) -> Tensor:
    return wrap(np.array(count, np.int64))


def _room_for(length: Tensor) -> Tensor:
    return wrap(np.empty(length.item(), np.uint8))


def _exchange(name: str, group: ProcessGroup, sends: Mapping[int, Tensor], sources: Iterable[int]) -> list[object]:
    lengths = {rank: _length() for rank in sources}
    exchange(name, group, {rank: _length(len(data)) for rank, data in sends.items()}, lengths)
    receives = {rank: _room_for(length) for rank, length in lengths.items()}
    exchange(name, group, sends, receives)
    return [_unpickled(data) for data in receives.values()]


def _require_length(name: str, role: str, given: Sized | None, length: int) -> None:
    if given is None or len(given) != length:
        got = "is None" if given is None else f"has {len(given)} elements"
        raise ValueError(f"{name}: {role} {got}; pass a list of {length}")


def _fill(name: str, slots: Slots, received: object) -> None:
    assert isinstance(received, Collection)
    _require_length(name, "object_list", slots, len(received))
    slots[:] = received


def all_gather_object(object_list: Slots, obj: object, group: GroupLike = None) -> None:
    """Put the object of rank `i` into element `i` of every rank's list."""
    name = "all_gather_object"
    if (members := taking_part(name, group)) is not None:
        _require_length(name, "object_list", object_list, members.size())
        everyone = range(members.size())
        object_list[:] = _exchange(name, members, dict.fromkeys(everyone, _pickled(obj)), everyone)


def gather_object(
    obj: object, object_gather_list: Slots | None = None, dst: int | None = None, group: GroupLike = None,
    group_dst: int | None = None,
) -> None:  # fmt: skip
    """Put the object of rank `i` into element `i` of the list of rank `dst`, by default rank 0."""
    name = "gather_object"
    if (members := taking_part(name, group)) is None:
        return
    if (root := peer(name, members, "dst", dst, group_dst, default=0)) == members.rank():
        _require_length(name, "object_gather_list", object_gather_list, members.size())
    elif object_gather_list:
        raise ValueError(f"{name}: object_gather_list is for rank {members._ranks[root]} alone; pass None elsewhere")
    received = _exchange(name, members, {root: _pickled(obj)}, range(len(object_gather_list or ())))
    if object_gather_list:
        object_gather_list[:] = received


def broadcast_object_list(
    object_list: Slots, src: int | None = None, group: GroupLike = None, device: DeviceLike = None,
    group_src: int | None = None,
) -> None:  # fmt: skip
    """Put the objects of rank `src`, by default rank 0, into the equally long list of every other rank."""
    name = "broadcast_object_list"
    require_cpu(name, device)
    if (members := taking_part(name, group)) is None:
        return
    if (root := peer(name, members, "src", src, group_src, default=0)) == members.rank():
        others = [rank for rank in range(members.size()) if rank != root]
        _exchange(name, members, dict.fromkeys(others, _pickled(list(object_list))), ())
    else:
        _fill(name, object_list, *_exchange(name, members, {}, [root]))


def scatter_object_list(
    scatter_object_output_list: Slots, scatter_object_input_list: Sequence[object] | None = None,
    src: int | None = None, group: GroupLike = None, group_src: int | None = None,
) -> None:  # fmt: skip
    """Put input `i` of rank `src`, by default rank 0, first in the output list of rank `i`."""
    name = "scatter_object_list"
    if (members := taking_part(name, group)) is None:
        return
    if not scatter_object_output_list:
        raise ValueError(f"{name}: scatter_object_output_list has no room; pass [None]")
    sends = {}
    if (root := peer(name, members, "src", src, group_src, default=0)) == members.rank():
        _require_length(name, "scatter_object_input_list", scatter_object_input_list, members.size())
        sends = dict(enumerate(map(_pickled, scatter_object_input_list or ())))
    [scatter_object_output_list[0]] = _exchange(name, members, sends, [root])


def send_object_list(
    object_list: Sequence[object], dst: int | None = None, group: GroupLike = None, device: DeviceLike = None,
    group_dst: int | None = None, use_batch: bool = False,
) -> None:  # fmt: skip
    """Send objects to rank `dst`. MPI sends a batch as single messages, so `use_batch` asks for nothing more."""
    require_cpu("send_object_list", device)
    data = _pickled(list(object_list))
    for part in (_length(len(data)), data):
        send(part, dst, group, group_dst=group_dst)


def recv_object_list(
    object_list: Slots, src: int | None = None, group: GroupLike = None, device: DeviceLike = None,
    group_src: int | None = None, use_batch: bool = False,
) -> int:  # fmt: skip
    """Fill a list with as many objects from rank `src`, by default from any. Returns the sender's rank."""
    require_cpu("recv_object_list", device)
    if (sender := recv(length := _length(), src, group, group_src=group_src)) >= 0:
        recv(data := _room_for(length), sender, group)
        _fill("recv_object_list", object_list, _unpickled(data))
    return sender
