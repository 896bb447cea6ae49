"""Tensors that go from one rank to one other."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence

from ..core.arguments import as_int
from ..core.tensor import Tensor
from ._collectives import COLLECTIVE_TAG
from ._groups import GroupLike, get_global_rank, get_rank, peer, taking_part
from ._work import Work, as_bytes, readable

__all__ = ["P2POp", "batch_isend_irecv", "irecv", "isend", "recv", "send"]


def _mpi_tag(name: str, tag: int) -> int:
    from mpi4py import MPI

    first, last = COLLECTIVE_TAG + 1, MPI.COMM_WORLD.Get_attr(MPI.TAG_UB) or 0
    if not 0 <= as_int(name, "tag", tag) <= last - first:
        raise RuntimeError(f"{name}: tag is {tag}; pass 0 to {last - first}")
    return first + int(tag)


def isend(
    tensor: Tensor, dst: int | None = None, group: GroupLike = None, tag: int = 0, group_dst: int | None = None
) -> Work | None:
    """Start to send a tensor to rank `dst`, which receives it under the same `tag`."""
    return _send("isend", tensor, dst, group, tag, group_dst)


def irecv(
    tensor: Tensor, src: int | None = None, group: GroupLike = None, tag: int = 0, group_src: int | None = None
) -> Work | None:
    """Start to receive into a tensor from rank `src`, by default from any."""
    return _receive("irecv", tensor, src, group, tag, group_src)


def send(
    tensor: Tensor, dst: int | None = None, group: GroupLike = None, tag: int = 0, group_dst: int | None = None
) -> None:
    """Send a tensor to rank `dst`, and return once it may be changed again."""
    if (dst == get_rank()) if group_dst is None else (group_dst == get_rank(group)):
        raise ValueError(f"send: rank {get_rank()} would wait for itself; send to another rank, or use isend")
    if (work := _send("send", tensor, dst, group, tag, group_dst)) is not None:
        work.wait()


def recv(
    tensor: Tensor, src: int | None = None, group: GroupLike = None, tag: int = 0, group_src: int | None = None
) -> int:
    """Receive into a tensor from rank `src`, by default from any. Returns the sender's rank; -1 outside the group."""
    work = _receive("recv", tensor, src, group, tag, group_src)
    return -1 if work is None else get_global_rank(group, work.source_rank())


@dataclasses.dataclass
class P2POp:
    """A call of `isend` or `irecv`, which is the `op`, for `batch_isend_irecv` to make."""

    op: Callable[[Tensor, int | None, GroupLike, int, int | None], Work | None]
    tensor: Tensor
    peer: int | None = None
    group: GroupLike = None
    tag: int = 0
    group_peer: int | None = None

    def __post_init__(self) -> None:
        if self.op not in (isend, irecv):
            raise ValueError(f"P2POp: op is {self.op!r}; pass isend or irecv")


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> list[Work]:
    """Start several messages. Wait for each of the results."""
    started = [each.op(each.tensor, each.peer, each.group, each.tag, each.group_peer) for each in p2p_op_list]
    return [work for work in started if work is not None]


def _send(name: str, x: Tensor, dst: int | None, group: GroupLike, tag: int, group_dst: int | None) -> Work | None:
    if (members := taking_part(name, group)) is None:
        return None
    work, target = Work(name, members), peer(name, members, "dst", dst, group_dst)
    work._add(members._comm.Isend(work._message(as_bytes(readable(name, x))), target, _mpi_tag(name, tag)))
    return work._start((members._channel, members.rank(), target, tag), peers=())


def _receive(name: str, x: Tensor, src: int | None, group: GroupLike, tag: int, group_src: int | None) -> Work | None:
    if (members := taking_part(name, group)) is None:
        return None
    from mpi4py import MPI

    work, from_any = Work(name, members), src is None and group_src is None
    source = MPI.ANY_SOURCE if from_any else peer(name, members, "src", src, group_src)
    buffer = as_bytes(work._buffer_for(x))
    work._add(members._comm.Irecv(work._message(buffer), source, _mpi_tag(name, tag)), buffer.size)
    return work._start((members._channel, source, members.rank(), tag), () if from_any else [members._ranks[source]])
