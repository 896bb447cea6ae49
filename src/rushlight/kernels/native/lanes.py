"""Moving vectors to and from memory that is strided, or ends before the lanes do."""

from __future__ import annotations

from .code import (
    I32,
    Pointer,
    Value,
    call,
    constant,
    lane_numbers,
    loop,
    mangled,
    scratch,
    shuffle,
    vector,
)
from .machine import TARGET

Stride = int | Value  # one that is known while the kernel is written makes for better code


def first_lanes(count: Value, lanes: int) -> Value:
    """The mask of so many lanes."""
    return lane_numbers(I32, lanes) < count.astype(I32)


def _is(stride: Stride, number: int) -> bool:
    return isinstance(stride, int) and stride == number


def _can_mask(at: Pointer, stride: Stride) -> bool:
    """Elsewhere LLVM would write a branch for each lane."""
    return _is(stride, 1) and (TARGET.has_avx512 or (TARGET.has_avx2 and at.dtype.itemsize >= 4))


def load(at: Pointer, lanes: int, stride: Stride = 1, count: Value | None = None) -> Value:
    """Lanes past a `count` are zero, and read no memory. It must not exceed the lanes."""
    if lanes == 1 or (count is None and _is(stride, 1)):
        return at.load(lanes)
    if count is None and _is(stride, -1):
        return shuffle((at + (1 - lanes)).load(lanes), range(lanes)[::-1])
    if count is None and _is(stride, 2):  # the second half starts a step early, so as not to read past the last lane
        picks = [2 * lane + (2 * lane >= lanes) for lane in range(lanes)]
        return shuffle(at.load(lanes), picks, (at + (lanes - 1)).load(lanes))
    stored = at.view(at.stored)
    if count is None:
        return vector([stored[lane * stride] for lane in range(lanes)]).astype(at.dtype)
    zeros = constant(0, at.stored).spread(lanes)
    if _can_mask(at, stride):
        name, mask = f"llvm.masked.load.{mangled(at.stored, lanes)}.p0", first_lanes(count, lanes)
        return call(name, at.stored, lanes, at, constant(1, I32), mask, zeros).astype(at.dtype)
    (staged := scratch(at.stored, lanes)).store(zeros)
    for lane in loop(0, count):
        staged[lane] = stored[lane * stride]
    return staged.load(lanes).astype(at.dtype)


def store(at: Pointer, x: Value, stride: Stride = 1, count: Value | None = None) -> None:
    x, stored = x.astype(at.stored), at.view(at.stored)
    if x.lanes == 1 or (count is None and _is(stride, 1)):
        stored.store(x)
    elif count is None and _is(stride, -1):
        (stored + (1 - x.lanes)).store(shuffle(x, range(x.lanes)[::-1]))
    elif count is None:
        for i in range(x.lanes):
            stored[i * stride] = x[i]
    elif _can_mask(at, stride):
        name = f"llvm.masked.store.{mangled(x.dtype, x.lanes)}.p0"
        call(name, None, 0, x, at, constant(1, I32), first_lanes(count, x.lanes))
    else:
        (staged := scratch(x.dtype, x.lanes)).store(x)
        for lane in loop(0, count):
            stored[lane * stride] = staged[lane]
