"""Sending many tensors in few messages. Lightning calls `_sync_module_states` by this path."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from typing import TYPE_CHECKING

from ..core.dtypes import dtype
from ..core.tensor import Tensor
from ..ops.join import cat
from ._collectives import broadcast
from ._groups import ProcessGroup

if TYPE_CHECKING:
    from ..nn import Module


def _sync_module_states(
    module: Module, process_group: ProcessGroup, broadcast_bucket_size: int, src: int,
    params_and_buffers_to_ignore: Container[str], broadcast_buffers: bool = True,
) -> None:  # fmt: skip
    """Give every rank the parameters and buffers of the group's rank `src`."""
    named = [*module.named_parameters(), *(module.named_buffers() if broadcast_buffers else ())]
    shared = [x for name, x in named if name not in params_and_buffers_to_ignore]
    _broadcast_all(shared, process_group, broadcast_bucket_size, src)


def _broadcast_all(tensors: Iterable[Tensor], group: ProcessGroup, capacity: int, src: int = 0) -> None:
    for bucket in _buckets([x.detach() for x in tensors], capacity):
        broadcast(flat := _packed(bucket), group=group, group_src=src)
        for x, piece in _unpacked(flat, bucket) if group.rank() != src else ():
            if not x.equal(piece):  # a needless write would spoil the graphs that have saved `x`
                x.copy_(piece)


def _buckets(tensors: Iterable[Tensor], capacity: int) -> Iterator[list[Tensor]]:
    """Lists of tensors of one dtype, each closed once it holds `capacity` bytes. Few large messages are quickest."""
    filling: dict[dtype, tuple[list[Tensor], int]] = {}
    for x in tensors:
        bucket, size = filling.pop(x.dtype, ([], 0))
        bucket.append(x)
        if size + x.nbytes >= capacity:
            yield bucket
        else:
            filling[x.dtype] = bucket, size + x.nbytes
    yield from (bucket for bucket, _ in filling.values())


def _packed(bucket: list[Tensor]) -> Tensor:
    return cat([x.reshape(-1) for x in bucket])


def _unpacked(flat: Tensor, bucket: list[Tensor]) -> list[tuple[Tensor, Tensor]]:
    return [(x, piece.view(x.shape)) for x, piece in zip(bucket, flat.split([x.numel() for x in bucket]))]
