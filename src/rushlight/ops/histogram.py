"""Histograms. A bin includes its left edge, and the last one its right edge too. No gradient flows through them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core import dtypes
from ..core.arguments import as_int, require_tensor
from ..core.dispatch import bind, detach
from ..core.forms import deliver, deliver_all, owning
from ..core.primitive import LOOP, OPAQUE, primitive
from ..core.shapes import like
from ..core.tensor import Array, Tensor
from ..kernels.parts import PART, cut, in_parts
from .extremes import Pair
from .index import index_put
from .pointwise import as_real
from .sort import FEW
from .unique import bucketize

__all__ = ["histc", "histogram", "histogramdd"]


class Histogram(NamedTuple):
    """What each bin holds, and where the bins begin and end."""

    hist: Tensor
    bin_edges: Tensor


class HistogramDD(NamedTuple):
    """What each cell holds, and the edges along each dim."""

    hist: Tensor
    bin_edges: tuple[Tensor, ...]


def _ends(x: Array, name: str, bounds: Sequence[float] | None, margin: float) -> Array:
    """`bounds`, or else those of the data. A range of one point grows by `margin` each way."""
    low, high = bounds or ((float(x.min()), float(x.max())) if x.size else (0, 1))
    if not (math.isfinite(low) and math.isfinite(high) and low <= high):
        raise RuntimeError(f"{name}: cannot divide [{low}, {high}] into bins; pass a finite range, the lower end first")
    return np.array([low - margin, high + margin] if low == high else [low, high], x.dtype)


@primitive(OPAQUE, shape=lambda x, name, bins, bounds: like(x, (bins + 1,)), widen=True, batch=LOOP)
def even_edges_p(x: Array, name: str, bins: int, bounds: Sequence[float] | None) -> Array:
    low, high = _ends(x, name, bounds, 0.5).tolist()
    return np.linspace(low, high, bins + 1).astype(x.dtype)


def _cells(x: Array, low: float, high: float, bins: int) -> Array:
    if not math.isfinite((high - low) * bins):  # a power of two changes no rounding
        x, low, high = x * 2.0**-64, low * 2.0**-64, high * 2.0**-64
    return np.fmin((x - low) * bins / (high - low), bins).astype(np.intp)


@primitive(OPAQUE, shape=lambda x, bins, bounds: like(x, (bins,)), widen=True, small=FEW, batch=LOOP)
def histc_p(x: Array, bins: int, bounds: Sequence[float] | None) -> Array:
    (low, high), counts = _ends(x, "histc", bounds, 1), np.zeros(bins + 1, np.int64)
    for key in cut(x.shape, max(PART, 4 * bins)):
        inside = x[key][(x[key] >= low) & (x[key] <= high)] if bounds else x[key].ravel("K")
        counts += np.bincount(in_parts(_cells, inside, low, high, bins), minlength=bins + 1)
    counts[bins - 1] += counts[bins]  # the right edge
    return counts[:bins].astype(x.dtype)


def _samples(name: str, input: Tensor) -> Tensor:
    if not require_tensor(name, input).is_floating_point():
        raise NotImplementedError(f"{name}: needs a floating dtype, not {input.dtype}; use .float(), or bincount")
    return detach(input)


def _bin_count(name: str, bins: object) -> int:
    if (count := as_int(name, "bins", bins)) < 1:
        raise RuntimeError(f"{name}: bins is {count}; pass 1 or more")
    return count


def _tally(cells: Tensor, inside: Tensor, count: int, weight: Tensor | None) -> Tensor:
    """The weight in each cell, in float64. What lies outside goes to a spare cell, which is dropped."""
    amounts = cells.new_ones((), dtype=dtypes.float64) if weight is None else weight.double()
    return index_put(cells.new_zeros(count + 1, dtype=dtypes.float64), 0, [cells.where(inside, count)], amounts, True)[
        :count
    ]


def histc(input: Tensor, bins: int = 100, min: float = 0, max: float = 0, *, out: Tensor | None = None) -> Tensor:
    """The counts in equal bins from `min` to `max`. If those two are equal, the bins span the data."""
    x, bins = _samples("histc", input), _bin_count("histc", bins)
    bounds = as_real("histc", "min", min), as_real("histc", "max", max)
    return deliver("histc", bind(histc_p, x, bins, None if bounds[0] == bounds[1] else bounds), out)


def _edges(name: str, x: Tensor, bins: int | Tensor, bounds: Sequence[float] | None) -> Tensor:
    if not isinstance(bins, Tensor) or not (bins.ndim or bins.is_floating_point()):
        return bind(even_edges_p, x, name, _bin_count(name, bins), bounds)
    if bounds is not None:
        raise TypeError(f"{name}: edges given as a tensor already set the range; drop range")
    if bins.ndim != 1 or len(bins) < 2 or bins.dtype is not x.dtype:
        raise RuntimeError(
            f"{name}: bins is {bins.dtype} of shape {list(bins.shape)}; pass a vector of 2 or more edges in {x.dtype}"
        )
    return detach(bins).clone()


def _histogram(
    name: str, points: Tensor, bins: Sequence[int | Tensor], bounds: Sequence[float] | None, weight: Tensor | None,
    density: bool,
) -> HistogramDD:  # fmt: skip
    """The last dim of `points` holds each point's coordinates."""
    *leading, ndim = points.shape
    if len(bins) != ndim or (bounds is not None and len(bounds) != 2 * ndim):
        raise RuntimeError(f"{name}: the points have {ndim} coordinates; pass bins, and two ends of range, for each")
    if weight is not None:
        if require_tensor(name, weight, "weight").dtype is not points.dtype or (
            weight.squeeze().shape != tuple([size for size in leading if size != 1])
        ):
            raise RuntimeError(
                f"{name}: weight is {weight.dtype} of shape {list(weight.shape)}; pass one {points.dtype} per point"
            )
        weight = detach(weight).flatten()
    cells, inside, volumes = (
        points.new_zeros((), dtype=int),
        points.new_ones((), dtype=bool),
        points.new_ones((), dtype=float),
    )
    all_edges = []
    for dim, x in enumerate(points.reshape(math.prod(leading), ndim).unbind(1)):
        edges = _edges(name, x, bins[dim], None if bounds is None else tuple(bounds[2 * dim : 2 * dim + 2]))
        cells = cells * (len(edges) - 1) + bucketize(x, edges[1:-1], right=True)
        inside = inside & (x >= edges[0]) & (x <= edges[-1])
        volumes = volumes[..., None] * (edges[1:] - edges[:-1]).double()
        all_edges.append(edges)
    hist = _tally(cells, inside, volumes.numel(), weight).view(volumes.shape)
    return HistogramDD(owning((hist / hist.sum() / volumes if density else hist).to(points.dtype)), tuple(all_edges))


def histogram(
    input: Tensor, bins: int | Tensor = 100, *, range: Sequence[float] | None = None, weight: Tensor | None = None,
    density: bool = False, out: Pair | None = None,
) -> Histogram:  # fmt: skip
    """`(hist, bin_edges)` for a number of equal bins, or for given edges. `density` scales the area to 1.

    >>> torch.tensor([0.0, 1.0, 4.0]).histogram(2).hist
    tensor([2., 1.])
    """
    hist, (edges,) = _histogram("histogram", _samples("histogram", input)[..., None], [bins], range, weight, density)
    return Histogram(*deliver_all("histogram", (hist, edges), out))


def histogramdd(
    input: Tensor, bins: int | Sequence[int | Tensor], range: Sequence[float] | None = None,
    weight: Tensor | None = None, density: bool = False,
) -> HistogramDD:  # fmt: skip
    """`histogram` for points whose coordinates lie along the last dim. `range` lists each dim's two ends in turn."""
    points = _samples("histogramdd", input)
    if points.ndim < 2:
        raise RuntimeError(f"histogramdd: got the shape {list(points.shape)}; pass one row for each point")
    each = bins if isinstance(bins, Sequence) else [bins] * points.shape[-1]
    return _histogram("histogramdd", points, each, range, weight, density)
