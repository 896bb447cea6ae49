"""Pooling each region of interest into a grid of bins.

A region is (image, x1, y1, x2, y2). The cells that a bin reads are some rows by some columns, so each axis is worked
out alone. The input is laid out with a cell's channels side by side, and one index then fetches them all.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...core.tensor import Array, Tensor
from ...ops.convert import from_numpy
from ...ops.join import cat
from .operands import SCRATCH, coordinates, require_one_floating_dtype, require_shape, widened


class _Taps(NamedTuple):
    """The cells along one axis and their weights, as (regions, bins, taps). A region needs only its first `counts`."""

    cells: Array
    weights: Array
    counts: Array


def _regions(name: str, input: Tensor, rois: Tensor, scale: float, height: int, width: int) -> tuple[Array, Array]:
    """Each region's image, and its scaled (x1, y1, x2, y2) as four rows."""
    require_shape(name, "input", input, "N", "C", "H", "W")
    require_shape(name, "rois", rois, "K", 5)
    require_one_floating_dtype(name, input=input, rois=rois)
    if min(height, width, *input.shape[2:]) < 1:
        raise RuntimeError(f"{name}: cannot pool {list(input.shape)} to {[height, width]}; use sides of 1 or more")
    rows = coordinates(rois)
    fits = (np.abs(rows) < 1e9 / max(abs(scale), 1)).all(1) & (rows[:, 0] >= 0) & (rows[:, 0] < len(input))
    if not fits.all():
        raise RuntimeError(
            f"{name}: got the region {rows[~fits][0].tolist()}; pass the number of one of the {len(input)} images, "
            "and then four coordinates that are below 1e9 when scaled"
        )
    return rows[:, 0].astype(np.int64), rows[:, 1:].T * float(scale)


def _samples(start: Array, length: Array, bins: int, ratio: int, size: int) -> _Taps:
    """The mean of `ratio` evenly spaced linear samples in each bin, or else of about one for each cell."""
    start, step = start[:, None, None], length[:, None, None] / bins
    start = start + np.arange(bins, dtype=start.dtype)[:, None] * step
    count = np.full_like(step, ratio) if ratio > 0 else np.ceil(step).clip(min=0)
    divisor = count.clip(min=1)
    # Samples that are not counted out are half a cell apart or more, so only so many of them can be on the map.
    most = ratio if ratio > 0 else 2 * size + 6
    skipped = np.where(count > most, np.floor((-2 - start) * divisor / step.clip(min=1)).clip(min=0), 0)
    counts = count.clip(1, most).astype(np.int64).ravel()
    numbers = skipped + np.arange(counts.max(initial=1), dtype=start.dtype)
    places = start + (numbers.clip(max=divisor - 1) + 0.5) * step / divisor
    share = ((numbers < count) & (places >= -1) & (places <= size)) / divisor
    fraction, below = np.modf(places.clip(0, size - 1))
    cells, weights = np.stack([below, below + 1], -1), np.stack([(1 - fraction) * share, fraction * share], -1)
    shape = (len(counts), bins, 2 * numbers.shape[-1])
    return _Taps(cells.clip(max=size - 1).astype(np.int64).reshape(shape), weights.reshape(shape), 2 * counts)


def _spans(start: Array, length: Array, bins: int, limit: int) -> _Taps:
    """The mean of the cells below `limit` that each bin touches. Taps to spare repeat a bin's last cell."""
    edges = np.arange(bins + 1, dtype=start.dtype)[:, None] * (length.clip(min=1) / bins)[:, None, None]
    first = (np.floor(edges[:, :-1]) + start[:, None, None]).clip(0, limit).astype(np.int64)
    stop = (np.ceil(edges[:, 1:]) + start[:, None, None]).clip(0, limit).astype(np.int64)
    counts = (stop - first).max((1, 2), initial=1)
    cells = first + np.arange(counts.max(initial=1))
    weights = (cells < stop) / (stop - first).clip(min=1)
    return _Taps(np.minimum(cells, stop - 1).clip(min=0), weights.astype(start.dtype), counts)


def _whole(corners: Array) -> Array:
    """The nearest whole numbers, with halves going away from zero."""
    return np.trunc(corners + np.copysign(0.5, corners, dtype=np.float64)).astype(corners.dtype)


def _parts(down: _Taps, across: _Taps, width: int, channels: int) -> Iterator[tuple[Array, Array, Array]]:
    """A few regions of like size at a time: their numbers, and their cells and weights as (regions, *bins, taps)."""
    order = np.lexsort((across.counts, down.counts))
    bins = down.cells.shape[1], across.cells.shape[1]
    while True:  # no regions still make one part, which gives the result its shape and its gradient
        rows, columns = down.counts[order], np.maximum.accumulate(across.counts[order])
        sizes = np.arange(1, len(order) + 1) * rows * columns * (bins[0] * bins[1] * (channels + 4))
        some, order = np.split(order, [max(sizes.searchsorted(SCRATCH), 1)])
        tall, wide = down.counts[some].max(initial=1), across.counts[some].max(initial=1)
        y, x = np.s_[some, :, None, :tall, None], np.s_[some, None, :, None, :wide]
        cells, weights = down.cells[y] * width + across.cells[x], down.weights[y] * across.weights[x]
        yield some, cells.reshape(len(some), *bins, tall * wide), weights.reshape(len(some), *bins, tall * wide)
        if not len(order):
            return


def _weighted_sums(maps: Tensor, which: Array, down: _Taps, across: _Taps) -> Tensor:
    """Pool `maps` of (..., H, W, C). `which` numbers the map of each region, or of each of its bins."""
    height, width, channels = maps.shape[-3:]
    table = widened(maps).flatten(0, -2).contiguous()
    numbers, sums = [], []
    for some, cells, weights in _parts(down, across, width, channels):
        values = table[from_numpy(cells + which[some, ..., None] * (height * width))]
        sums.append((from_numpy(weights).unsqueeze(-2) @ values).squeeze(-2).to(maps.dtype))
        numbers.append(some)
    return cat(sums)[from_numpy(np.concatenate(numbers).argsort())].permute(0, 3, 1, 2).contiguous()


def _position_sensitive(name: str, input: Tensor, images: Array, down: _Taps, across: _Taps) -> tuple[Tensor, Tensor]:
    """Pool each bin from channels of its own, and also say which channel each result came from."""
    height, width, channels = down.cells.shape[1], across.cells.shape[1], input.shape[1]
    if channels % (bins := height * width):
        raise RuntimeError(f"{name}: the input has {channels} channels; pass a multiple of the {bins} bins")
    maps = input.unflatten(1, (channels // bins, bins)).movedim(1, -1)
    result = _weighted_sums(maps, images[:, None, None] * bins + np.arange(bins).reshape(height, width), down, across)
    return result, from_numpy(np.tile(np.arange(channels, dtype=np.int32), len(images)).reshape(result.shape))


def roi_align(
    input: Tensor, rois: Tensor, spatial_scale: float, pooled_height: int, pooled_width: int, sampling_ratio: int,
    aligned: bool,
) -> Tensor:  # fmt: skip
    """The mean of bilinear samples in each bin. If `aligned`, the centre of a cell is at a half, and not at a whole."""
    images, corners = _regions("roi_align", input, rois, spatial_scale, pooled_height, pooled_width)
    x1, y1, x2, y2 = corners - 0.5 if aligned else corners
    least = -np.inf if aligned else 1
    down = _samples(y1, np.maximum(y2 - y1, least), pooled_height, sampling_ratio, input.shape[2])
    across = _samples(x1, np.maximum(x2 - x1, least), pooled_width, sampling_ratio, input.shape[3])
    return _weighted_sums(input.movedim(1, -1), images[:, None, None], down, across)


def ps_roi_align(
    input: Tensor, rois: Tensor, spatial_scale: float, pooled_height: int, pooled_width: int, sampling_ratio: int
) -> tuple[Tensor, Tensor]:
    """An aligned `roi_align` in which each bin has channels of its own, and the channel that each result came from."""
    images, corners = _regions("ps_roi_align", input, rois, spatial_scale, pooled_height, pooled_width)
    x1, y1, x2, y2 = corners - 0.5
    down = _samples(y1, y2 - y1, pooled_height, sampling_ratio, input.shape[2])
    across = _samples(x1, x2 - x1, pooled_width, sampling_ratio, input.shape[3])
    return _position_sensitive("ps_roi_align", input, images, down, across)


def ps_roi_pool(
    input: Tensor, rois: Tensor, spatial_scale: float, pooled_height: int, pooled_width: int
) -> tuple[Tensor, Tensor]:
    """The mean of each bin over channels of its own, and the channel that each result came from.

    As in torchvision, the map's last row and column are never read. Trained weights depend on that.
    """
    images, corners = _regions("ps_roi_pool", input, rois, spatial_scale, pooled_height, pooled_width)
    x1, y1, x2, y2 = _whole(corners)
    down = _spans(y1, y2 - y1, pooled_height, input.shape[2] - 1)
    across = _spans(x1, x2 - x1, pooled_width, input.shape[3] - 1)
    return _position_sensitive("ps_roi_pool", input, images, down, across)


def roi_pool(
    input: Tensor, rois: Tensor, spatial_scale: float, pooled_height: int, pooled_width: int
) -> tuple[Tensor, Tensor]:
    """The first maximum of each bin, and its place in its map. A bin that is off the map gives 0 and -1."""
    images, corners = _regions("roi_pool", input, rois, spatial_scale, pooled_height, pooled_width)
    x1, y1, x2, y2 = _whole(corners)
    _, channels, height, width = input.shape
    down, across = _spans(y1, y2 - y1 + 1, pooled_height, height), _spans(x1, x2 - x1 + 1, pooled_width, width)
    table = input.detach().movedim(1, -1).flatten(0, -2).contiguous()
    places = np.empty((len(images), channels, pooled_height, pooled_width), np.int32)
    for some, cells, weights in _parts(down, across, width, channels):
        values = table[from_numpy(cells + images[some, None, None, None] * (height * width))]
        best = ((values == values.amax(-2, keepdim=True)) | values.isnan()).numpy()  # argmax is slow across the grain
        beyond = height * width
        winners = beyond - (best * (beyond - cells[..., None]).astype(np.int32)).max(-2)
        places[some] = np.moveaxis(np.where(weights[..., :1] > 0, winners, -1), -1, 1)
    starts = (images[:, None] * channels + np.arange(channels)) * (height * width)
    maxima = input.flatten()[from_numpy(starts[..., None, None] + places)]
    return maxima.masked_fill(from_numpy(places < 0), 0), from_numpy(places)
