"""Writing a `Nest` as a job. Each step is computed in the outermost loop that it does not vary in."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import cast

import numpy as np

from ..native import board, lanes
from ..native.code import (
    BOOL,
    F32,
    F64,
    I64,
    Pointer,
    Value,
    Variable,
    constant,
    either,
    fold,
    greatest,
    index,
    lane_numbers,
    least,
    loop,
    repeating,
    scratch,
    select,
    vector,
    when,
)
from .operations import COMBINERS, applied, cost_of, instructions
from .schedule import LENGTH, ROW_RANK, ROWS, RUN, SIZES, STASH, TILE, TILE_LENGTH, UNIT_RANK, Nest, Step

_BY_ROW, _BY_LANE = 1, 2
_UNSIGNED = np.dtype(np.uint64)


def job(nest: Nest, arguments: Pointer, table: Pointer, start: Value, stop: Value) -> Value:
    return _Writer(nest, arguments, table).units(start, stop)


def _walk(dims: Pointer, rank: Value, width: int, start: Value, stop: Value) -> Iterator[list[Value]]:
    """Each cursor's offset, for a range of the cells of some dims. Only the end of the innermost takes a division."""
    at, size, strides = Variable(start), dims[0], [dims[1 + c] for c in range(width)]
    with repeating(lambda: at.value < stop):
        first, rest, offsets = at.value % size, Variable(at.value // size), [Variable(0) for _ in range(width)]
        for outer in loop(1, rank):
            dim = dims + outer * (1 + width)
            place, rest.value = rest.value % dim[0], rest.value // dim[0]
            for c, offset in enumerate(offsets):
                offset.value += place * dim[1 + c]
        end = least(size, first + stop - at.value)
        for place in loop(first, end):
            yield [offset.value + place * stride for offset, stride in zip(offsets, strides)]
        at.value += end - first


class _Writer:
    def __init__(self, nest: Nest, arguments: Pointer, table: Pointer) -> None:
        self.nest, self.steps, self.table, self.lanes = nest, nest.steps, table, nest.lanes
        self.varies: list[int] = []
        self.passes_before: list[int] = []
        for step in self.steps:
            self.varies.append(self._variation(step))
            self.passes_before.append(
                max([self.passes_before[i] for i in step.operands], default=0) + (step.op == "reduce")
            )

        self.known: dict[int, Value] = {}  # the steps that the enclosing loops have computed
        self.saved: dict[int, Pointer] = {}  # those that an earlier pass has left in scratch, by place in the tile
        self.totals: dict[int, Pointer] = {}  # of the reductions and scans of this pass
        self.failed = Variable(constant(False, BOOL))
        self.memory, self.offsets, self.strides = [], [], []
        for c, cursor in enumerate(nest.cursors):
            slot, offset, stride = [table[SIZES + 3 * c + field] for field in range(3)]
            self.memory.append(board.data(arguments[slot], I64) if cursor.has_memory else None)
            self.offsets.append(offset)
            self.strides.append(stride if cursor.stride is None else cursor.stride)
        numbers = table + SIZES + 3 * len(nest.cursors)
        for i, step in enumerate(self.steps):
            if step.op in ("constant", "number"):
                field = numbers + cast(int, step.detail[0])
                self.known[i] = (
                    field.view(step.dtype) if step.op == "constant" else board.fields(arguments[field[0]], F64)
                )[0]
        self.dims = numbers + len(self.known)
        self.count = self.place = index(0)  # the tile's length, and the vector's place in it
        self.is_whole = False  # whether the vector is known to lie within the tile

    def _variation(self, step: Step) -> int:
        if step.op == "reduce":
            return 0 if self.nest.across else _BY_LANE
        found = _BY_ROW | _BY_LANE if step.op == "scan" or (step.op == "store" and len(step.operands) > 1) else 0
        if step.op in ("load", "store"):
            cursor = self.nest.cursors[step.cursor]
            found |= _BY_ROW * cursor.moves_by_row | _BY_LANE * (cursor.stride != 0)
        for i in step.operands:
            found |= self.varies[i]
        return found

    @contextlib.contextmanager
    def _scope(self, moves: Sequence[Value] = ()) -> Iterator[None]:
        known, offsets = self.known, self.offsets
        self.known, self.offsets = dict(known), [a + b for a, b in zip(offsets, moves)] or offsets
        yield
        self.known, self.offsets = known, offsets

    def _needed(self, roots: Iterable[int]) -> list[int]:
        needed = set(roots)
        for i in reversed(range(len(self.steps))):
            if i in needed and i not in self.known and i not in self.saved:
                needed.update(self.steps[i].operands)
        return sorted(needed - self.known.keys())

    def _is_sink(self, i: int) -> bool:
        return self.steps[i].op in ("store", "require") or (self.steps[i].op == "reduce" and i not in self.saved)

    def _hoist(self, needed: Sequence[int], inner: int) -> None:
        for i in needed:
            if not self.varies[i] & inner and not self._is_sink(i):
                self.value(i)

    def units(self, start: Value, stop: Value) -> Value:
        nest, table, width = self.nest, self.table, len(self.nest.cursors) + 1
        length, tile = table[LENGTH], table[TILE_LENGTH]
        last = [i for i, step in enumerate(self.steps) if step.op in ("store", "require")]
        reduced = _BY_ROW | _BY_LANE * nest.across
        for *moves, done in _walk(self.dims, table[UNIT_RANK], width, start, stop):
            self.count = least(tile, length - done)
            with self._scope(moves):
                for number in range(1, max(self.passes_before) + 1):
                    self._pass(
                        [
                            i
                            for i, step in enumerate(self.steps)
                            if step.op == "reduce" and self.passes_before[i] == number
                        ]
                    )
                self._pass([i for i in last if self.varies[i] & reduced])
                if narrow := [i for i in last if not self.varies[i] & reduced]:
                    self._commit_alone(narrow) if nest.across else self._sweep(narrow, [], over_rows=False)
        return self.failed.value.astype(I64)

    def _commit_alone(self, sinks: Sequence[int]) -> None:
        for commit in [self._prepare(i, 1) for i in sinks]:
            commit(None)

    def _pass(self, sinks: list[int]) -> None:
        if not sinks:
            return
        needed, keep = self._needed(sinks), []
        fresh = [i for i in needed if i not in self.saved and not self._is_sink(i)]
        if self.nest.has_rows and not self.nest.across:  # what is the same in every row is computed once
            used = {i for user in needed if self.varies[user] & _BY_ROW for i in self.steps[user].operands}
            if once := [i for i in fresh if i in used and self.varies[i] == _BY_LANE and self.steps[i].op != "load"]:
                self._sweep([], once, over_rows=False)
        elif self.nest.can_stash and self.steps[sinks[0]].op == "reduce":
            later = {i for user, step in enumerate(self.steps) if user not in needed for i in step.operands}
            costly = [i for i in fresh if (cost_of(self.steps[i].op, self.steps[i].dtype) or 0) > 4]
            keep = [i for i in fresh if i in later and self.varies[i] and set(costly) & set(self._needed([i]))]
        self._sweep(sinks, keep, self.nest.has_rows)

    def _sweep(self, sinks: list[int], keep: list[int], over_rows: bool) -> None:
        """Go over the tile, in every row or just once, for some sinks. The steps to `keep` are saved on the way."""
        nest, table, needed = self.nest, self.table, self._needed(sinks + keep)
        self._hoist(needed, _BY_ROW | _BY_LANE)
        self.totals = {
            i: self._start(i, self.steps[i].dtype)
            for i in needed
            if self.steps[i].op in ("reduce", "scan") and i not in self.saved
        }
        kept = {i: scratch(self.steps[i].dtype, STASH if nest.across else TILE) for i in keep}
        width = len(nest.cursors) + 1
        rows = self.dims + table[UNIT_RANK] * (1 + width)
        wide = {
            i: self._start(i, F64)
            for i in self.totals
            if self.steps[i][::3] == ("reduce", ("add", False)) and self.steps[i].dtype == F32 and not nest.is_short
        }
        terms = Variable(0)
        steps_back = nest.can_repeat and self.lanes > 1 and not self.totals  # so that the last vector is whole too
        for moves in _walk(rows, table[ROW_RANK], width, index(0), table[ROWS]) if over_rows else [[]]:
            with self._scope(moves):
                self._hoist(needed, _BY_LANE)
                for _ in self._vectors(steps_back):
                    with self._scope():
                        self._vector(needed, sinks, kept)
                    if nest.across:
                        self._end_of_term(wide, terms)
                if not nest.across:
                    self._end_of_term(wide, terms)
        self._carry(wide)
        self.saved |= kept
        for i, totals in (self.totals | wide).items():
            if self.steps[i].op == "reduce" and nest.across:
                self.known[i] = fold(self._combiner(i), totals.load(self.lanes)).astype(self.steps[i].dtype)
            elif self.steps[i].op == "reduce":
                self.saved[i] = totals

    def _vectors(self, steps_back: bool) -> Iterator[None]:
        """Go along the tile. Cheap steps are written twice, so that the loop over whole vectors has no branch."""
        if not self.nest.is_cheap or self.lanes == 1:
            for place in loop(0, self.count, self.lanes):
                self.place = greatest(least(place, self.count - self.lanes), 0) if steps_back else place
                yield
            return
        end, self.is_whole = self.count & -self.lanes, True
        for self.place in loop(0, end, self.lanes):  # noqa: B020
            yield
        with when(end < self.count):
            self.place, self.is_whole = greatest(self.count - self.lanes, 0) if steps_back else end, False
            yield

    def _end_of_term(self, wide: dict[int, Pointer], terms: Variable) -> None:
        if wide:
            terms.value += 1
            with when(terms.value % RUN == 0, likely=False):
                self._carry(wide)

    def _carry(self, wide: dict[int, Pointer]) -> None:
        for i, totals in wide.items():
            for place in self._places():
                run = self.totals[i] + place
                (totals + place).store((totals + place).load(self.lanes) + run.load(self.lanes).astype(F64))
                run.store(self._identity(i))

    def _places(self) -> Iterable[Value]:
        """Of the vectors of totals."""
        return [index(0)] if self.nest.across else loop(0, self.count, self.lanes)

    def _combiner(self, i: int) -> Callable[..., Value]:
        step = self.steps[i]
        return cast(Callable[..., Value], instructions(cast(str, step.detail[step.op == "store"]), step.dtype))

    def _identity(self, i: int) -> Value:
        op, dtype, _, (ufunc, _) = self.steps[i]
        number = -0.0 if (op, ufunc) == ("scan", "add") else COMBINERS[cast(str, ufunc)](dtype)
        return constant(number, dtype).spread(self.lanes)

    def _start(self, i: int, dtype: np.dtype) -> Pointer:
        totals = scratch(dtype, self.lanes if self.nest.across else TILE)
        for place in self._places():
            (totals + place).store(self._identity(i).astype(dtype))
        return totals

    def _take_in(self, i: int, x: Value, factor: Value | None = None) -> Value:
        total = self.totals[i] if self.nest.across else self.totals[i] + self.place
        result = self._combiner(i)(total.load(self.lanes), x.spread(self.lanes))
        total.store(result if factor is None else result * factor)
        return result

    def _whole_or_part(self, do: Callable[[Value | None], list[Value] | None]) -> list[Value]:
        """Only loads and stores are written twice, so that the last, ragged vector needs no second copy of the rest."""
        if self.lanes == 1 or self.is_whole:
            return do(None) or []
        left = self.count - self.place
        return either(left >= self.lanes, lambda: do(None), lambda: do(left), likely=True)

    def _vector(self, needed: list[int], sinks: list[int], kept: dict[int, Pointer]) -> None:
        loads = [i for i in needed if i not in self.known and i not in self.saved and self._is_plain_load(i)]
        places = [self._address(i) for i in loads]
        strides = [self.strides[self.steps[i].cursor] for i in loads]
        found = self._whole_or_part(
            lambda count: [lanes.load(at.view(at.stored), self.lanes, by, count) for at, by in zip(places, strides)]
        )
        self.known |= {i: x.astype(self.steps[i].dtype) for i, x in zip(loads, found)}
        for i, room in kept.items():
            (room + self.place).store(self.value(i).spread(self.lanes))
        commits = [self._prepare(i, self.lanes) for i in sinks]

        def commit_all(count: Value | None) -> None:
            for commit in commits:
                commit(count)

        self._whole_or_part(commit_all)

    def _is_plain_load(self, i: int) -> bool:
        step = self.steps[i]
        if step.op != "load" or self.memory[step.cursor] is None:
            return False
        return not any(self.varies[offset] & _BY_LANE for offset in step.operands)

    def _offset(self, i: int) -> Value:
        """Of the first lane of a load or store, without what its operand adds."""
        c = self.steps[i].cursor
        return self.offsets[c] if self.nest.cursors[c].stride == 0 else self.offsets[c] + self.place * self.strides[c]

    def _address(self, i: int, offset: Value | None = None) -> Pointer:
        step = self.steps[i]
        if offset is None:
            offset = sum([self.value(each) for each in step.operands[step.op == "store" :]], self._offset(i))
        return cast(Pointer, self.memory[step.cursor]).view(step.dtype) + offset

    def _prepare(self, i: int, width: int) -> Callable[[Value | None], object]:
        """Compute a sink's operand. What is left to do depends on how many lanes count."""
        step = self.steps[i]
        x = self.value(step.operands[0])
        if step.op == "require":
            self._require(x)
            return lambda count: None
        if step.op == "reduce":
            is_masked = self.nest.across and self.lanes > 1
            return lambda count: self._take_in(
                i,
                select(lanes.first_lanes(count, width), x, self._identity(i)) if is_masked and count is not None else x,
            )
        at, stride = self._address(i), self.strides[step.cursor]
        x = x.spread(width) if step.detail[1] else x.spread(width).astype(at.stored)

        def store(count: Value | None) -> None:
            new = self._combiner(i)(lanes.load(at, width, stride, count), x) if step.detail[1] else x
            lanes.store(at, new, stride, count)

        return store

    def _live(self) -> Value:
        return lanes.first_lanes(least(self.count - self.place, self.lanes), self.lanes)

    def _require(self, mask: Value) -> None:
        self.failed.value |= (~mask & self._live()).any() if mask.lanes > 1 else ~mask

    def value(self, i: int) -> Value:
        if i not in self.known:
            room = self.saved.get(i)
            self.known[i] = (
                self._computed(i) if room is None else (room + self.place).load(self.lanes).astype(self.steps[i].dtype)
            )
        return self.known[i]

    def _computed(self, i: int) -> Value:
        op, dtype, operands, detail = self.steps[i]
        if op == "literal":
            return constant(cast(float, detail[0]), dtype)
        if op == "load":
            return self._gathered(i)
        if op == "needed":
            return self._if_needed(*operands)
        x, *others = args = [self.value(each) for each in operands]
        match op:
            case "scan":
                return self._take_in(i, x, *others)
            case "checked":
                place = select(x < 0, x + others[0], x)
                self._require(fits := place.view(_UNSIGNED) < others[0].view(_UNSIGNED))
                return select(fits, place, 0)
        return applied(op, dtype, detail, args)

    def _if_needed(self, mask: int, i: int) -> Value:
        width = self.lanes if (self.varies[mask] | self.varies[i]) & _BY_LANE else 1

        def compute() -> list[Value]:
            with self._scope():
                return [self.value(i).spread(width)]

        return either(self.value(mask).any(), compute, lambda: [constant(0, self.steps[i].dtype).spread(width)])[0]

    def _gathered(self, i: int) -> Value:
        """A load of one cell, of a cell for each lane, or of the offsets themselves."""
        step, c = self.steps[i], self.steps[i].cursor
        width = self.lanes if self.varies[i] & _BY_LANE else 1
        if self.memory[c] is None:
            first, stride = self._offset(i).astype(step.dtype), index(self.strides[c]).astype(step.dtype)
            return first + lane_numbers(step.dtype, width) * stride
        if width == 1:
            return self._address(i).load()
        offsets = select(self._live(), lane_numbers(I64, width) * self.strides[c] + self.value(step.operands[0]), 0)
        at = self._address(i, self._offset(i))
        return vector([at.view(at.stored)[offsets[lane]] for lane in range(width)]).astype(step.dtype)
