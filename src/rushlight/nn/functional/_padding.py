"""Padding with a constant, or with the input's own values."""

from __future__ import annotations

from collections.abc import Sequence

from ...core.arguments import as_ints, require_tensor
from ...core.replay import replayed
from ...core.tensor import Number, Tensor
from ...ops.join import cat
from ...ops.rearrange import constant_pad_nd

__all__ = ["pad"]


def _margins(x: Tensor, dim: int, before: int, after: int, mode: str) -> tuple[Tensor, Tensor]:
    size = x.shape[dim]
    most = size - 1 if mode == "reflect" else size
    if mode == "replicate" and size:
        first, last = x.narrow(dim, 0, 1), x.narrow(dim, size - 1, 1)
        rest = x.shape[x.ndim + dim + 1 :]
        return first.expand(*x.shape[:dim], before, *rest), last.expand(*x.shape[:dim], after, *rest)
    if max(before, after) > most:
        raise RuntimeError(
            f"pad: {mode} padding cannot add {max(before, after)} cells to dim {dim} of the shape {list(x.shape)}; "
            f"add at most {max(most, 0)}"
        )
    if mode == "reflect":
        return x.narrow(dim, 1, before).flip(dim), x.narrow(dim, size - 1 - after, after).flip(dim)
    return x.narrow(dim, size - before, before), x.narrow(dim, 0, after)


@replayed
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
    for dim, before, after in zip((-1, -2, -3), widths[::2], widths[1::2]):
        start, end = _margins(x, dim, max(before, 0), max(after, 0), mode)
        x = cat([start, x, end], dim)
    return constant_pad_nd(x, cuts) if any(cuts) and mode != "circular" else x
