"""How the losses turn one value for each element into their result."""

from __future__ import annotations

from ...core.arguments import warn
from ...core.forms import owning
from ...core.precision import widened
from ...core.tensor import Tensor


def chosen_reduction(name: str, reduction: str, size_average: bool | None = None, reduce: bool | None = None) -> str:
    """A valid reduction. The two older flags, which both default to True, override it."""
    if size_average is not None or reduce is not None:
        reduction = "none" if reduce is not None and not reduce else "mean" if size_average in (None, True) else "sum"
        warn(f"{name}: size_average and reduce are deprecated; pass reduction={reduction!r}")
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"{name}: reduction is {reduction!r}; pass 'mean', 'sum' or 'none'")
    return reduction


def reduced(
    name: str, losses: Tensor, reduction: str, size_average: bool | None = None, reduce: bool | None = None
) -> Tensor:
    reduction = chosen_reduction(name, reduction, size_average, reduce)
    return losses.mean() if reduction == "mean" else losses.sum() if reduction == "sum" else owning(losses)


def average(losses: Tensor, total: Tensor | int) -> Tensor:
    """The sum of the losses over that of their weights, or over a count. Either may be too large for a half type."""
    mean = widened(losses).sum() / (widened(total).sum() if isinstance(total, Tensor) else total)
    return mean.to(losses.dtype) if losses.is_floating_point() else mean
