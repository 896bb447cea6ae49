"""Laying a group out as loops. The result is a `Nest`, which says what code to write, and a table of sizes for it.

Every kernel is the same three loops:

    for each unit                   the dims that are kept, shared among the threads
        for each pass               one for each reduction that needs the result of another
            for each row            the dims that are reduced
                for each vector     one dim: a reduced one, or else a tile of a kept one

A map has one pass and one row. Sizes and strides are numbers in the table, so one kernel serves every shape.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..strides import Dim, merged
from .graph import Cells, Node, ancestors
from .trace import Group

TILE = 512  # the most columns that are reduced side by side
STASH = 4096  # the longest row whose costly values are kept from one pass to the next

_MAP_TILE = 4096
_CROSSING_TILE = 64  # where an operand lies across the vectors, so many of its cache lines are in use at once
_SHORT = 8  # a dim under this size wastes most of a vector
_FEW = 2048  # cells for which vectors gain less than they cost to compile
_CHUNK, _WORTH_THREADS, _WORTH_THE_GIL = 1 << 17, 1 << 19, 1 << 16  # in instructions on one cell
_LITERALS = 0, 1, -1, 2, 0.5  # other constants are in the table, since they may be sizes or settings


class Step(NamedTuple):
    """A node, with its operands by their places in the list. The `detail` of a load or store starts with its cursor."""

    op: str
    dtype: np.dtype
    operands: tuple[int, ...]
    detail: tuple[object, ...]


class Cursor(NamedTuple):
    """How an address moves: by `stride` from lane to lane, or by a number in the table if that is None."""

    stride: int | None
    moves_by_row: bool
    has_memory: bool


class Nest(NamedTuple):
    steps: tuple[Step, ...]
    cursors: tuple[Cursor, ...]
    lanes: int
    across: bool  # whether the lanes lie along a reduced dim
    has_rows: bool
    can_stash: bool


class Schedule(NamedTuple):
    """The table has the sizes below; each cursor's slot, offset and stride; the constants; and then the dims of the
    units and of the rows, innermost first: each a size, every cursor's stride, and how far the tile moves.
    """

    nest: Nest
    table: list[int]
    units: int
    grain: int
    slots: list[int]  # the kernel's arguments


LENGTH, TILE_LENGTH, ROWS, UNIT_RANK, ROW_RANK, SIZES = range(6)


def _listed(group: Group, slots: list[object]) -> tuple[list[Step], list[Cells], list[int]]:
    """The steps, each once; the cells that they move through; and the bits of the constants."""
    ndim = len(group.sweep.space)
    steps: dict[Step, int] = {}
    places: dict[Node, int] = {}
    cursors: dict[object, Cells] = {}
    numbers: list[int] = []
    for node in ancestors(group.sinks):
        op, detail = node.op, node.detail
        if op in ("load", "store"):
            cells = node.cells
            cursors.setdefault(key := (cells.buffer, cells.offset, cells.steps(ndim)), cells)
            detail = (list(cursors).index(key), *detail[1 : 1 + (op == "store")])
        elif (
            op == "constant"
            and (value := float(detail[0])) in _LITERALS
            and math.copysign(1, value or 1) == math.copysign(1, value)
        ):  # type: ignore[arg-type]
            op, detail = "literal", (value,)
        elif op in ("constant", "number"):
            bits = np.asarray(detail[0] if op == "constant" else np.int64(slots.index(detail[0]))).tobytes()
            detail = (len(numbers),)
            numbers.append(int.from_bytes(bits.ljust(8, b"\0"), "little", signed=True))
        step = Step(op, node.dtype, tuple([places[x] for x in node.operands]), detail)
        places[node] = steps.setdefault(step, len(steps))
    return list(steps), list(cursors.values()), numbers


def _lanes(steps: Sequence[Step]) -> int:
    """As many as fill 64 bytes with the widest dtype, not counting wide sums and numbers that never change."""
    moving, widest = set[int](), 2
    sums = {i for step in steps if step.op == "reduce" for i in step.operands if steps[i].op == "cast"}
    for i, step in enumerate(steps):
        if (step.op == "load" or moving.intersection(step.operands)) and step.op != "reduce":
            moving.add(i)
            widest = widest if i in sums else max(widest, step.dtype.itemsize)
    return 64 // widest


def _cursors_under(steps: Sequence[Step], roots: Sequence[int]) -> set[int]:
    reached = set(roots)
    for i in reversed(range(len(steps))):
        reached.update(steps[i].operands if i in reached else ())
    return {int(steps[i].detail[0]) for i in reached if steps[i].op == "load"}  # type: ignore[call-overload]


def schedule(group: Group) -> Schedule:
    slots = sorted({node.slot for node in ancestors(group.sinks)} - {None})
    (space, reduced), (steps, cells, numbers) = group.sweep, _listed(group, slots)
    ndim, total = len(space), math.prod(space)
    strides = [each.steps(ndim) for each in cells]
    dims = {dim: (space[dim], *[each[dim] for each in strides]) for dim in range(-ndim, 0) if space[dim] > 1}
    work = 2 * len(cells) + max([sink.cost for sink in group.sinks])

    has_totals = any(step.op in ("reduce", "scan") for step in steps)
    scatters = any(step.op == "store" and len(step.operands) > 1 for step in steps)
    in_order = scatters or any(step.op in ("reduce", "scan") and step.detail[1] for step in steps)
    offsets = [step.operands[-1] for step in steps if len(step.operands) == {"load": 1, "store": 2}.get(step.op)]
    indices = _cursors_under(steps, offsets)

    # The loops follow the memory of whatever covers most of it, and that of a result among equals.
    leader = 1 + max(
        range(len(cells)), key=lambda c: (math.prod([n for n, s in zip(space, strides[c]) if s]), c), default=-1
    )

    def pace(dim: Dim) -> float:
        return abs(dim[leader]) or math.inf

    kept = merged(sorted([dims[dim] for dim in dims if dim not in reduced], key=pace, reverse=True))
    rows = [dims[dim] for dim in dims if dim in reduced]
    rows = merged(rows if in_order else sorted(rows, key=pace, reverse=True))

    long = next((dim for dim in reversed(kept) if dim[0] >= _SHORT), max(kept, default=None))
    across = bool(rows) and (long is None or (long[0] < _SHORT <= rows[-1][0]) or pace(rows[-1]) < pace(kept[-1]))
    if across and long and long[0] >= _SHORT and not scatters:
        across = work < 16 or total <= _FEW if in_order else rows[-1][0] >= _SHORT
    vectors = rows.pop() if across else long or (1, *[0] * len(cells))
    is_scalar = (across and in_order) or (in_order and total <= _FEW)
    is_scalar |= any(vectors[1 + c] for c in indices) and (scatters or work < 24)
    lanes, length = 1 if is_scalar else _lanes(steps), vectors[0]

    tile, units = length, [(*dim, 0) for dim in kept]
    if not across:
        place = kept.index(vectors) if kept else 0
        crossed = [c for c in range(1, len(vectors)) if abs(vectors[c]) > 2 and (c - 1) not in indices]
        near = [dim for dim in units[:place] if any(abs(dim[c]) == 1 for c in crossed)][-1:] + units[place + 1 :]
        units = [dim for dim in units[:place] if not any(dim is each for each in near)]
        tile = _CROSSING_TILE if crossed and (near or rows) else TILE if rows or near or has_totals else _MAP_TILE
        while rows and tile > _CROSSING_TILE and math.prod([dim[0] for dim in units + near]) * length < 4 * tile:
            tile //= 2
        if length > tile:
            units.append((-(-length // tile), *[tile * stride for stride in vectors[1:]], tile))
        units += near

    def cursor(c: int) -> Cursor:
        stride = vectors[1 + c]
        is_usual = stride in (0, 1) or (lanes > 1 and stride in (-1, 2))
        return Cursor(stride if is_usual else None, any(row[1 + c] for row in rows), cells[c].buffer is not None)

    can_stash = has_totals and across and not rows and length <= STASH
    nest = Nest(tuple(steps), tuple(map(cursor, range(len(cells)))), lanes, across, bool(rows), can_stash)
    units = units or [(1, *[0] * len(vectors))]
    table = [length, tile, math.prod([row[0] for row in rows]), len(units), len(rows)]
    for each, stride in zip(cells, vectors[1:]):
        table += slots.index(each.buffer.slot) if each.buffer else 0, each.offset, stride
    table += [*numbers, *[n for dim in units[::-1] for n in dim], *[n for row in rows[::-1] for n in (*row, 0)]]

    count, effort = math.prod([dim[0] for dim in units]), total * work * (4 if is_scalar else 1)
    grain = max(_CHUNK * count // effort, 1) if effort >= _WORTH_THREADS else count + (effort < _WORTH_THE_GIL)
    return Schedule(nest, table, count, grain, slots)
