"""The collectives that move tensors between ranks without looking at their elements."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import timedelta

import numpy as np

from ..core.arguments import require_tensor
from ..core.tensor import Tensor, wrap
from ._groups import GroupLike, ProcessGroup, peer, taking_part
from ._work import DistBackendError, Work, as_bytes, readable

__all__ = [
    "all_gather", "all_gather_into_tensor", "all_gather_single", "all_to_all", "all_to_all_single", "barrier",
    "broadcast", "gather", "monitored_barrier", "scatter",
]  # fmt: skip

COLLECTIVE_TAG = 0  # the program's own tags are shifted past it


def exchange(
    name: str, group: ProcessGroup, sends: Mapping[int, Tensor], receives: Mapping[int, Tensor], async_op: bool = False
) -> Work | None:
    """Send tensors to some ranks and receive from some. MPI's own gather and scatter would need a list in one block."""
    work = Work(name, group)
    outgoing = {rank: as_bytes(readable(name, x)) for rank, x in sends.items()}
    incoming = {rank: as_bytes(work._buffer_for(x)) for rank, x in receives.items()}
    for rank, data in outgoing.items():
        overwritten = any(np.may_share_memory(data, buffer) for buffer in incoming.values())
        work._add(group._comm.Isend(work._message(data.copy() if overwritten else data), rank, COLLECTIVE_TAG))
    for rank, buffer in incoming.items():
        work._add(group._comm.Irecv(work._message(buffer), rank, COLLECTIVE_TAG), buffer.size)
    return work._start_collective(async_op)


def require_one_each(
    name: str, group: ProcessGroup, role: str, given: Sequence[Tensor] | None, own: Tensor
) -> dict[int, Tensor]:
    """A list of one tensor for each rank, by rank. The one for this rank must match `own`."""
    if not isinstance(given, list | tuple) or len(given) != group.size():
        got = f"has {len(given)} elements" if isinstance(given, list | tuple) else f"is a {type(given).__name__}"
        raise ValueError(f"{name}: {role} {got}; pass a list of {group.size()} tensors, one for each rank")
    for rank, x in enumerate(given):
        if require_tensor(name, x, f"each of {role}").dtype is not require_tensor(name, own, "the tensor").dtype:
            raise ValueError(f"{name}: element {rank} of {role} is {x.dtype}; make all tensors {own.dtype}")
    if (mine := given[group.rank()]).numel() != own.numel():
        raise RuntimeError(
            f"{name}: element {group.rank()} of {role} has shape {list(mine.shape)}; make it {list(own.shape)}"
        )
    return dict(enumerate(given))


def require_parts(name: str, group: ProcessGroup, whole: Tensor, part: Tensor) -> None:
    if readable(name, whole).size != readable(name, part).size * group.size() or whole.dtype is not part.dtype:
        raise RuntimeError(
            f"{name}: {whole.dtype} {list(whole.shape)} is not {group.size()} times {part.dtype} {list(part.shape)}; "
            "give it that dtype, and one such part for each rank"
        )


def _list_at_root(
    name: str, group: ProcessGroup, root: int, role: str, given: Sequence[Tensor] | None, own: Tensor
) -> dict[int, Tensor]:
    if root == group.rank():
        return require_one_each(name, group, role, given, own)
    if given:
        raise ValueError(f"{name}: {role} is for rank {group._ranks[root]} alone; pass None on the others")
    return {}


def barrier(
    group: GroupLike = None, async_op: bool = False, device_ids: Sequence[int] | None = None,
    timeout: timedelta | None = None,
) -> Work | None:  # fmt: skip
    """Wait until every rank has come here. `device_ids` choose among GPUs, and so mean nothing on a CPU."""
    if (members := taking_part("barrier", group)) is None:
        return None
    work = Work("barrier", members, timeout)
    work._add(members._comm.Ibarrier())
    return work._start_collective(async_op)


def monitored_barrier(
    group: GroupLike = None, timeout: timedelta | float | None = None, wait_all_ranks: bool = False
) -> None:
    """`barrier`, but if it times out, the error of the first rank names a late one; with `wait_all_ranks`, all."""
    name = "monitored_barrier"
    if (members := taking_part(name, group)) is None:
        return
    limit = timedelta(seconds=timeout) if isinstance(timeout, int | float) else timeout
    signs = {rank: wrap(np.zeros(1, np.bool_)) for rank in range(members.size()) if members.rank() == 0}
    work = exchange(name, members, {0: wrap(np.ones(1, np.bool_))}, signs, async_op=True)
    assert work is not None
    try:
        work.wait(limit)
    except DistBackendError as error:
        if late := [members._ranks[rank] for rank, sign in signs.items() if not sign]:
            raise DistBackendError(f"{error}. These have not come: {late if wait_all_ranks else late[:1]}") from None
        raise
    barrier(group)


def broadcast(
    tensor: Tensor, src: int | None = None, group: GroupLike = None, async_op: bool = False,
    group_src: int | None = None,
) -> Work | None:  # fmt: skip
    """Write the tensor of rank `src` into that of every other rank."""
    name = "broadcast"
    if (members := taking_part(name, group)) is None:
        return None
    work, root = Work(name, members), peer(name, members, "src", src, group_src)
    data = readable(name, tensor) if root == members.rank() else work._buffer_for(tensor)
    work._add(members._comm.Ibcast(work._message(as_bytes(data)), root))
    return work._start_collective(async_op)


def all_gather(
    tensor_list: Sequence[Tensor], tensor: Tensor, group: GroupLike = None, async_op: bool = False
) -> Work | None:
    """Write the tensor of rank `i` into element `i` of every rank's list. The tensors may differ in size."""
    name = "all_gather"
    if (members := taking_part(name, group)) is None:
        return None
    receives = require_one_each(name, members, "tensor_list", tensor_list, tensor)
    return exchange(name, members, dict.fromkeys(receives, tensor), receives, async_op)


def all_gather_single(
    output_tensor: Tensor, input_tensor: Tensor, group: GroupLike = None, async_op: bool = False
) -> Work | None:
    """Write the inputs of all ranks, one after another, into every rank's output."""
    name = "all_gather_single"
    if (members := taking_part(name, group)) is None:
        return None
    require_parts(name, members, output_tensor, input_tensor)
    work = Work(name, members)
    part, whole = as_bytes(readable(name, input_tensor)), as_bytes(work._buffer_for(output_tensor))
    part = part.copy() if np.may_share_memory(part, whole) else part
    work._add(members._comm.Iallgather(work._message(part), work._message(whole, members.size())))
    return work._start_collective(async_op)


all_gather_into_tensor = all_gather_single


def gather(
    tensor: Tensor, gather_list: Sequence[Tensor] | None = None, dst: int | None = None, group: GroupLike = None,
    async_op: bool = False, group_dst: int | None = None,
) -> Work | None:  # fmt: skip
    """Write the tensor of rank `i` into element `i` of the list of rank `dst`, by default rank 0."""
    name = "gather"
    if (members := taking_part(name, group)) is None:
        return None
    root = peer(name, members, "dst", dst, group_dst, default=0)
    receives = _list_at_root(name, members, root, "gather_list", gather_list, tensor)
    return exchange(name, members, {root: tensor}, receives, async_op)


def scatter(
    tensor: Tensor, scatter_list: Sequence[Tensor] | None = None, src: int | None = None, group: GroupLike = None,
    async_op: bool = False, group_src: int | None = None,
) -> Work | None:  # fmt: skip
    """Write element `i` of the list of rank `src`, by default rank 0, into the tensor of rank `i`."""
    name = "scatter"
    if (members := taking_part(name, group)) is None:
        return None
    root = peer(name, members, "src", src, group_src, default=0)
    sends = _list_at_root(name, members, root, "scatter_list", scatter_list, tensor)
    return exchange(name, members, sends, {root: tensor}, async_op)


def all_to_all(
    output_tensor_list: Sequence[Tensor], input_tensor_list: Sequence[Tensor], group: GroupLike = None,
    async_op: bool = False,
) -> Work | None:  # fmt: skip
    """Write input `j` of rank `i` into output `i` of rank `j`."""
    name = "all_to_all"
    if (members := taking_part(name, group)) is None:
        return None
    return _all_to_all(name, members, output_tensor_list, input_tensor_list, async_op)


def all_to_all_single(
    output: Tensor, input: Tensor, output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None, group: GroupLike = None, async_op: bool = False,
) -> Work | None:  # fmt: skip
    """`all_to_all` on the parts of two tensors, which are split along dim 0, by default equally."""
    name = "all_to_all_single"
    if (members := taking_part(name, group)) is None:
        return None

    def parts(x: Tensor, sizes: Sequence[int] | None) -> Sequence[Tensor]:
        rows = len(require_tensor(name, x))
        sizes = list(sizes or [rows // members.size()] * members.size())
        if sum(sizes) != rows:
            raise RuntimeError(f"{name}: cannot split {rows} rows into {sizes}; pass split sizes that add up to them")
        return x.detach().split(sizes)

    return _all_to_all(name, members, parts(output, output_split_sizes), parts(input, input_split_sizes), async_op)


def _all_to_all(
    name: str, group: ProcessGroup, outputs: Sequence[Tensor], inputs: Sequence[Tensor], async_op: bool
) -> Work | None:
    if len(inputs) != group.size():
        raise ValueError(f"{name}: got {len(inputs)} inputs; pass {group.size()}, one for each rank")
    receives = require_one_each(name, group, "the outputs", outputs, inputs[group.rank()])
    sends = require_one_each(name, group, "the inputs", inputs, outputs[group.rank()])
    return exchange(name, group, sends, receives, async_op)
