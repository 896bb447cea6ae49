"""Copies with the elements reversed, shifted, repeated or padded."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from ..core import dtypes
from ..core.arguments import (
    Dims,
    as_int,
    as_ints,
    as_number,
    check_shape,
    from_end,
    numpy_names,
    require_tensor,
    spread,
    spread_ints,
    wrap_dim,
    wrap_dims,
)
from ..core.attributes import contiguous_format
from ..core.dispatch import bind, require_room
from ..core.forms import owning
from ..core.meta import hollow
from ..core.primitive import BY_VALUES, LINEAR, LOOP, OPAQUE, primitive
from ..core.promotion import fit_number
from ..core.replay import replayed
from ..core.shapes import like
from ..core.tensor import Array, Number, Shape, Tensor
from ..kernels.strides import inverse, memory_order
from .index import index
from .slicing import ALL, slice_dims

__all__ = ["constant_pad_nd", "flip", "fliplr", "flipud", "repeat_interleave", "roll", "rot90", "tile"]


@primitive(
    OPAQUE,
    LINEAR,
    shape=lambda x, dims: hollow(x.shape, x.dtype, memory_order(x.shape, x.strides)),
    x=lambda grad, dims: bind(flip_p, grad, dims),
)
def flip_p(x: Array, dims: Shape) -> Array:
    flipped = x[tuple([slice(None, None, -1 if dim in dims else 1) for dim in range(-x.ndim, 0)]) or ...]
    if all(x.strides):
        return flipped.copy("K")
    order = memory_order(x.shape, x.strides)  # NumPy would put an expanded dim innermost
    return flipped.transpose(order).copy().transpose(inverse(order))


@replayed
def flip(input: Tensor, *listed: Dims, dims: Dims | None = None) -> Tensor:
    """A copy with the given dims reversed."""
    ndim = require_tensor("flip", input).ndim
    return bind(flip_p, input, from_end(wrap_dims("flip", spread("flip", "dims", listed, dims), ndim), ndim))


def _flip_one(name: str, x: Tensor, dim: int) -> Tensor:
    if require_tensor(name, x).ndim <= dim:
        raise RuntimeError(f"{name}: needs at least {dim + 1} dims, but the shape is {list(x.shape)}; use flip")
    return flip(x, dim)


def fliplr(input: Tensor) -> Tensor:
    """A copy with dim 1 reversed."""
    return _flip_one("fliplr", input, 1)


def flipud(input: Tensor) -> Tensor:
    """A copy with dim 0 reversed."""
    return _flip_one("flipud", input, 0)


def backwards(input: Tensor) -> Tensor:
    """`reversed(input)`: a copy with dim 0 reversed."""
    return flip(input, 0)


def rot90(input: Tensor, k: int = 1, dims: Sequence[int] = (0, 1)) -> Tensor:
    """A copy turned by `k` right angles, from the first of two dims towards the second."""
    ndim, plane = require_tensor("rot90", input).ndim, as_ints("rot90", "dims", dims)
    if len(plane) != 2 or not all(-ndim <= dim < ndim for dim in plane) or (plane[0] - plane[1]) % ndim == 0:
        raise RuntimeError(f"rot90: dims is {list(plane)}; pass two different dims of the shape {list(input.shape)}")
    turns = as_int("rot90", "k", k) % 4
    flipped = flip(input, [(), plane[1:], plane, plane[:1]][turns])
    return owning(flipped.transpose(*plane)) if turns % 2 else flipped


@primitive(
    OPAQUE,
    LINEAR,
    shape=lambda x, *_: hollow(x.shape, x.dtype, memory_order(x.shape, x.strides)),
    x=lambda grad, shifts, dims: bind(roll_p, grad, tuple([-shift for shift in shifts]), dims),
)
def roll_p(x: Array, shifts: Shape, dims: Shape) -> Array:
    out, moves = np.empty_like(x), [[(ALL, ALL)] for _ in x.shape]
    for dim in set(dims):
        if step := sum([shift for shift, each in zip(shifts, dims) if each == dim]) % (x.shape[dim] or 1):
            moves[dim] = [(slice(step, None), slice(-step)), (slice(step), slice(-step, None))]
    for move in itertools.product(*moves):
        out[tuple([to for to, _ in move])] = x[tuple([source for _, source in move])]
    return out


@replayed
def roll(input: Tensor, shifts: Dims, dims: Dims | None = None) -> Tensor:
    """Shift the elements along dims, and bring those that fall off back in at the start. With no dims, as if flat."""
    ndim, steps = require_tensor("roll", input).ndim, as_ints("roll", "shifts", shifts)
    listed = () if dims is None else as_ints("roll", "dims", dims)
    if len(steps) != (len(listed) or 1):
        raise RuntimeError(f"roll: got {len(steps)} shifts for {len(listed)} dims; pass one for each dim, or just one")
    if not listed:
        return owning(bind(roll_p, input.reshape(-1), steps, (-1,)).view(input.shape))
    if not ndim:
        raise IndexError(f"roll: a 0-d tensor has no dim {listed[0]}; leave dims out")
    return bind(roll_p, input, steps, tuple([wrap_dim("roll", dim, ndim) - ndim for dim in listed]))


@replayed
def repeat(input: Tensor, *counts: Dims, repeats: Dims | None = None) -> Tensor:
    """A copy with the whole tensor laid side by side so many times along each dim. More counts add dims in front."""
    times = check_shape("repeat", spread_ints("repeat", "repeats", counts, repeats))
    if len(times) < input.ndim:
        raise RuntimeError(f"repeat: got {len(times)} counts for {input.ndim} dims; pass one for each, or use tile")
    shape = (1,) * (len(times) - input.ndim) + input.shape
    spaced = input.unsqueeze(tuple(range(len(times) - input.ndim))).unsqueeze(tuple(range(0, 2 * len(times), 2)))
    tiles = spaced.expand([size for pair in zip(times, shape) for size in pair])
    return owning(tiles.clone(memory_format=contiguous_format).view([n * size for n, size in zip(times, shape)]))


def tile(input: Tensor, *counts: Dims, dims: Dims | None = None) -> Tensor:
    """`repeat`, where counts that are missing in front are 1."""
    times = spread_ints("tile", "dims", counts, dims)
    return repeat(input, (1,) * (require_tensor("tile", input).ndim - len(times)) + times)


@primitive(OPAQUE, shape=BY_VALUES, batch=LOOP)
def repeat_interleave_p(repeats: Array) -> Array:
    if repeats.size and repeats.min() < 0:
        raise RuntimeError(f"repeat_interleave: cannot repeat an element {repeats.min()} times; pass 0 or more")
    total = repeats.sum(dtype=float)  # NumPy would cut the counts and their sum to the platform's width
    require_room("repeat_interleave", total * repeats.itemsize, f"{total:.0f} repeats")
    return np.repeat(np.arange(len(repeats), dtype=repeats.dtype), repeats)


@replayed
@numpy_names
def repeat_interleave(
    input: Tensor, repeats: int | Tensor | None = None, dim: int | None = None, *, output_size: int | None = None
) -> Tensor:
    """Repeat each element along a dim, or of the flattened tensor, by one count or by a count of its own.

    Given counts alone, it repeats their positions.

    >>> torch.tensor([7, 8]).repeat_interleave(torch.tensor([1, 2]))
    tensor([7, 8, 8])
    """
    name = "repeat_interleave"
    x = require_tensor(name, input).reshape(-1) if dim is None or require_tensor(name, input).ndim == 0 else input
    dim = wrap_dim(name, dim or 0, x.ndim)
    counts, size = input if repeats is None else repeats, x.shape[dim]
    if isinstance(counts, Tensor):
        if counts.dtype not in (dtypes.int32, dtypes.int64) or counts.shape not in ((), (1,), (size,)):
            raise RuntimeError(f"{name}: got counts of {counts.dtype} {list(counts.shape)}; pass 1 or {size} integers")
        is_told = counts.is_meta and output_size is not None
        positions = counts.new_empty(output_size or 0) if is_told else bind(repeat_interleave_p, counts.expand(size))
        result = positions if repeats is None else index(x, dim, [positions])
    elif (count := as_int(name, "repeats", counts)) < 0:
        raise RuntimeError(f"{name}: cannot repeat an element {count} times; pass 0 or more")
    else:
        runs = x.unsqueeze(dim + 1).expand(*x.shape[: dim + 1], count, *x.shape[dim + 1 :])
        result = runs.clone(memory_format=contiguous_format).flatten(dim, dim + 1)
    if output_size not in (None, result.shape[dim]):
        raise RuntimeError(f"{name}: output_size is {output_size}, but the result has {result.shape[dim]}; drop it")
    return owning(result)


def _padded(shape: Shape, widths: Sequence[tuple[int, int]]) -> Shape:
    kept = len(shape) - len(widths)
    return shape[:kept] + tuple([size + sum(pair) for size, pair in zip(shape[kept:], widths)])


def _interior(widths: Sequence[tuple[int, int]]) -> tuple[slice, ...]:
    return tuple([slice(before, -after or None) for before, after in widths])


@primitive(
    OPAQUE,
    LINEAR,
    shape=lambda x, widths, value: like(x, _padded(x.shape, widths)),
    x=lambda grad, widths: slice_dims(grad, _interior(widths)),
    jvp=lambda tangents, _, x, widths, value: bind(constant_pad_nd_p, tangents[0], widths, 0),
)
def constant_pad_nd_p(x: Array, widths: Sequence[tuple[int, int]], value: Number) -> Array:
    """Widen the last dims."""
    kept = x.ndim - len(widths)
    shape = _padded(x.shape, widths)
    out = np.full_like(x, value, order="C", shape=shape)
    out[(slice(None),) * kept + _interior(widths)] = x
    return out


def constant_pad_nd(input: Tensor, pad: Sequence[int], value: Number = 0) -> Tensor:
    """Pad with a number. `pad` has the widths before and after the last dim, then the dim before; negative ones cut."""
    name = "pad"
    shape, given = require_tensor(name, input).shape, as_ints(name, "pad", pad)
    if len(given) % 2 or len(given) > 2 * len(shape):
        raise RuntimeError(f"{name}: got {len(given)} widths for {len(shape)} dims; pass two for each dim to pad")
    widths = list(zip(given[::2], given[1::2]))[::-1]
    if min(given, default=0) < 0:
        cuts = [(max(-before, 0), max(-after, 0)) for before, after in widths]
        if any(sum(cut) > size for cut, size in zip(cuts[::-1], shape[::-1])):
            raise RuntimeError(f"{name}: {list(given)} cuts more than the shape {list(shape)} has; cut less")
        input, widths = slice_dims(input, _interior(cuts)), [(max(a, 0), max(b, 0)) for a, b in widths]
    return bind(constant_pad_nd_p, input, tuple(widths), fit_number(name, as_number(name, "value", value), input.dtype))
