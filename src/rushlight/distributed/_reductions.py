"""The collectives that combine the tensors of all ranks, element by element."""

from __future__ import annotations

import enum
import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..core.primitive import quiet
from ..core.tensor import Array, Tensor
from ._collectives import require_one_each, require_parts
from ._groups import GroupLike, ProcessGroup, peer, taking_part
from ._work import Work, pieces, readable

if TYPE_CHECKING:
    from mpi4py import MPI

__all__ = ["ReduceOp", "all_reduce", "reduce", "reduce_scatter", "reduce_scatter_single", "reduce_scatter_tensor"]


class ReduceOp(enum.Enum):
    """How a reduction combines the ranks' elements. Those that start with B are bitwise."""

    SUM, AVG, PRODUCT, MIN, MAX, BAND, BOR, BXOR = range(8)


type.__setattr__(ReduceOp, "RedOpType", ReduceOp)  # PyTorch's members are of this other class

_MPI_NAMES = {  # for numbers, and for booleans
    ReduceOp.SUM: ("SUM", "LOR"), ReduceOp.AVG: ("SUM", ""), ReduceOp.PRODUCT: ("PROD", "LAND"),
    ReduceOp.MIN: ("MIN", "LAND"), ReduceOp.MAX: ("MAX", "LOR"),
    ReduceOp.BAND: ("BAND", "LAND"), ReduceOp.BOR: ("BOR", "LOR"), ReduceOp.BXOR: ("BXOR", "LXOR"),
}  # fmt: skip


def _plan(name: str, op: ReduceOp, x: Tensor) -> tuple[MPI.Op, np.dtype]:
    """MPI's operator, and the dtype to work in."""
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
    if dtype.itemsize < 4 and x.dtype.is_floating_point:
        dtype = np.dtype(np.float32)  # MPI has no half types, and this spares a sum their rounding
    elif dtype.itemsize < 4 and dtype.kind != "b" and op is ReduceOp.SUM:
        dtype = np.dtype(np.int32)  # in narrower integers, Open MPI's vector code saturates where a sum should wrap
    return getattr(MPI, _MPI_NAMES[op][dtype.kind == "b"]), dtype


def _mirrored(bits: Array) -> Array:
    """Turn the bits of floats into integers in the same order, or back: the negative ones run the other way."""
    mask = bits >> (8 * bits.itemsize - 1)
    mask &= np.iinfo(bits.dtype).max
    return np.bitwise_xor(bits, mask, out=mask)


def _comparable(data: Array, op: ReduceOp) -> Array:
    """Floats as integers for MIN and MAX, with NaN at the end that wins. Anything else as it is.

    Of a NaN and a number, or of 0.0 and -0.0, MPI keeps whichever comes first, and that differs between ranks.
    """
    if data.dtype.kind != "f" or op not in (ReduceOp.MIN, ReduceOp.MAX):
        return data
    keys = _mirrored(data.view(f"i{data.itemsize}"))
    keys[np.isnan(data)] = np.iinfo(keys.dtype).max if op is ReduceOp.MAX else np.iinfo(keys.dtype).min
    return keys


def _operand(data: Array, op: ReduceOp, dtype: np.dtype) -> Array:
    return _comparable(np.require(data, dtype, ["C", "A"]).reshape(-1), op)


def _result_buffer(work: Work, x: Tensor, op: ReduceOp, dtype: np.dtype) -> Array:
    buffer, ranks = work._buffer_for(x, dtype, keep=True), work._group.size()
    if op is ReduceOp.AVG:
        work._afterwards.append(lambda: quiet().run(np.divide, buffer, ranks, buffer))
    if (keys := _comparable(buffer, op)) is not buffer:
        work._afterwards.append(lambda: np.copyto(buffer, _mirrored(keys).view(dtype)))
    return keys


def all_reduce(
    tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: GroupLike = None, async_op: bool = False
) -> Work | None:
    """Combine the tensors of all ranks, and write the result into each."""
    name = "all_reduce"
    if (members := taking_part(name, group)) is None:
        return None
    from mpi4py import MPI

    work, (operator, dtype) = Work(name, members), _plan(name, op, tensor)
    for piece in pieces(_result_buffer(work, tensor, op, dtype)):
        work._add(members._comm.Iallreduce(MPI.IN_PLACE, piece, operator))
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
        for piece in pieces(_result_buffer(work, tensor, op, dtype)):
            work._add(members._comm.Ireduce(MPI.IN_PLACE, piece, operator, root))
    else:
        for piece in pieces(_operand(readable(name, tensor), op, dtype)):
            work._add(members._comm.Ireduce(piece, None, operator, root))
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
    return _reduce_scatter(name, members, output, [readable(name, x) for x in input_list], op, async_op)


def reduce_scatter_single(
    output: Tensor, input: Tensor, op: ReduceOp = ReduceOp.SUM, group: GroupLike = None, async_op: bool = False
) -> Work | None:
    """Combine the inputs of all ranks, and give each rank one of the equal parts of the result."""
    name = "reduce_scatter_single"
    if (members := taking_part(name, group)) is None:
        return None
    require_parts(name, members, input, output)
    return _reduce_scatter(name, members, output, np.split(readable(name, input).ravel(), members.size()), op, async_op)


reduce_scatter_tensor = reduce_scatter_single


def _reduce_scatter(
    name: str, group: ProcessGroup, output: Tensor, parts: Sequence[Array], op: ReduceOp, async_op: bool
) -> Work | None:
    """A reduction to each rank. MPI's own would need the parts in one block, which could not be cut into pieces."""
    work, (operator, dtype) = Work(name, group), _plan(name, op, output)
    result, sources = _result_buffer(work, output, op, dtype), [_operand(part, op, dtype) for part in parts]
    sources = [source.copy() if np.may_share_memory(source, result) else source for source in sources]
    for root, source in enumerate(sources):
        targets = pieces(result) if root == group.rank() else itertools.repeat(None)
        for piece, target in zip(pieces(source), targets):
            work._add(group._comm.Ireduce(piece, target, operator, root))
    return work._start_collective(async_op)
