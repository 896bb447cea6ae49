"""Sampling an image at any coordinates. They run from -1 to 1, in the order x, y, z: the last dim first."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Sequence

from ...core.arguments import as_ints, require_tensor
from ...core.forms import owning
from ...core.replay import fused
from ...core.tensor import Tensor
from ...ops.create import linspace
from ...ops.index import take_along
from ...ops.join import stack
from ._arguments import require_floating, require_same_dtype

__all__ = ["affine_grid", "grid_sample"]


def _brought_inside(place: Tensor, size: int, padding_mode: str, corners: bool) -> Tensor:
    if padding_mode == "zeros":
        return place
    low, span = (0, size - 1) if corners else (-0.5, size)
    if padding_mode == "reflection" and span:
        place = low + span - ((place - low).remainder(2 * span) - span).abs()
    return place.where(place > 0, 0).where(place < size - 1, size - 1)


def _cubic_weights(t: Tensor) -> list[Tensor]:
    """Keys' kernel with a slope of -0.75, at the four cells around a fraction."""
    near, far = [(1.25 * x - 2.25) * x * x + 1 for x in (t, 1 - t)], -0.75 * t * (1 - t)
    return [far * (1 - t), *near, far * t]


def _taps(place: Tensor, size: int, mode: str, padding_mode: str, corners: bool) -> list[tuple[Tensor, Tensor]]:
    """Along one dim: the cells that a coordinate draws on, with their weights."""
    place = (place + 1) * ((size - 1) / 2) if corners else ((place + 1) * size - 1) / 2
    place = place if mode == "bicubic" else _brought_inside(place, size, padding_mode, corners)
    below = place.detach().floor()
    if mode == "nearest":
        cells, weights = [place.detach().round()], [place.round() * 0 + 1]  # the grid's gradient exists, and is 0
    elif mode == "bilinear":
        cells, weights = [below, below + 1], [below + 1 - place, place - below]
    else:
        cells = [_brought_inside(below + offset, size, padding_mode, corners) for offset in range(-1, 3)]
        weights = _cubic_weights(place - below)
    inside = [(cell >= 0) & (cell < size) for cell in cells]
    return [(cell.where(valid, 0).long(), w.where(valid, 0)) for cell, w, valid in zip(cells, weights, inside)]


@fused
def grid_sample(
    input: Tensor, grid: Tensor, mode: str = "bilinear", padding_mode: str = "zeros", align_corners: bool | None = None
) -> Tensor:
    """Sample (N, C, H, W) at a grid (N, H', W', 2), or a volume at a grid with three coordinates.

    `mode` is "bilinear", "nearest" or "bicubic". Outside the image, `padding_mode` gives "zeros", the "border" or a
    "reflection". With `align_corners`, -1 and 1 are the centres of the outermost cells instead of their edges.
    """
    name = "grid_sample"
    if mode not in ("bilinear", "nearest", "bicubic"):
        raise ValueError(f"{name}: mode is {mode!r}; pass 'bilinear', 'nearest' or 'bicubic'")
    if padding_mode not in ("zeros", "border", "reflection"):
        raise ValueError(f"{name}: padding_mode is {padding_mode!r}; pass 'zeros', 'border' or 'reflection'")
    require_same_dtype(name, require_floating(name, input), grid=grid)
    sizes = input.shape[2:]
    fits = grid.ndim == input.ndim and grid.shape[:1] + grid.shape[-1:] == (*input.shape[:1], len(sizes))
    if not fits or len(sizes) not in ((2,) if mode == "bicubic" else (2, 3)) or 0 in sizes:
        raise RuntimeError(
            f"{name}: expected an image (N, C, H, W) with a grid (N, H', W', 2), or except for 'bicubic' a volume "
            f"(N, C, D, H, W) with (N, D', H', W', 3), but got {list(input.shape)} and {list(grid.shape)}"
        )
    x, points = (input.float(), grid.float()) if input.dtype.itemsize == 2 else (input, grid)
    x, places = x.flatten(2).contiguous(), points.flatten(1, -2)[:, None].unbind(-1)[::-1]
    taps = [_taps(place, size, mode, padding_mode, bool(align_corners)) for place, size in zip(places, sizes)]

    def term(corner: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
        cell, weight = corner[0]
        for size, (inner, share) in zip(sizes[1:], corner[1:]):
            cell, weight = cell * size + inner, weight * share
        return take_along(x, cell.expand(-1, x.shape[1], -1), -1) * weight

    total = functools.reduce(operator.add, map(term, itertools.product(*taps)))
    return owning(total.view(input.shape[:2] + grid.shape[1:-1]).to(input.dtype))


def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    """The grid with which `grid_sample` applies affine maps (N, 2, 3) or (N, 3, 4), for an output of this size."""
    name, shape = "affine_grid", as_ints("affine_grid", "size", size)
    if (dims := len(shape) - 2) not in (2, 3):
        raise NotImplementedError(f"{name}: size is {list(shape)}; pass (N, C, H, W) or (N, C, D, H, W)")
    if not require_tensor(name, theta, "theta").is_floating_point() or theta.shape[1:] != (dims, dims + 1):
        raise ValueError(f"{name}: expected floats (N, {dims}, {dims + 1}), got {theta.dtype} {list(theta.shape)}")
    if min(shape) < 1 or len(theta) != shape[0]:
        raise ValueError(f"{name}: size is {list(shape)}; pass positive sizes, with a batch of {len(theta)}")
    sizes, axes = shape[2:], []
    for after, count in enumerate(reversed(sizes)):
        edge = float(count > 1) if align_corners else 1 - 1 / count
        axes.append(
            linspace(-edge, edge, count, dtype=theta.dtype, device=theta.device).view(-1, *[1] * after).expand(sizes)
        )
    points = stack([*axes, theta.new_ones(sizes)], -1).view(math.prod(sizes), dims + 1)
    return owning((points @ theta.mT).reshape(len(theta), *sizes, dims))
