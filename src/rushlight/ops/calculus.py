"""Differences, derivatives and integrals of sampled functions."""

from __future__ import annotations

from collections.abc import Sequence

from ..core import dtypes
from ..core.arguments import Dims, as_int, as_number, numpy_names, require_tensor, wrap_dim, wrap_dims
from ..core.forms import deliver, owning
from ..core.precision import widened
from ..core.promotion import at_least_floating, common_dtype
from ..core.tensor import Number, Tensor
from .arithmetic import scaled
from .join import cat
from .spellings import also_named

__all__ = ["cumulative_trapezoid", "diff", "gradient", "trapezoid", "trapz"]


def _neighbours(x: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """All elements along a dim but the last, and all but the first."""
    pairs = max(x.shape[dim] - 1, 0)
    return x.narrow(dim, 0, pairs), x.narrow(dim, x.shape[dim] - pairs, pairs)


def _steps(x: Tensor, dim: int) -> Tensor:
    before, after = _neighbours(x, dim)
    return after ^ before if x.dtype is dtypes.bool_ else after - before


def _distances(positions: Tensor, dim: int) -> Tensor:
    """`_steps` in a dtype that is wide enough, and has a sign."""
    return _steps(widened(positions) if positions.dtype._category > dtypes.INTEGER else positions.long(), dim)


@numpy_names
def diff(
    input: Tensor, n: int = 1, dim: int = -1, prepend: Tensor | None = None, append: Tensor | None = None, *,
    out: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """Each element minus the one before it along a dim, `n` times over. `prepend` and `append` join the input first."""
    n, dim = as_int("diff", "n", n), wrap_dim("diff", dim, require_tensor("diff", input).ndim)
    if n < 0 or not input.ndim:
        raise RuntimeError(f"diff: got n={n} and the shape {list(input.shape)}; pass n >= 0 and at least one dim")
    if n == 0:
        return deliver("diff", input.clone(), out)
    parts = [require_tensor("diff", part, "each part") for part in (prepend, input, append) if part is not None]
    if len({(part.ndim, part.shape[:dim], part.shape[dim + 1 :]) for part in parts}) > 1:
        raise RuntimeError(f"diff: cannot join {[list(part.shape) for part in parts]}; only dim {dim} may differ")
    x = cat(parts, dim) if len(parts) > 1 else input
    for _ in range(min(n, x.shape[dim] + 1)):
        x = _steps(x, dim)
    return deliver("diff", x, out)


def _gaps(spacing: Number | Tensor, y: Tensor) -> Tensor:
    """The distances between the samples along the last dim of `y`."""
    count = y.shape[-1]
    if not isinstance(spacing, Tensor) or not spacing.ndim:
        gap = spacing if isinstance(spacing, Tensor) else as_number("gradient", "spacing", spacing)
        return y.new_ones(count - 1) * gap
    if spacing.shape != (count,):
        raise RuntimeError(f"gradient: got coordinates of shape {list(spacing.shape)}; pass a vector of {count}")
    return _distances(spacing, 0)


def _derivative(y: Tensor, gaps: Tensor, edge_order: int) -> Tensor:
    """The slope, along the last dim, of the parabola through each sample and its two neighbours."""
    slopes = _steps(y, -1) / gaps
    (left, right), (left_gap, right_gap) = _neighbours(slopes, -1), _neighbours(gaps, -1)
    inner = (left * right_gap + right * left_gap) / (left_gap + right_gap)
    first, last = slopes[..., :1], slopes[..., -1:]
    if edge_order == 2:  # a parabola's slopes at the two ends of a chord average to the chord's
        first, last = 2 * first - inner[..., :1], 2 * last - inner[..., -1:]
    return cat([first, inner, last], -1)


@numpy_names
def gradient(
    input: Tensor, *, spacing: Number | Tensor | Sequence[Number | Tensor] | None = None, dim: Dims | None = None,
    edge_order: int = 1,
) -> tuple[Tensor, ...]:  # fmt: skip
    """The derivative along each dim, or the given ones, by central differences; the ends use one-sided ones.

    `spacing` is the distance between samples: one number, or for each dim a number or a vector of coordinates.
    """
    ndim = require_tensor("gradient", input).ndim
    dims = range(ndim) if dim is None else wrap_dims("gradient", dim, ndim)
    spacings = spacing if isinstance(spacing, Sequence) else [1 if spacing is None else spacing] * len(dims)
    if len(spacings) != len(dims):
        raise RuntimeError(f"gradient: got {len(spacings)} spacings for {len(dims)} dims; pass one for each")
    if edge_order not in (1, 2) or any(not ndim or input.shape[each] <= edge_order for each in dims):
        raise RuntimeError(
            f"gradient: got edge_order={edge_order} and the shape {list(input.shape)}; pass 1 or 2, and more samples "
            "than that in each dim"
        )
    if input.dtype in (dtypes.uint8, dtypes.bool_):
        raise RuntimeError(f"gradient: {input.dtype} has no negative differences; convert it with .float()")
    results = []
    for each, gap in zip(dims, spacings):
        dtype = at_least_floating(common_dtype(input, gap))
        y = widened(input.to(dtype)).movedim(each, -1)
        results.append(owning(_derivative(y, _gaps(gap, y), edge_order).movedim(-1, each).to(dtype).contiguous()))
    return tuple(results)


def _areas(name: str, y: Tensor, x: Tensor | None, dx: float | None, dim: int) -> tuple[Tensor, int, dtypes.dtype]:
    """The area of each trapezoid, the dim along which they lie, and the dtype for the result."""
    dim = wrap_dim(name, dim, require_tensor(name, y, "y").ndim) - y.ndim
    if x is not None and dx is not None:
        raise TypeError(f"{name}: x and dx both set the spacing; pass one")
    if not y.ndim or dtypes.bool_ in (y.dtype, x is not None and require_tensor(name, x, "x").dtype):
        raise RuntimeError(f"{name}: y is {y.dtype} of shape {list(y.shape)}; pass numbers along at least one dim")
    dtype = at_least_floating(y.dtype if x is None else common_dtype(y, x))
    left, right = _neighbours(widened(y.to(dtype)), dim)
    if x is None:
        width = as_number(name, "dx", 1 if dx is None else dx)
        return scaled((left + right).to(common_dtype(left, width)), width / 2), dim, dtype
    if x.ndim == 1:
        if len(x) != y.shape[dim]:
            raise RuntimeError(f"{name}: got {len(x)} positions for {y.shape[dim]} samples; pass one for each")
        x = x.view(len(x), *[1] * (-1 - dim))
    x = x[(None,) * (y.ndim - x.ndim)]
    return (left + right) * _distances(x, dim) / 2, dim, dtype


@also_named(axis="dim")
def trapezoid(y: Tensor, x: Tensor | None = None, *, dx: float | None = None, dim: int = -1) -> Tensor:
    """The integral along a dim by the trapezoid rule, for samples at the positions `x`, or `dx` apart (1 if unsaid)."""
    areas, dim, dtype = _areas("trapezoid", y, x, dx, dim)
    return areas.sum(dim).to(dtype)


trapz = trapezoid


@also_named(axis="dim")
def cumulative_trapezoid(y: Tensor, x: Tensor | None = None, *, dx: float | None = None, dim: int = -1) -> Tensor:
    """`trapezoid` from the first sample up to each later one."""
    areas, dim, dtype = _areas("cumulative_trapezoid", y, x, dx, dim)
    return areas.cumsum(dim).to(dtype)
