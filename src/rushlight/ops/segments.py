"""Reductions over runs of neighbours."""

from __future__ import annotations

import math
from typing import cast

from ..core import dtypes
from ..core.arguments import as_number, require_tensor, wrap_dim
from ..core.tensor import Number, Tensor
from .checks import require_between
from .create import arange
from .join import cat
from .scatter import Reduction
from .unique import searchsorted

__all__ = ["segment_reduce"]

_STARTS = {"sum": 0, "mean": 0, "prod": 1, "max": -math.inf, "amax": -math.inf, "min": math.inf, "amin": math.inf}


def segment_reduce(
    data: Tensor, reduce: str, *, lengths: Tensor | None = None, indices: Tensor | None = None,
    offsets: Tensor | None = None, axis: int = 0, unsafe: bool = False, initial: Number | None = None,
) -> Tensor:  # fmt: skip
    """The "sum", "mean", "prod", "max" or "min" of each segment along `axis`, starting from `initial`.

    Segments are given by their `lengths`, or by the `offsets` of their ends, with a 0 in front. Those have the sizes of
    `data` up to `axis`. `unsafe` lets the lengths add up to less than the size.

    >>> torch.segment_reduce(torch.arange(5.0), "sum", lengths=torch.tensor([2, 3]))
    tensor([1., 9.])
    """
    name = "segment_reduce"
    dim, given = wrap_dim(name, axis, require_tensor(name, data, "data").ndim), lengths if offsets is None else offsets
    if reduce not in _STARTS or indices is not None or given is None or not data.is_floating_point():
        raise RuntimeError(
            f"{name}: got {reduce!r} of {data.dtype}; pass floats, one of {[*_STARTS]}, and lengths or offsets"
        )
    if given.dtype not in (dtypes.int32, dtypes.int64) or not given.ndim or given.shape[:-1] != data.shape[:dim]:
        raise RuntimeError(
            f"{name}: the segments are {given.dtype} {list(given.shape)}; pass integers whose last dim is axis {axis} "
            f"of {list(data.shape)}"
        )
    size, given = data.shape[dim], given.long()
    ends = given if offsets is not None else cat([given.new_zeros(*given.shape[:-1], 1), given.cumsum(-1)], -1)
    counts = ends[..., 1:] - ends[..., :-1]
    require_between(name, counts, 0, size, "[]", "segments whose lengths are not negative")
    require_between(name, ends, 0, size, "[]", f"segments within the size {size}")
    if offsets is None and not unsafe:
        require_between(name, ends[..., -1], size, size, "[]", f"lengths that add up to {size}")

    places = arange(size, device=data.device).expand(*data.shape[: dim + 1]).contiguous()
    tail, segments = (1,) * (data.ndim - dim - 1), counts.shape[-1]
    owners = searchsorted(ends.contiguous(), places, right=True)  # the first and last take what lies in no segment
    start = _STARTS[reduce] if initial is None else as_number(name, "initial", initial)
    totals = data.new_full((*data.shape[:dim], segments + 2, *data.shape[dim + 1 :]), start)
    how = cast(Reduction, {"mean": "sum", "max": "amax", "min": "amin"}.get(reduce, reduce))
    totals = totals.scatter_reduce(dim, owners.view(*owners.shape, *tail).expand(data.shape), data, how)
    totals = totals.narrow(dim, 1, segments)
    if reduce != "mean":
        return totals.clone()
    return totals / counts.clamp_min(int(initial is not None)).view(*counts.shape, *tail).to(data.dtype)


_segment_reduce = segment_reduce  # its name before it was public
