"""Rearranging the cells of images: into sliding blocks, or between space and channels."""

from __future__ import annotations

import math

import numpy as np

from ...core.arguments import Dims, as_int, require_tensor
from ...core.dispatch import bind
from ...core.forms import owning
from ...core.primitive import LINEAR, OPAQUE, primitive
from ...core.replay import replayed
from ...core.shapes import like
from ...core.tensor import Array, Shape, Tensor
from ...ops.sliding import Sliding, output_size
from ._arguments import per_dim, require_spatial

__all__ = ["channel_shuffle", "fold", "native_channel_shuffle", "pixel_shuffle", "pixel_unshuffle", "unfold"]


@primitive(
    OPAQUE, LINEAR, shape=lambda x, at: like(x, _as_columns(x.shape, at)), x=lambda grad, at: bind(col2im_p, grad, at)
)
def im2col_p(x: Array, at: Sliding) -> Array:
    return at.windows(at.pad(x)).copy().reshape(_as_columns(x.shape, at))


def _as_columns(shape: Shape, at: Sliding) -> Shape:
    return (*shape[:-3], shape[-3] * math.prod(at.kernel), math.prod(at.output))


@primitive(
    OPAQUE,
    LINEAR,
    shape=lambda x, at: like(x, (*x.shape[:-2], x.shape[-2] // math.prod(at.kernel), *at.input)),
    widen=True,
    x=lambda grad, at: bind(im2col_p, grad, at),
)
def col2im_p(x: Array, at: Sliding) -> Array:
    padded = np.zeros((*x.shape[:-2], x.shape[-2] // math.prod(at.kernel), *at.padded), x.dtype)
    windows = at.windows(padded)
    for cells, values in zip(at.taps(windows), at.taps(x.reshape(windows.shape))):
        cells += values
    return np.ascontiguousarray(at.interior(padded))


def _sliding(name: str, image: Shape, kernel_size: Dims, dilation: Dims, padding: Dims, stride: Dims) -> Sliding:
    window = (
        per_dim(name, "kernel_size", kernel_size, 2, 1), per_dim(name, "stride", stride, 2, 1),
        per_dim(name, "padding", padding, 2, 0), per_dim(name, "dilation", dilation, 2, 1),
    )  # fmt: skip
    blocks = tuple(map(output_size, image, *window))
    if min(*blocks, *image) < 1:
        raise RuntimeError(f"{name}: no kernel of {kernel_size} fits into {list(image)}; shrink it, or add padding")
    return Sliding(tuple(image), blocks, *window)


def unfold(input: Tensor, kernel_size: Dims, dilation: Dims = 1, padding: Dims = 0, stride: Dims = 1) -> Tensor:
    """Each sliding block of (N, C, H, W) as a column: (N, C * cells of the kernel, blocks)."""
    require_spatial("unfold", input, 2)
    return bind(im2col_p, input, _sliding("unfold", input.shape[-2:], kernel_size, dilation, padding, stride))


def fold(
    input: Tensor, output_size: Dims, kernel_size: Dims, dilation: Dims = 1, padding: Dims = 0, stride: Dims = 1
) -> Tensor:
    """The transpose of `unfold`: add each column into its block of an image."""
    at = _sliding("fold", per_dim("fold", "output_size", output_size, 2, 1), kernel_size, dilation, padding, stride)
    cells, blocks, shape = math.prod(at.kernel), math.prod(at.output), require_tensor("fold", input).shape
    if len(shape) not in (2, 3) or shape[-2] % cells or shape[-1] != blocks:
        raise RuntimeError(f"fold: expected an input (N, C * {cells}, {blocks}), N optional, but got {list(shape)}")
    return bind(col2im_p, input, at)


def _regrouped(x: Tensor, split: Shape, order: Shape, merged: Shape) -> Tensor:
    """A copy in which the last three dims are split, reordered and merged again."""
    lead = x.shape[:-3]
    moved = x.reshape(math.prod(lead), *split).permute(0, *[dim + 1 for dim in order])
    return owning((moved.clone() if moved.is_contiguous() else moved.contiguous()).view(lead + merged))


def _factor(name: str, x: Tensor, given: int) -> int:
    factor = as_int(name, "the factor", given)
    if require_tensor(name, x).ndim < 3 or factor < 1:
        raise RuntimeError(f"{name}: expected (..., C, H, W) and a positive factor, got {list(x.shape)} and {factor}")
    return factor


@replayed
def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Trade channels for resolution: (..., C * r * r, H, W) becomes (..., C, H * r, W * r)."""
    r, (c, h, w) = _factor("pixel_shuffle", input, upscale_factor), input.shape[-3:]
    if c % r**2:
        raise RuntimeError(f"pixel_shuffle: expected channels in a multiple of {r**2}, but got {list(input.shape)}")
    return _regrouped(input, (c // r**2, r, r, h, w), (0, 3, 1, 4, 2), (c // r**2, h * r, w * r))


@replayed
def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """The inverse of `pixel_shuffle`."""
    r, (c, h, w) = _factor("pixel_unshuffle", input, downscale_factor), input.shape[-3:]
    if h % r or w % r:
        raise RuntimeError(f"pixel_unshuffle: expected H and W in multiples of {r}, but got {list(input.shape)}")
    return _regrouped(input, (c, h // r, r, w // r, r), (0, 2, 4, 1, 3), (c * r**2, h // r, w // r))


def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    """Interleave the channels of (N, C, ...), which lie in so many groups."""
    name = "channel_shuffle"
    shape, groups = require_tensor(name, input).shape, as_int(name, "groups", groups)
    if len(shape) < 3 or groups < 1 or shape[1] % groups:
        raise RuntimeError(f"{name}: expected (N, C, L, ...) and groups that divide C, got {list(shape)} and {groups}")
    split = shape[0], groups, shape[1] // groups, math.prod(shape[2:])
    return _regrouped(input.flatten(2), split, (0, 2, 1, 3), shape)


native_channel_shuffle = channel_shuffle
