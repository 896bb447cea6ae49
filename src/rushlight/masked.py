"""Reductions over the elements at which a mask is true. The others, even NaN, touch neither result nor gradient.

The mask broadcasts to the input. PyTorch's `MaskedTensor` is not supported.
"""

from __future__ import annotations

from .core import dtypes
from .core.arguments import Dims, require_tensor
from .core.attributes import strided
from .core.tensor import Tensor

__all__ = ["mean", "std", "sum", "var"]


def _chosen(name: str, x: Tensor, mask: Tensor | None) -> Tensor:
    """The mask as bools, in the shape of `x`."""
    if require_tensor(name, x).layout is not strided:
        raise NotImplementedError(f"{name}: not supported for sparse tensors; call to_dense() first")
    if mask is None:
        return x.new_ones((), dtype=dtypes.bool_).expand(x.shape)
    if require_tensor(name, mask, "mask").ndim > x.ndim:
        raise IndexError(f"{name}: the mask has {mask.ndim} dims and the input {x.ndim}; pass one that broadcasts")
    return mask.bool().expand(x.shape)


def _widened(x: Tensor, dtype: dtypes.dtype) -> Tensor:
    """A half type could hold neither a long sum nor its count."""
    return x.to(dtype).float() if dtype in (dtypes.float16, dtypes.bfloat16) else x.to(dtype)


def sum(
    input: Tensor, dim: Dims | None = None, *, keepdim: bool | None = False, dtype: dtypes.dtype | None = None,
    mask: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """The sum of the chosen elements, which is 0 if there are none."""
    chosen = _chosen("masked.sum", input, mask)
    return input.where(chosen, False).sum(dim, bool(keepdim), dtype=dtype)


def mean(
    input: Tensor, dim: Dims | None = None, *, keepdim: bool | None = False, dtype: dtypes.dtype | None = None,
    mask: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """The mean of the chosen elements, which is NaN if there are none.

    >>> torch.masked.mean(torch.tensor([1.0, 9.0, 2.0]), mask=torch.tensor([True, False, True]))
    tensor(1.5000)
    """
    chosen, dtype = _chosen("masked.mean", input, mask), dtype or input.dtype
    if dtype._category <= dtypes.INTEGER:
        raise ValueError(f"masked.mean: cannot average in {dtype}; pass a floating dtype")
    total = sum(_widened(input, dtype), dim, keepdim=keepdim, mask=chosen)
    return (total / chosen.sum(dim, bool(keepdim))).to(dtype)


def _spread(
    name: str, x: Tensor, dim: Dims | None, unbiased: bool | None, correction: float | None, keepdim: bool | None,
    dtype: dtypes.dtype | None, mask: Tensor | None,
) -> Tensor:  # fmt: skip
    if unbiased is not None and correction is not None:
        raise AssertionError(f"{name}: got unbiased={unbiased} and correction={correction}; pass one of them")
    if correction is None:
        correction = 1 if unbiased is None else int(unbiased)
    chosen, dtype = _chosen(name, x, mask), dtype or x.dtype
    dtype = dtype if dtype._category > dtypes.INTEGER else dtypes.float32
    x = _widened(x, dtype)
    deviations = (x - mean(x, dim, keepdim=True, mask=chosen)).where(chosen, 0)
    freedom = (chosen.sum(dim, bool(keepdim)).to(x.real.dtype) - correction).clamp(min=0)
    variance = (deviations * deviations.conj()).real.sum(dim, bool(keepdim)) / freedom
    return (variance.sqrt() if name == "masked.std" else variance).to(dtype)


def var(
    input: Tensor, dim: Dims | None = None, unbiased: bool | None = None, *, correction: float | None = None,
    keepdim: bool | None = False, dtype: dtypes.dtype | None = None, mask: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """The variance of the chosen elements. `unbiased=False` means `correction=0`; the default is 1."""
    return _spread("masked.var", input, dim, unbiased, correction, keepdim, dtype, mask)


def std(
    input: Tensor, dim: Dims | None = None, unbiased: bool | None = None, *, correction: float | None = None,
    keepdim: bool | None = False, dtype: dtypes.dtype | None = None, mask: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """The square root of `var`."""
    return _spread("masked.std", input, dim, unbiased, correction, keepdim, dtype, mask)
