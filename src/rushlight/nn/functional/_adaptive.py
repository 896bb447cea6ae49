"""The other pools: those that fit their windows to an output size, p-norm pools, and the inverse of a max pool."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Concatenate, ParamSpec, TypeAlias, TypeVar, cast

import numpy as np

from ...core import dtypes
from ...core.arguments import Dims, as_int, as_ints, require_tensor
from ...core.forms import named, owning
from ...core.precision import widened
from ...core.replay import fused
from ...core.tensor import Shape, Tensor, beside, wrap
from ...ops.create import arange
from ...ops.gather import checked_indices
from ...ops.index import take_along
from ...ops.random import rand
from ._arguments import per_dim, require_floating, require_spatial
from ._interpolation import averaged
from ._pooling import avg_pool1d, avg_pool2d, avg_pool3d, max_pool1d, max_pool2d, max_pool3d

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "adaptive_max_pool1d",
    "adaptive_max_pool1d_with_indices", "adaptive_max_pool2d", "adaptive_max_pool2d_with_indices",
    "adaptive_max_pool3d", "adaptive_max_pool3d_with_indices", "fractional_max_pool2d",
    "fractional_max_pool2d_with_indices", "fractional_max_pool3d", "fractional_max_pool3d_with_indices", "lp_pool1d",
    "lp_pool2d", "lp_pool3d", "max_unpool1d", "max_unpool2d", "max_unpool3d",
]  # fmt: skip

OutputSize: TypeAlias = int | Sequence[int | None]  # None keeps the size of the input
Pooled: TypeAlias = Tensor | tuple[Tensor, Tensor]
_Rest = ParamSpec("_Rest")
_Result = TypeVar("_Result")


def _for_dims(
    pattern: str, function: Callable[Concatenate[str, int, _Rest], _Result], counts: Shape = (1, 2, 3)
) -> list[Callable[_Rest, _Result]]:
    """The public forms of a function whose first arguments are its name and its number of spatial dims."""
    names = {dims: pattern.format(dims) for dims in counts}
    return [
        named(functools.partial(function, name, dims), name, function.__doc__ or "") for dims, name in names.items()
    ]


def _output_shape(name: str, dims: int, x: Tensor, output_size: OutputSize) -> Shape:
    if require_floating(name, x).ndim == dims > 1 and isinstance(output_size, Sequence):
        raise ValueError(f"{name}: expected channels before the {dims} spatial dims, but got {list(x.shape)}")
    wanted = output_size if isinstance(output_size, Sequence | np.ndarray) else [output_size] * dims
    if len(wanted) != dims or any(n is not None and as_int(name, "output_size", n) < 0 for n in wanted):
        raise RuntimeError(f"{name}: output_size is {output_size}; pass a size of 0 or more, or {dims} of them")
    if x.ndim < dims or 0 in x.shape[-dims:]:
        raise RuntimeError(f"{name}: expected {dims} spatial dims that are not empty, but got {list(x.shape)}")
    return tuple([size if n is None else int(n) for size, n in zip(x.shape[-dims:], wanted)])


def _adaptive_windows(x: Tensor, size: int, count: int) -> Tensor:
    """Each window's cells, where a short one repeats its last."""
    bounds = np.arange(count + 1, dtype=np.int64)[:, None] * size
    starts, ends = bounds[:-1] // max(count, 1), -(-bounds[1:] // max(count, 1))
    cells = starts + np.arange((ends - starts).max(initial=1))
    return beside(x, np.minimum(cells, ends - 1))


@fused
def _adaptive_avg_pool(name: str, dims: int, /, input: Tensor, output_size: OutputSize) -> Tensor:
    """The means of windows that cover the spatial dims evenly, and are as many as `output_size` says."""
    shape = _output_shape(name, dims, input, output_size)
    if shape == (1,) * dims:
        return input.mean(tuple(range(-dims, 0)), True)
    require_spatial(name, input, dims)
    sizes = input.shape[-dims:]
    if input.numel() and all(count and size % count == 0 for size, count in zip(sizes, shape)):
        return _AVERAGE_POOLS[dims - 1](input, [size // count for size, count in zip(sizes, shape)])
    x = input.float() if input.itemsize == 2 else input
    for dim, count in enumerate(shape, -dims):
        x = averaged(x, dim, count) if count else x.narrow(dim, 0, 0).clone()
    return x.to(input.dtype)


def _window_maxima(x: Tensor, cells: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """The maxima and their flat positions. For each spatial dim, `cells` has the shape (..., windows, kernel)."""
    dims, positions = len(cells), wrap(np.zeros((), np.int64))
    for dim, (size, along) in enumerate(zip(x.shape[-dims:], cells)):
        shape = [1] * (2 * dims)
        shape[dim], shape[dims + dim] = along.shape[-2:]
        positions = positions * size + along.reshape(*along.shape[:-2], *shape)
    rows, positions = x.flatten(-dims), positions.flatten(-dims)
    positions = positions.expand(*rows.shape[:-1], *positions.shape[-dims - 1 :])
    windows = take_along(rows.detach(), positions.flatten(-dims - 1), -1).view(positions.shape)
    winners = positions.gather(-1, _winner(windows)).squeeze(-1).contiguous()
    return owning(take_along(rows, winners.flatten(-dims), -1).view(winners.shape)), owning(winners)


def _winner(windows: Tensor) -> Tensor:
    """Where the maximum lies along the last dim. As in every max pool, it is the first of equals, or the last NaN."""
    size = windows.shape[-1]
    last_nan = (windows.isnan() * arange(1, size + 1, device=windows.device)).amax(-1, True) - 1
    return windows.argmax(-1, True).where(last_nan < 0, last_nan)


def _adaptive_max_pool_with_indices(
    name: str, dims: int, /, input: Tensor, output_size: OutputSize, return_indices: bool = True
) -> tuple[Tensor, Tensor]:
    """The adaptive max pool that always returns the indices too."""
    shape = _output_shape(name, dims, input, output_size)
    require_spatial(name, input, dims)
    if shape == (1,) * dims:
        rows = input.flatten(-dims)
        winners, shape = _winner(rows.detach()), rows.shape[:-1] + shape
        return owning(rows.gather(-1, winners).view(shape)), owning(winners.view(shape))
    return _window_maxima(input, [_adaptive_windows(input, *each) for each in zip(input.shape[-dims:], shape)])


def _adaptive_max_pool(
    name: str, dims: int, /, input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Pooled:
    """The maxima of windows that cover the spatial dims evenly, and are as many as `output_size` says."""
    pooled = _adaptive_max_pool_with_indices(name, dims, input, output_size)
    return pooled if return_indices else pooled[0]


def _fractional_windows(size: int, count: int, kernel: int, phase: Tensor) -> Tensor:
    step, numbers = phase.new_full((), size - kernel) / max(count - 1, 1), arange(count, device=phase.device)
    starts = ((numbers + phase) * step).long() - (phase * step).long()
    return starts.clamp(0, size - kernel).where(numbers < count - 1, size - kernel)[..., None] + arange(
        kernel, device=phase.device
    )


def _fractional_max_pool_with_indices(
    name: str, dims: int, /, input: Tensor, kernel_size: Dims, output_size: Dims | None = None,
    output_ratio: float | Sequence[float] | None = None, return_indices: bool = True,
    _random_samples: Tensor | None = None,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    """The fractional max pool that always returns the indices too."""
    batched, sizes = require_spatial(name, require_floating(name, input), dims), input.shape[-dims:]
    if output_size is None:
        ratios = output_ratio if isinstance(output_ratio, Sequence) else [output_ratio] * dims
        if len(ratios) != dims or None in ratios:
            raise ValueError(f"{name}: output_ratio is {output_ratio}; pass one ratio or {dims}, or an output_size")
        output_size = [int(size * cast(float, ratio)) for size, ratio in zip(sizes, ratios)]
    shape, kernel = (
        per_dim(name, "output_size", output_size, dims, 0),
        per_dim(name, "kernel_size", kernel_size, dims, 1),
    )
    if any(max(count, 1) + k - 1 > size for size, count, k in zip(sizes, shape, kernel)):
        raise RuntimeError(f"{name}: {list(shape)} windows of {list(kernel)} do not fit into {list(sizes)}; use fewer")
    needed = (len(input) if batched else 1, input.shape[-dims - 1], dims)
    samples = (
        rand(needed, dtype=input.dtype, device=input.device) if _random_samples is None else _random_samples.detach()
    )
    if samples.shape[1:] != needed[1:] or len(samples) < needed[0]:
        raise RuntimeError(f"{name}: expected _random_samples of shape {list(needed)}, but got {list(samples.shape)}")
    phases = (samples[: needed[0]] if batched else samples[0]).split(1, -1)
    phases = phases[::-1] if dims == 2 else phases  # the order in which PyTorch uses its draws
    return _window_maxima(input, list(map(_fractional_windows, sizes, shape, kernel, phases)))


def _fractional_max_pool(
    name: str, dims: int, /, input: Tensor, kernel_size: Dims, output_size: Dims | None = None,
    output_ratio: float | Sequence[float] | None = None, return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Pooled:  # fmt: skip
    """The maxima of windows at random, nearly even steps: `output_size` of them, or `output_ratio` of the input."""
    sizes = kernel_size, output_size, output_ratio
    pooled = _fractional_max_pool_with_indices(name, dims, input, *sizes, True, _random_samples)
    return pooled if return_indices else pooled[0]


def _lp_pool(
    name: str, dims: int, /, input: Tensor, norm_type: float, kernel_size: Dims, stride: Dims | None = None,
    ceil_mode: bool = False,
) -> Tensor:  # fmt: skip
    """`sum(x ** p) ** (1 / p)` over each window, where `p` is `norm_type`. A partial window is scaled up to a whole."""
    require_spatial(name, input, dims)
    if norm_type == 0:
        raise ValueError(f"{name}: norm_type is 0, which has no root; pass another number")
    if math.isinf(norm_type):
        sign = 1 if norm_type > 0 else -1
        return _MAX_POOLS[dims - 1](input.abs() * sign, kernel_size, stride, ceil_mode=ceil_mode) * sign
    means = _AVERAGE_POOLS[dims - 1](widened(input) ** norm_type, kernel_size, stride, ceil_mode=ceil_mode)
    sums = means.masked_fill(means == 0, 0) * math.prod(per_dim(name, "kernel_size", kernel_size, dims, 1))
    roots = sums ** (1 / norm_type)  # the mask keeps the root's infinite slope at 0 out of the gradient
    return roots.to(input.dtype) if input.is_floating_point() else roots


def _max_unpool(
    name: str, dims: int, /, input: Tensor, indices: Tensor, kernel_size: Dims, stride: Dims | None = None,
    padding: Dims = 0, output_size: Sequence[int] | None = None,
) -> Tensor:  # fmt: skip
    """Put the maxima of a max pool back at their `indices`, with zeros between them."""
    require_spatial(name, input, dims)
    if require_tensor(name, indices, "indices").shape != input.shape or indices.dtype is not dtypes.int64:
        raise RuntimeError(
            f"{name}: expected indices of int64 {list(input.shape)}, but got {indices.dtype} {list(indices.shape)}"
        )
    kernel, widths = per_dim(name, "kernel_size", kernel_size, dims, 1), per_dim(name, "padding", padding, dims, 0)
    steps = kernel if stride is None else per_dim(name, "stride", stride, dims, 1)
    shape = least = tuple([(n - 1) * s + k - 2 * p for n, s, k, p in zip(input.shape[-dims:], steps, kernel, widths)])
    if output_size is not None:
        given = as_ints(name, "output_size", output_size)
        shape = given[-dims:]
        if len(given) not in (dims, dims + 2) or any(abs(n - m) >= s for n, m, s in zip(shape, least, steps)):
            raise ValueError(f"{name}: output_size is {list(given)}; pass one within a stride of {list(least)}")
    if min(shape) < 0:
        raise ValueError(f"{name}: the output would have the sizes {list(shape)}; use less padding")
    cells, places = math.prod(shape), indices.flatten(-dims)
    rows = input.new_zeros(*input.shape[:-dims], cells)
    return owning(rows.scatter(-1, checked_indices(name, places, cells), input.flatten(-dims)).unflatten(-1, shape))


_AVERAGE_POOLS, _MAX_POOLS = (avg_pool1d, avg_pool2d, avg_pool3d), (max_pool1d, max_pool2d, max_pool3d)

adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d = _for_dims("adaptive_avg_pool{}d", _adaptive_avg_pool)
adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d = _for_dims("adaptive_max_pool{}d", _adaptive_max_pool)
adaptive_max_pool1d_with_indices, adaptive_max_pool2d_with_indices, adaptive_max_pool3d_with_indices = _for_dims(
    "adaptive_max_pool{}d_with_indices", _adaptive_max_pool_with_indices
)
fractional_max_pool2d, fractional_max_pool3d = _for_dims("fractional_max_pool{}d", _fractional_max_pool, (2, 3))
fractional_max_pool2d_with_indices, fractional_max_pool3d_with_indices = _for_dims(
    "fractional_max_pool{}d_with_indices", _fractional_max_pool_with_indices, (2, 3)
)
lp_pool1d, lp_pool2d, lp_pool3d = _for_dims("lp_pool{}d", _lp_pool)
max_unpool1d, max_unpool2d, max_unpool3d = _for_dims("max_unpool{}d", _max_unpool)
