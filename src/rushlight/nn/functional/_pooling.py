"""Pooling with a window of a fixed size, over 1, 2 and 3 spatial dims."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, Protocol, cast, overload

from ...core.arguments import Dims, as_number
from ...core.dispatch import bind
from ...core.forms import deliver, named
from ...core.replay import fused
from ...core.tensor import Shape, Tensor, beside
from ...ops.pooling import at_winners, avg_pool_p, cells_per_window, max_pool_indices_p, max_pool_p
from ...ops.sliding import Sliding, output_size
from ._arguments import per_dim, remembered, require_spatial

__all__ = [
    "avg_pool1d", "avg_pool2d", "avg_pool3d", "max_pool1d", "max_pool1d_with_indices", "max_pool2d",
    "max_pool2d_with_indices", "max_pool3d", "max_pool3d_with_indices",
]  # fmt: skip


class _MaxPool(Protocol):
    @overload
    def __call__(
        self, input: Tensor, kernel_size: Dims, stride: Dims | None = None, padding: Dims = 0, dilation: Dims = 1,
        ceil_mode: bool = False, return_indices: Literal[False] = False,
    ) -> Tensor: ...  # fmt: skip
    @overload
    def __call__(
        self, input: Tensor, kernel_size: Dims, stride: Dims | None = None, padding: Dims = 0, dilation: Dims = 1,
        ceil_mode: bool = False, return_indices: bool = ...,
    ) -> Tensor | tuple[Tensor, Tensor]: ...  # fmt: skip


class _AveragePool(Protocol):
    def __call__(
        self, input: Tensor, kernel_size: Dims, stride: Dims | None = None, padding: Dims = 0, ceil_mode: bool = False,
        count_include_pad: bool = True, divisor_override: int | None = None, *, out: Tensor | None = None,
    ) -> Tensor: ...  # fmt: skip


def _sliding(
    name: str, dims: int, x: Tensor, kernel_size: Dims, stride: Dims | None, padding: Dims, dilation: Dims, ceil: bool
) -> Sliding:
    require_spatial(name, x, dims)
    if x._data.dtype.kind in "bc":
        raise NotImplementedError(f"{name}: expected real numbers, but got {x.dtype}; convert them with .float()")
    return _geometry(name, dims, x._data.shape, kernel_size, stride, padding, dilation, ceil)


@remembered
def _geometry(
    name: str,
    dims: int,
    shape: Shape,
    kernel_size: Dims,
    stride: Dims | None,
    padding: Dims,
    dilation: Dims,
    ceil: bool,
) -> Sliding:
    size, kernel = shape[-dims:], per_dim(name, "kernel_size", kernel_size, dims, 1)
    is_empty = isinstance(stride, (tuple, list)) and not stride
    steps = kernel if stride is None or is_empty else per_dim(name, "stride", stride, dims, 1)
    widths, gaps = per_dim(name, "padding", padding, dims, 0), per_dim(name, "dilation", dilation, dims, 1)
    if any(2 * width > k for width, k in zip(widths, kernel)):
        raise RuntimeError(f"{name}: padding is {padding}; keep it to half the kernel_size, {kernel_size}")
    output = tuple([output_size(*each, bool(ceil)) for each in zip(size, kernel, steps, widths, gaps)])
    if min(output + shape[-dims - 1 :]) < 1:
        raise RuntimeError(
            f"{name}: no window of {list(kernel)} fits into an input of shape {list(shape)}; "
            "use a larger input, or pool less"
        )
    return Sliding(size, output, kernel, steps, widths, gaps)


def _max_pool(dims: int) -> _MaxPool:
    name = f"max_pool{dims}d"

    def pool(
        input: Tensor, kernel_size: Dims, stride: Dims | None = None, padding: Dims = 0, dilation: Dims = 1,
        ceil_mode: bool = False, return_indices: bool = False,
    ) -> Tensor | tuple[Tensor, Tensor]:  # fmt: skip
        at = _sliding(name, dims, input, kernel_size, stride, padding, dilation, ceil_mode)
        if not return_indices:
            return bind(max_pool_p, input, at)
        winners = bind(max_pool_indices_p, input, at)
        return at_winners(input, winners, at), winners

    doc = f"""The maximum of each window over the last {dims} dims. The stride defaults to the size of the kernel.

    `ceil_mode` keeps a last, partial window. `return_indices` adds each maximum's position in the flattened dims.
    """
    return cast(_MaxPool, fused(named(pool, name, doc)))


def _average_pool(dims: int) -> _AveragePool:
    name = f"avg_pool{dims}d"

    def pool(
        input: Tensor, kernel_size: Dims, stride: Dims | None = None, padding: Dims = 0, ceil_mode: bool = False,
        count_include_pad: bool = True, divisor_override: int | None = None, *, out: Tensor | None = None,
    ) -> Tensor:  # fmt: skip
        at = _sliding(name, dims, input, kernel_size, stride, padding, 1, ceil_mode)
        if divisor_override == 0:
            raise RuntimeError(f"{name}: divisor_override is 0; pass another number, or None")
        divisor = None if divisor_override is None else as_number(name, "divisor_override", divisor_override)
        if input.is_floating_point():
            means = bind(avg_pool_p, input, at, divisor, bool(count_include_pad))
        else:
            counts = divisor or beside(input, cells_per_window(at, count_include_pad))
            means = bind(avg_pool_p, input.long(), at, 1, False).div(counts, rounding_mode="trunc")
        return deliver(name, means.to(input.dtype), out)

    doc = f"""The mean of each window over the last {dims} dims. The stride defaults to the size of the kernel.

    `count_include_pad` counts the padding's zeros; `divisor_override` replaces the count.
    """
    return fused(named(pool, name, doc))


def _with_indices(pool: _MaxPool, dims: int) -> Callable[..., tuple[Tensor, Tensor]]:
    def indexed(
        input: Tensor, kernel_size: Dims, stride: Dims | None = None, padding: Dims = 0, dilation: Dims = 1,
        ceil_mode: bool = False, return_indices: bool = True,
    ) -> tuple[Tensor, Tensor]:  # fmt: skip
        return cast(tuple[Tensor, Tensor], pool(input, kernel_size, stride, padding, dilation, ceil_mode, True))

    return named(indexed, f"max_pool{dims}d_with_indices", f"`max_pool{dims}d` that always returns the indices too.")


max_pool1d, max_pool2d, max_pool3d = map(_max_pool, (1, 2, 3))
avg_pool1d, avg_pool2d, avg_pool3d = map(_average_pool, (1, 2, 3))
max_pool1d_with_indices, max_pool2d_with_indices, max_pool3d_with_indices = map(
    _with_indices, (max_pool1d, max_pool2d, max_pool3d), (1, 2, 3)
)
