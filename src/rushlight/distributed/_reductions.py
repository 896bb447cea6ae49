"""The collectives that combine the tensors of all ranks, element by element."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..core.primitive import quiet
from ..core.tensor import Array, Tensor, wrap
from ._collectives import require_one_each, require_parts
from ._groups import GroupLike, ProcessGroup, peer, taking_part
from ._work import Work, readable

if TYPE_CHECKING:
    from mpi4py import MPI

__all__ = ["ReduceOp", "all_reduce", "reduce", "reduce_scatter", "reduce_scatter_single", "reduce_scatter_tensor"]


class ReduceOp(enum.Enum):
    """How a reduction combines the ranks' elements. Those that start with B are bitwise."""

    SUM, AVG, PRODUCT, MIN, MAX, BAND, BOR, BXOR = range(8)


_MPI_NAMES = {  # for numbers, and for booleans
    ReduceOp.SUM: ("SUM", "LOR"), ReduceOp.AVG: ("SUM", ""), ReduceOp.PRODUCT: ("PROD", "LAND"),
    ReduceOp.MIN: ("MIN", "LAND"), ReduceOp.MAX: ("MAX", "LOR"),
    ReduceOp.BAND: ("BAND", "LAND"), ReduceOp.BOR: ("BOR", "LOR"), ReduceOp.BXOR: ("BXOR", "LXOR"),
}  # fmt: skip


def _plan(name: str, op: ReduceOp, x: Tensor) -> tuple[MPI.Op, np.dtype]:
    """MPI's operator, and the dtype to work in. MPI has no half types, and float32 spares a sum their rounding."""
    from mpi4py import MPI

    if not isinstance(op, ReduceOp):
        raise TypeError(f"{name}: op is {op!r}; pass a ReduceOp, such as ReduceOp.SUM")
    dtype = readable(name, x).dtype
    if dtype.kind in "biu":
        defined = op is not ReduceOp.AVG
    else:
        ordered = () if x.dtype.is_complex else (ReduceOp.MIN, ReduceOp.MAX)
        defined = op in (ReduceOp.SUM, ReduceOp.AVG, ReduceOp.PRODUCT, *ordered)
    if not defined:
        kind = ValueError if x.dtype.is_complex else RuntimeError
        raise kind(f"{name}: {op} is not defined for {x.dtype}; convert the tensor, or choose another op")
    narrow = x.dtype.is_floating_point and dtype.itemsize < 4
    return getattr(MPI, _MPI_NAMES[op][dtype.kind == "b"]), np.dtype(np.float32) if narrow else dtype


def _result_buffer(work: Work, x: Tensor, op: ReduceOp, dtype: np.dtype) -> Array:
    buffer, ranks = work._buffer_for(x, dtype, keep=True), work._group.size()
    if op is ReduceOp.AVG:
        work._afterwards.append(lambda: quiet().run(np.divide, buffer, ranks, buffer))
    return buffer


def all_reduce(
    tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: GroupLike = None, async_op: bool = False
) -> Work | None:
    """Combine the tensors of all ranks, and write the result into each."""
    name = "all_reduce"
    if (members := taking_part(name, group)) is None:
        return None
    from mpi4py import MPI

    work, (operator, dtype) = Work(name, members), _plan(name, op, tensor)
    work._add(members._comm.Iallreduce(MPI.IN_PLACE, _result_buffer(work, tensor, op, dtype), operator))
    return work._start_collective(async_op)


def reduce(
    tensor: Tensor, dst: int | None = None, op: ReduceOp = ReduceOp.SUM, group: GroupLike = None,
    async_op: bool = False, group_dst: int | None = None,
) -> Work | None:  # fmt: skip
    """Combine the tensors of all ranks into that of rank `dst`. The others keep their values."""
    name = "reduce"
    if (members := taking_part(name, group)) is None:
        return None
    from mpi4py import MPI

    work, (operator, dtype) = Work(name, members), _plan(name, op, tensor)
    if (root := peer(name, members, "dst", dst, group_dst)) == members.rank():
        work._add(members._comm.Ireduce(MPI.IN_PLACE, _result_buffer(work, tensor, op, dtype), operator, root))
    else:
        work._add(members._comm.Ireduce(np.require(readable(name, tensor), dtype, ["C", "A"]), None, operator, root))
    return work._start_collective(async_op)


def reduce_scatter(
    output: Tensor, input_list: Sequence[Tensor], op: ReduceOp = ReduceOp.SUM, group: GroupLike = None,
    async_op: bool = False,
) -> Work | None:  # fmt: skip
    """Combine element `i` of every rank's list into the `output` of rank `i`."""
    name = "reduce_scatter"
    if (members := taking_part(name, group)) is None:
        return None
    require_one_each(name, members, "input_list", input_list, output)
    parts = [readable(name, x).ravel() for x in input_list]
    return _reduce_scatter(name, members, output, wrap(np.concat(parts)), [part.size for part in parts], op, async_op)


def reduce_scatter_single(
    output: Tensor, input: Tensor, op: ReduceOp = ReduceOp.SUM, group: GroupLike = None, async_op: bool = False
) -> Work | None:
    """Combine the inputs of all ranks, and give each rank one of the equal parts of the result."""
    name = "reduce_scatter_single"
    if (members := taking_part(name, group)) is None:
        return None
    require_parts(name, members, input, output)
    return _reduce_scatter(name, members, output, input, [output.numel()] * members.size(), op, async_op)


reduce_scatter_tensor = reduce_scatter_single


def _reduce_scatter(
    name: str, group: ProcessGroup, output: Tensor, input: Tensor, sizes: list[int], op: ReduceOp, async_op: bool
) -> Work | None:
    work, (operator, dtype) = Work(name, group), _plan(name, op, input)
    source, result = np.require(readable(name, input), dtype, ["C", "A"]), _result_buffer(work, output, op, dtype)
    source = source.copy() if np.may_share_memory(source, result) else source
    work._add(group._comm.Ireduce_scatter(source, result, sizes, operator))
    return work._start_collective(async_op)
