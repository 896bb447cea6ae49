"""A search along a line for a step that meets the strong Wolfe conditions (Nocedal and Wright, section 3.5)."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from ..core.tensor import Tensor

_DECREASE, _FLATNESS, _RESOLUTION = 1e-4, 0.9, 1e-9


class Point(NamedTuple):
    """The objective after a step of length `t`."""

    t: float
    loss: float
    slope: float
    grad: Tensor


def _cubic_minimum(p: Point, q: Point, low: float, high: float) -> float:
    """Where, within bounds, the cubic through two points and their slopes is lowest; the middle if it has no dip."""
    p, q = (p, q) if p.t <= q.t else (q, p)
    try:
        bend = p.slope + q.slope - 3 * (q.loss - p.loss) / (q.t - p.t)
        root = math.sqrt(bend * bend - p.slope * q.slope)
        t = q.t - (q.t - p.t) * (q.slope + root - bend) / (q.slope - p.slope + 2 * root)
    except (ValueError, ZeroDivisionError):
        t = math.nan
    return (low + high) / 2 if math.isnan(t) else min(max(t, low), high)


def strong_wolfe(probe: Callable[[float], Point], start: Point, t: float, reach: float, tries: int) -> Point:
    """A point that is enough lower and flatter than `start`, or the best one after `t` and so many more tries.

    `reach` is the most that a step of length 1 moves any element.
    """

    def is_too_high(point: Point) -> bool:
        return not point.loss <= start.loss + _DECREASE * point.t * start.slope  # so is NaN

    def is_flat(point: Point) -> bool:
        return abs(point.slope) <= -_FLATNESS * start.slope

    # Stride out until a minimum lies between the last two points.
    last, point, used = start, probe(t), 0
    while used < tries:
        if is_too_high(point) or (used > 1 and point.loss >= last.loss):
            break
        if is_flat(point):
            return point
        if point.slope >= 0:
            break
        t = _cubic_minimum(last, point, point.t + (point.t - last.t) / 100, point.t * 10)
        last, point, used = point, probe(t), used + 1
    else:
        last = start

    # Close in on it.
    best, other = (point, last) if point.loss < last.loss else (last, point)
    was_at_edge = False
    for _ in range(tries - used):
        low, high = sorted((best.t, other.t))
        if (high - low) * reach < _RESOLUTION:
            break
        t, margin = _cubic_minimum(best, other, low, high), (high - low) / 10
        at_edge = min(high - t, t - low) < margin
        if at_edge and (was_at_edge or t in (low, high)):  # the interval would hardly shrink
            t, at_edge = high - margin if high - t < t - low else low + margin, False
        point, was_at_edge = probe(t), at_edge
        if is_too_high(point) or point.loss >= best.loss:
            best, other = (point, best) if point.loss < best.loss else (best, point)
        elif is_flat(point):
            return point
        else:
            best, other = point, best if point.slope * (other.t - best.t) >= 0 else other
    return best
