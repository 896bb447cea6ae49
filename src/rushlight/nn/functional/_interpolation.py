"""Resizing. Every mode works on one dim at a time, and makes each output a weighted sum of a few inputs."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import SupportsFloat, TypeAlias

import numpy as np

from ...core import dtypes
from ...core.arguments import as_int, require_tensor, warn
from ...core.attributes import channels_last, channels_last_3d, contiguous_format
from ...core.dispatch import bind
from ...core.forms import owning
from ...core.geometry import lies_channels_last
from ...core.primitive import LINEAR, OPAQUE, primitive
from ...core.replay import fused
from ...core.shapes import like, resized
from ...core.tensor import Array, Shape, Tensor
from ...kernels import Kernel
from ...kernels.memo import memoized
from ...kernels.parts import in_parts
from ...kernels.tracing import row_major
from ...ops.reduce import add_up
from ._arguments import is_channels_last, require_floating

__all__ = ["interpolate", "upsample", "upsample_bilinear", "upsample_nearest"]

Sizes: TypeAlias = int | Sequence[int] | None
Factors: TypeAlias = float | Sequence[float] | None

_FEW_TAPS = 6
_NEAREST = ("nearest", "nearest-exact")
_UNALIGNED = (*_NEAREST, "area")
_SPATIAL_DIMS = {"linear": 1, "bilinear": 2, "bicubic": 2, "lanczos": 2, "trilinear": 3}


class _Taps:
    """A sparse matrix: output `i` is the sum over `k` of `weights[k, i] * input[sources[k, i]]`."""

    def __init__(self, sources: Array, weights: Array, inputs: int) -> None:
        self.sources, self.weights, self.inputs = sources.clip(0, inputs - 1).astype(np.intp), weights, inputs
        self.nbytes = self.sources.nbytes + weights.nbytes


@memoized
def _transposed(matrix: _Taps) -> _Taps:
    taps, outputs = matrix.weights.nonzero()
    order = matrix.sources[taps, outputs].argsort(kind="stable")
    taps, outputs = taps[order], outputs[order]
    inputs = matrix.sources[taps, outputs]
    slots = np.arange(len(inputs)) - np.searchsorted(inputs, inputs)
    sources, weights = np.zeros((2, slots.max(initial=0) + 1, matrix.inputs))
    sources[slots, inputs], weights[slots, inputs] = outputs, matrix.weights[taps, outputs]
    return _Taps(sources, weights, matrix.sources.shape[1])


@primitive(
    OPAQUE,
    LINEAR,
    shape=lambda x, dim, taps: like(x, resized(x.shape, dim, taps.sources.shape[1])),
    widen=True,
    x=lambda grad, dim, taps: bind(interpolate_p, grad, dim, _transposed(taps)),
)
def interpolate_p(x: Array, dim: int, taps: _Taps) -> Array:
    return in_parts(_weighted_sums, x, dim, taps, whole=-dim, cost=len(taps.sources))


def _weighted_sums(x: Array, dim: int, taps: _Taps) -> Array:
    def terms(sources: Array, weights: Array) -> Array:
        picked = x.take(sources, dim)
        if (weights == 1).all():
            return picked
        weights = weights.astype(x.real.dtype).reshape(*weights.shape, *[1] * (-1 - dim))
        return picked * weights if weights.all() else np.where(weights != 0, picked * weights, 0)  # even of a NaN

    if len(taps.sources) > _FEW_TAPS:
        return add_up(terms(taps.sources, taps.weights), (dim - 1,), False)
    return row_major(functools.reduce(operator.iadd, map(terms, taps.sources, taps.weights)))


def _cubic(x: Array, slope: float) -> Array:
    """Keys' kernel, which has this slope at a distance of 1."""
    return np.where(x < 1, ((slope + 2) * x - slope - 3) * x * x + 1, slope * (x - 1) * (x - 2) ** 2 * (x < 2))


def _filter(mode: str, antialias: bool) -> tuple[int, Callable[[Array], Array]]:
    """How far a mode reaches, and its weight as a function of distance."""
    if mode == "lanczos":
        return 3, lambda x: np.sinc(x) * np.sinc(x / 3) * (x < 3)
    if mode == "bicubic":
        return 2, lambda x: _cubic(x, -0.5 if antialias else -0.75)
    return 1, lambda x: np.maximum(1 - x, 0)


@memoized
def _taps(
    mode: str, inputs: int, outputs: int, factor: float | None, corners: bool, antialias: bool, double: bool
) -> _Taps:
    real = np.float64 if double else np.float32  # positions must round as PyTorch's do, or "nearest" picks others
    if corners:
        step = real(inputs - 1) / real(outputs - 1) if outputs > 1 else real(0)
    else:
        step = real(1 / factor) if factor else real(inputs) / real(outputs)
    places: Array = np.arange(outputs, dtype=real)
    if mode in _NEAREST:
        sources = ((places + 0.5 * (mode == "nearest-exact")) * step).astype(np.float32)
        return _Taps(sources[None], np.ones((1, outputs)), inputs)
    if mode == "area":
        edges = np.arange(outputs + 1, dtype=np.int64) * inputs
        start, stop = edges[:-1] // outputs, -(-edges[1:] // outputs)
        sources = start + np.arange((stop - start).max())[:, None]
        return _Taps(sources, (sources < stop) / (stop - start), inputs)
    reach, weigh = _filter(mode, antialias)
    stretch = max(float(step), 1) if antialias else 1
    centres = places * step if corners and not antialias else (places + 0.5) * step - 0.5
    radius = math.ceil(reach * stretch)
    sources = np.floor(centres) + np.arange(1 - radius, 1 + radius)[:, None]
    weights = weigh(np.abs(sources - centres) / stretch)
    if antialias:  # the filter ends at the border, whereas otherwise the border repeats
        weights *= (sources >= 0) & (sources < inputs)
        weights /= weights.sum(0)
    return _Taps(sources, weights, inputs)


@memoized
def _fixed_point(taps: _Taps) -> tuple[_Taps, int]:
    """The weights as PyTorch rounds them for bytes, and how many of their bits come after the point."""
    sums = taps.weights.copy()
    repeats = taps.sources[1:] == taps.sources[:-1]  # the taps past a border are added up before they are rounded
    for k, repeat in enumerate(repeats):
        sums[k + 1] += sums[k] * repeat
    largest = sums.max()
    bits = next((n for n in range(22) if largest * (2 << n) + 0.5 >= 1 << 15), 22)  # as many as an int16 has room for
    sums[:-1][repeats] = 0
    weights = np.trunc(sums * (1 << bits) + np.copysign(0.5, sums)).astype(np.int32)
    used = weights.any(1)
    return _Taps(taps.sources[used], weights[used], taps.inputs), bits


@primitive(
    OPAQUE,
    shape=lambda x, dim, taps, bits: like(x, resized(x.shape, dim, taps.sources.shape[1])),
    kernel=Kernel("resize.resize", 8, takes="B", deferrable=True),
)
def interpolate_bytes_p(x: Array, dim: int, taps: _Taps, bits: int) -> Array:
    return in_parts(_fixed_point_sums, x, dim, taps, bits, whole=-dim, cost=4)


def _fixed_point_sums(x: Array, dim: int, taps: _Taps, bits: int) -> Array:
    lines = np.ascontiguousarray(x.swapaxes(dim, 0))  # whole lines are much quicker to pick than single bytes
    total = np.full((taps.sources.shape[1], *lines.shape[1:]), 1 << bits >> 1, np.int32)
    for sources, weights in zip(taps.sources, taps.weights):
        term = lines.take(sources, 0).astype(np.int32)
        term *= weights.reshape(-1, *[1] * (x.ndim - 1))
        total += term
    total >>= bits
    return np.ascontiguousarray(total.clip(0, 255, out=total).astype(np.uint8).swapaxes(0, dim))


def averaged(x: Tensor, dim: int, outputs: int) -> Tensor:
    """The means of so many windows along a dim, as adaptive pooling has them."""
    return bind(interpolate_p, x, dim, _taps("area", x.shape[dim], outputs, None, False, False, False))


def _output_shape(shape: Shape, size: Sizes, scale_factor: Factors) -> tuple[Shape, Sequence[float | None]]:
    name, dims = "interpolate", len(shape)
    if (size is None) == (scale_factor is None):
        raise ValueError(f"{name}: size is {size} and scale_factor is {scale_factor}; pass exactly one of them")
    given = scale_factor if size is None else size
    each = list(given) if isinstance(given, Sequence) else [given] * dims
    if len(each) != dims:
        raise ValueError(f"{name}: got {given} for the spatial dims {list(shape)}; pass one number, or {dims}")
    if size is not None:
        return tuple([as_int(name, "size", n) for n in each]), [None] * dims
    factors = [float(n) for n in each if isinstance(n, SupportsFloat)]
    if len(factors) != dims:
        raise TypeError(f"{name}: scale_factor is {scale_factor!r}; pass numbers")
    return tuple([math.floor(n * factor) for n, factor in zip(shape, factors)]), factors


def _check_mode(x: Tensor, mode: str, align_corners: bool | None, antialias: bool) -> None:
    name, dims = "interpolate", x.ndim - 2
    if antialias and (_SPATIAL_DIMS.get(mode), dims) != (2, 2):
        raise ValueError(f"{name}: got antialias for {mode!r} of {list(x.shape)}; it needs a smooth mode and 4 dims")
    modes = [*_UNALIGNED, *[each for each, needed in _SPATIAL_DIMS.items() if needed == dims]]
    if not 1 <= dims <= 3:
        raise NotImplementedError(f"{name}: expected (N, C) and 1 to 3 spatial dims, but got {list(x.shape)}")
    if mode not in modes:
        raise NotImplementedError(f"{name}: mode is {mode!r}; for the shape {list(x.shape)} pass one of {modes}")
    if mode == "lanczos" and (align_corners or not antialias):
        raise ValueError(f"{name}: 'lanczos' needs antialias=True, and cannot align corners")


def _has_whole_pixels(x: Array) -> bool:
    """Whether PyTorch takes it for channels-last, which depends on the stride of the batch even if that is of one."""
    return lies_channels_last(x) and x.shape[1] > 1 and x.strides[1] < x.strides[2] * x.shape[2] <= x.strides[0]


@fused
def interpolate(
    input: Tensor, size: Sizes = None, scale_factor: Factors = None, mode: str = "nearest",
    align_corners: bool | None = None, recompute_scale_factor: bool | None = None, antialias: bool = False,
) -> Tensor:  # fmt: skip
    """Resize the dims after (N, C) to a size, or by a factor.

    `mode` is "nearest", "nearest-exact", "area", "linear", "bilinear", "trilinear", "bicubic" or "lanczos".
    `align_corners` lines up the centres of the outermost cells, instead of their edges. `antialias` widens the filter
    when shrinking. `recompute_scale_factor` samples by the ratio of the rounded sizes, instead of by the factor.

    >>> torch.nn.functional.interpolate(torch.tensor([[[0.0, 4.0]]]), 4, mode="linear")
    tensor([[[0., 1., 3., 4.]]])
    """
    name, shape = "interpolate", require_tensor("interpolate", input).shape[2:]
    if mode in _UNALIGNED and align_corners is not None:
        raise ValueError(f"{name}: align_corners has no meaning for the mode {mode!r}; leave it out")
    sizes, factors = _output_shape(shape, size, scale_factor)
    if recompute_scale_factor and size is not None:
        raise ValueError(f"{name}: recompute_scale_factor has no meaning with a size; leave it out")
    _check_mode(input, mode, align_corners, antialias)
    if min(*input.shape[1:], *sizes) < 1:
        raise RuntimeError(f"{name}: cannot resize {list(input.shape)} to {list(sizes)}; only the batch may be empty")
    fixed = input.dtype is dtypes.uint8 and _SPATIAL_DIMS.get(mode) == 2
    rounds = input.dtype is dtypes.uint8 and not fixed and mode not in _NEAREST
    x = input.float() if rounds else input if input.dtype is dtypes.uint8 else require_floating(name, input)
    keeps_pixels = input.dtype is dtypes.uint8 and _has_whole_pixels(input._data)
    shrinks = input.is_floating_point() and math.prod(sizes) < math.prod(shape)  # picking along the last dim is slowest
    for dim in range(-len(shape), 0)[:: 1 if shrinks else -1]:
        inputs, outputs, factor = shape[dim], sizes[dim], None if recompute_scale_factor else factors[dim]
        if fixed:
            if inputs != outputs:
                taps = _taps(mode, inputs, outputs, factor, bool(align_corners), antialias, True)
                if keeps_pixels and dim == -2 and (x is input or outputs > inputs):  # the cheaper time to interleave
                    x = bind(interpolate_bytes_p, x.movedim(1, -1).contiguous(), -3, *_fixed_point(taps)).movedim(-1, 1)
                else:
                    x = bind(interpolate_bytes_p, x, dim, *_fixed_point(taps))
        elif inputs != outputs or (mode == "bicubic" and not antialias and factor not in (None, 1)):
            taps = _taps(mode, inputs, outputs, factor, bool(align_corners), antialias, x.dtype is dtypes.float64)
            x = bind(interpolate_p, x, dim, taps)
            x = (x + 0.5).floor().clamp(0, 255) if rounds else x
    if input.dtype is dtypes.uint8:
        layout = contiguous_format if not keeps_pixels else channels_last if x.ndim == 4 else channels_last_3d
        return owning(x.to(input.dtype, copy=x is input, memory_format=layout))
    if x is not input:
        return x
    return x.clone() if x.is_contiguous() or is_channels_last(x) else x.contiguous()


def upsample(
    input: Tensor, size: Sizes = None, scale_factor: Factors = None, mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:  # fmt: skip
    """An older name for `interpolate`."""
    warn("upsample and its variants are deprecated; use interpolate")
    return interpolate(input, size, scale_factor, mode, align_corners)


def upsample_nearest(input: Tensor, size: Sizes = None, scale_factor: Factors = None) -> Tensor:
    """An older name for `interpolate` with the mode "nearest"."""
    return upsample(input, size, scale_factor)


def upsample_bilinear(input: Tensor, size: Sizes = None, scale_factor: Factors = None) -> Tensor:
    """An older name for `interpolate` with the mode "bilinear" and aligned corners."""
    return upsample(input, size, scale_factor, "bilinear", True)
