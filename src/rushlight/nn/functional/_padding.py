"""Padding with a constant, or with the input's own values."""

from __future__ import annotations

from collections.abc import Sequence

from ...core.arguments import as_ints, require_tensor
from ...core.attributes import CPU
from ...core.replay import fused
from ...core.tensor import Number, Tensor
from ...ops.create import arange
from ...ops.index import index
from ...ops.join import cat
from ...ops.rearrange import constant_pad_nd

__all__ = ["pad"]


def _widened(x: Tensor, before: int, after: int, mode: str) -> Tensor:
    """Along the last dim."""
    size = x.shape[-1]
    if mode == "replicate":
        start, end = x[..., :1].expand(*x.shape[:-1], before), x[..., -1:].expand(*x.shape[:-1], after)
    elif mode == "reflect":
        start, end = x.narrow(-1, 1, before).flip(-1), x.narrow(-1, size - 1 - after, after).flip(-1)
    else:
        start, end = x.narrow(-1, size - before, before), x.narrow(-1, 0, after)
    return cat([start, x, end], -1)


def _require_room(x: Tensor, dim: int, cells: int, mode: str) -> None:
    most = x.shape[dim] - (mode == "reflect")
    if cells > most and not (mode == "replicate" and most):
        raise RuntimeError(
            f"pad: {mode} padding cannot add {cells} cells to dim {dim} of the shape {list(x.shape)}; "
            f"add at most {max(most, 0)}"
        )


@fused
def pad(input: Tensor, pad: Sequence[int], mode: str = "constant", value: Number | None = None) -> Tensor:
    """Widen the last dims. `pad` has the widths before and after the last dim, then the dim before; negative ones cut.

    The new cells hold `value`, or by `mode` they "reflect" the input, "replicate" its edge, or go round ("circular").

    >>> torch.nn.functional.pad(torch.tensor([[1, 2, 3]]), (2, 1), "reflect")
    tensor([[3, 2, 1, 2, 3, 2]])
    """
    if mode == "constant":
        return constant_pad_nd(input, pad, 0 if value is None else value)
    if mode not in ("reflect", "replicate", "circular"):
        raise NotImplementedError(f'pad: mode is {mode!r}; pass "constant", "reflect", "replicate" or "circular"')
    if value:
        raise RuntimeError(f"pad: {mode} padding takes its values from the input, but value is {value}; leave it out")
    widths, x = as_ints("pad", "pad", pad), require_tensor("pad", input)
    if len(widths) not in (2, 4, 6) or x.ndim - len(widths) // 2 not in (1, 2):
        raise NotImplementedError(
            f"pad: got {len(widths)} widths for the shape {list(x.shape)}; {mode} padding takes two for each spatial "
            "dim of an input (N, C, ...) or (C, ...)"
        )
    cuts = [min(width, 0) for width in widths]
    if any(cuts) and mode == "circular":  # it wraps round what is left, while the others extend the whole input
        x = constant_pad_nd(x, cuts)
    for dim, before, after in list(zip((-1, -2, -3), widths[::2], widths[1::2]))[::-1]:
        margins = max(before, 0), max(after, 0)
        _require_room(x, dim, max(margins), mode)
        if dim == -1:
            x = _widened(x, *margins, mode)
        else:  # whole rows are picked by their numbers, so that a kernel copies each just once
            x = index(x, x.ndim + dim, [_widened(arange(x.shape[dim], device=CPU), *margins, mode)])
    return constant_pad_nd(x, cuts) if any(cuts) and mode != "circular" else x
