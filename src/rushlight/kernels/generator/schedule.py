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
from typing import NamedTuple, cast

import numpy as np

from ..native.maths import FUNCTIONS
from ..strides import Dim, merged
from .graph import Cells, Node, Shape, Sweep, ancestors
from .trace import Group, slots_of

TILE = 512  # the most columns that are reduced side by side
STASH = 4096  # the longest row whose costly values are kept from one pass to the next
RUN = 16  # terms that are added in float32 before their sum moves on to float64

_CHEAP = 24  # steps
_MAP_TILE = 4096
_CROSSING_TILE = 64  # where an operand lies across the vectors, so many of its cache lines are in use at once
_SHORT = 8  # a dim under this size wastes most of a vector
_FEWEST_LANES = 4
_FEW = 2048  # cells for which vectors gain less than they cost to compile
_CHUNK, _WORTH_THREADS, _WORTH_THE_GIL = 1 << 17, 1 << 19, 1 << 16  # in instructions on one cell
_LITERALS = "0.0", "1.0", "-1.0", "2.0", "0.5"  # other constants are in the table, since they may be sizes or settings


class Step(NamedTuple):
    """A node, with its operands by their places in the list. The `detail` of a load or store starts with its cursor."""

    op: str
    dtype: np.dtype
    operands: tuple[int, ...]
    detail: tuple[object, ...]

    @property
    def cursor(self) -> int:
        return cast(int, self.detail[0])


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
    can_repeat: bool  # whether storing a cell twice is harmless
    is_short: bool  # whether each lane of a sum takes one run of terms at most
    is_cheap: bool  # whether the steps are few and simple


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


def _listed(group: Group, slots: Sequence[object]) -> tuple[list[Step], list[Cells], list[int]]:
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
        elif op == "constant" and repr(value := float(cast(float, detail[0]))) in _LITERALS:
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
        reached.update(steps[i].operands if i in reached and steps[i].op != "reduce" else ())
    return {steps[i].cursor for i in reached if steps[i].op == "load"}


class _Needs(NamedTuple):
    """What the steps ask of their loops."""

    work: int  # instructions for each cell
    has_maths: bool
    has_totals: bool
    scatters: bool
    in_order: bool
    indices: set[int]  # the cursors that offsets are computed from


def _needs(group: Group, steps: Sequence[Step], cursors: int) -> _Needs:
    totals = [step for step in steps if step.op in ("reduce", "scan")]
    indexed = [step for step in steps if len(step.operands) == {"load": 1, "store": 2}.get(step.op)]
    scatters = any(step.op == "store" for step in indexed)
    work, in_order = 2 * cursors + max([sink.cost for sink in group.sinks]), any(step.detail[1] for step in totals)
    has_maths = any(step.op in FUNCTIONS or step.detail[:1] == ("logaddexp",) for step in steps)
    indices = _cursors_under(steps, [step.operands[-1] for step in indexed])
    return _Needs(work, has_maths, bool(totals), scatters, scatters or in_order, indices)


def _arranged(sweep: Sweep, strides: Sequence[Shape], needs: _Needs) -> tuple[list[Dim], list[Dim], Dim, bool]:
    """The kept dims and the rows, outermost first; the dim of the vectors; and whether that is a reduced one.

    The loops follow the memory of the cursor that covers most of it, and among equals that of the result.
    """
    dims = {dim: (size, *[each[dim] for each in strides]) for dim, size in enumerate(sweep.space, -len(sweep.space))}
    covered = [math.prod([size for size, step in zip(sweep.space, each) if step]) for each in strides]
    leader = max(range(len(strides)), key=lambda c: (covered[c], c), default=-1)

    def pace(dim: Dim) -> float:
        return abs(dim[1 + leader]) or math.inf

    def gathers(dim: Dim) -> int:
        """How many of the cursors that move in every row would be read lane by lane."""
        return sum([abs(step) > 2 for step, each in zip(dim[1:], strides) if any(each[d] for d in sweep.dims)])

    kept = merged(sorted([dims[dim] for dim in dims if dim not in sweep.dims], key=pace, reverse=True))
    rows = [dims[dim] for dim in sweep.dims]
    rows = merged(rows if needs.in_order else sorted(rows, key=pace, reverse=True))
    long = next((dim for dim in reversed(kept) if dim[0] >= _SHORT), max(kept, default=None))
    if not rows or long is None:
        across = bool(rows)
    elif long[0] < _SHORT:
        across = rows[-1][0] >= _SHORT or pace(rows[-1]) < pace(kept[-1])
    elif needs.in_order:  # then lanes cannot share a row, and costly steps are better off with a row for each lane
        is_cheap = needs.scatters or not needs.has_maths or math.prod(sweep.space) <= _FEW
        across = pace(rows[-1]) < pace(kept[-1]) and is_cheap
    else:
        across = (gathers(rows[-1]), pace(rows[-1])) <= (gathers(long), pace(kept[-1])) and rows[-1][0] >= _SHORT
    return (kept, rows[:-1], rows[-1], True) if across else (kept, rows, long or (1, *[0] * len(strides)), False)


def _tiled(kept: Sequence[Dim], vectors: Dim, has_rows: bool, needs: _Needs) -> tuple[list[Dim], int]:
    """The units, with the dim of the vectors cut into tiles; and a tile's length.

    Dims that lie closer together in some operand's memory go inside the tiles, so that its cache lines are used up.
    """
    units, place, length = [(*dim, 0) for dim in kept], kept.index(vectors) if kept else 0, vectors[0]
    crossed = [c for c in range(1, len(vectors)) if abs(vectors[c]) > 2 and c - 1 not in needs.indices]
    near = [dim for dim in units[:place] if any(abs(dim[c]) == 1 for c in crossed)][-1:] + units[place + 1 :]
    far = [dim for dim in units[:place] if not any(dim is each for each in near)]
    tile = (
        _CROSSING_TILE
        if crossed and (near or has_rows)
        else TILE
        if has_rows or near or needs.has_totals
        else _MAP_TILE
    )
    while has_rows and tile > _CROSSING_TILE and math.prod([dim[0] for dim in far + near]) * length < 4 * tile:
        tile //= 2  # for the threads
    tiles = [(-(-length // tile), *[tile * stride for stride in vectors[1:]], tile)] * (length > tile)
    return [*far, *tiles, *near], tile


def schedule(group: Group) -> Schedule:
    slots = slots_of(group)
    steps, cells, numbers = _listed(group, slots)
    needs, total = _needs(group, steps, len(cells)), math.prod(group.sweep.space)
    kept, rows, vectors, across = _arranged(group.sweep, [each.steps(len(group.sweep.space)) for each in cells], needs)
    units, tile = ([(*dim, 0) for dim in kept], vectors[0]) if across else _tiled(kept, vectors, bool(rows), needs)
    units = units or [(1, *[0] * len(vectors))]

    picks_by_lane = any(vectors[1 + c] for c in needs.indices) and (needs.scatters or needs.work < 24)
    lanes = 1 if picks_by_lane or (needs.in_order and (across or total <= _FEW)) else _lanes(steps)
    while lanes > max(vectors[0], _FEWEST_LANES) and not needs.has_totals and total > _FEW:  # ragged ones are slow
        lanes //= 2
    usual = (0, 1, -1, 2) if lanes > 1 else (0, 1)
    cursors = [
        Cursor(vectors[c] if vectors[c] in usual else None, any(row[c] for row in rows), each.buffer is not None)
        for c, each in enumerate(cells, 1)
    ]
    can_stash = needs.has_totals and across and not rows and vectors[0] <= STASH

    written = {sink.slot for sink in group.sinks} - {None}
    can_repeat = not needs.scatters and all(x.op != "load" or x.slot not in written for x in ancestors(group.sinks))

    table = [vectors[0], tile, math.prod([row[0] for row in rows]), len(units), len(rows)]
    for each, stride in zip(cells, vectors[1:]):
        table += slots.index(each.buffer.slot) if each.buffer else 0, each.offset, stride
    table += [*numbers, *[n for dim in units[::-1] for n in dim], *[n for row in rows[::-1] for n in (*row, 0)]]

    count, effort = math.prod([dim[0] for dim in units]), total * needs.work * (4 if lanes == 1 else 1)
    grain = max(_CHUNK * count // effort, 1) if effort >= _WORTH_THREADS else count + (effort < _WORTH_THE_GIL)
    is_short = needs.has_totals and across and not rows and vectors[0] <= RUN * lanes
    is_cheap = not needs.has_maths and len(steps) <= _CHEAP and total > _FEW
    nest = Nest(tuple(steps), tuple(cursors), lanes, across, bool(rows), can_stash, can_repeat, is_short, is_cheap)
    return Schedule(nest, table, count, grain, slots)
