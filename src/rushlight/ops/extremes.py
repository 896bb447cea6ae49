"""The largest and smallest elements, and where they are. NaN beats every number."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias, overload

import numpy as np

from ..core import dtypes
from ..core.arguments import Dims, numpy_names, require_tensor, wrap_dim
from ..core.dispatch import bind
from ..core.forms import deliver, deliver_all
from ..core.primitive import CONSTANT, GENERAL, primitive
from ..core.tensor import Array, Shape, Tensor
from ..kernels.parts import ONE_LOOP, in_parts
from .compare import maximum, minimum
from .index import take_along, take_from_rows
from .reduce import is_empty_list, one_dim, reduced_dims, require_keepdim, restored, spanned

__all__ = ["amax", "amin", "aminmax", "argmax", "argmin", "max", "min"]


class Selection(NamedTuple):
    """Elements picked along a dim, and their positions in it."""

    values: Tensor
    indices: Tensor


class Bounds(NamedTuple):
    """The smallest and the largest elements."""

    min: Tensor
    max: Tensor


Pair: TypeAlias = tuple[Tensor, Tensor]


def require_ordered(name: str, x: Tensor) -> Tensor:
    if require_tensor(name, x).dtype.is_complex:
        raise NotImplementedError(f"{name}: complex numbers have no order; compare their abs() or .real")
    return x


def pick_along(
    name: str, input: Tensor, dim: int, find: Callable[[Tensor, int], Tensor], keepdim: bool, out: object
) -> Selection:
    """The elements at the positions that `find` gives along a dim. Gradients flow to those elements alone."""
    require_keepdim(name, keepdim)
    x, dim = one_dim(name, require_ordered(name, input), dim)
    indices = find(x, dim).long()  # NumPy's positions have the platform's width
    picked = (
        bind(take_from_rows, x, indices)
        if dim == -1 and x._family.trace is None and x._data.flags.c_contiguous
        else take_along(x, indices, dim)
    )
    results = (picked, indices) if keepdim and input.ndim else (picked.squeeze(dim), indices.squeeze(dim))
    return Selection(*deliver_all(name, results, out))


def _shares(x: Tensor, result: Tensor, dims: Shape, keepdim: bool) -> Tensor:
    """Each element's share in the value that was chosen: ties split it evenly."""
    value = restored(result, dims, keepdim)
    winners = ((x == value) | (x.isnan() & value.isnan())).to(x.dtype)
    return winners / winners.sum(dims, keepdim=True)


@primitive(
    GENERAL,
    widen=True,
    x=lambda grad, x, result, dims, keepdim: restored(grad, dims, keepdim) * _shares(x, result, dims, keepdim),
    jvp=lambda tangents, result, x, _, dims, keepdim: (tangents[0] * _shares(x, result, dims, keepdim)).sum(
        dims, keepdim
    ),
)
def chosen_value(x: Array, choose: Callable[..., Array], dims: Shape, keepdim: bool) -> Array:
    """A reduction whose result is one of the elements."""
    values = in_parts(lambda part: choose(part, dims, keepdims=keepdim), x, whole=spanned(dims), cost=ONE_LOOP)
    return np.asarray(values, None, "C")


@primitive(CONSTANT, widen=True)
def _position(x: Array, find: Callable[..., Array], dim: int) -> Array:
    return np.asarray(in_parts(lambda part: find(part, dim, keepdims=True), x, whole=-dim, cost=ONE_LOOP), np.int64)


def require_candidates(name: str, x: Tensor, dims: Shape, if_empty: type[Exception] = IndexError) -> None:
    require_ordered(name, x)
    if 0 in [x.shape[dim] for dim in dims]:
        raise if_empty(f"{name}: a tensor of shape {list(x.shape)} has nothing to pick; reduce a dim that is not empty")


def _value(name: str, ufunc: np.ufunc, x: Tensor, dim: Dims | None, keepdim: bool, out: Tensor | None) -> Tensor:
    dims = reduced_dims(name, x, dim, keepdim)
    require_candidates(name, x, dims, RuntimeError if dim is None or is_empty_list(dim) else IndexError)
    return deliver(name, bind(chosen_value, x, ufunc.reduce, dims, keepdim), out)


@numpy_names
def amax(input: Tensor, dim: Dims | None = (), keepdim: bool = False, *, out: Tensor | None = None) -> Tensor:
    """The largest element, in all or along the given dims. Ties share the gradient."""
    return _value("amax", np.maximum, input, dim, keepdim, out)


@numpy_names
def amin(input: Tensor, dim: Dims | None = (), keepdim: bool = False, *, out: Tensor | None = None) -> Tensor:
    """The smallest element, in all or along the given dims. Ties share the gradient."""
    return _value("amin", np.minimum, input, dim, keepdim, out)


@numpy_names
def aminmax(input: Tensor, *, dim: int | None = None, keepdim: bool = False, out: Pair | None = None) -> Bounds:
    """`amin` and `amax`, as `(min, max)`."""
    bounds = [_value("aminmax", ufunc, input, dim, keepdim, None) for ufunc in (np.minimum, np.maximum)]
    return Bounds(*deliver_all("aminmax", bounds, out))


def _where_is(name: str, find: Callable[..., Array], x: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    ndim = require_tensor(name, x).ndim
    require_keepdim(name, keepdim)
    if dim is None or ndim == 0:
        wrap_dim(name, dim or 0, ndim)
        return _where_is(name, find, x.reshape(-1), 0, False).view((1,) * ndim * keepdim)
    dim = wrap_dim(name, dim, ndim) - ndim
    require_candidates(name, x, (dim,))
    positions = bind(_position, x, find, dim)
    return positions if keepdim else positions.squeeze(dim)


def _arg(
    name: str, find: Callable[..., Array], x: Tensor, dim: int | None, keepdim: bool, out: Tensor | None
) -> Tensor:
    if require_tensor(name, x).dtype is dtypes.bool_:
        raise RuntimeError(f"{name}: not defined for torch.bool; convert the input with .byte()")
    return deliver(name, _where_is(name, find, x, dim, keepdim), out)


@numpy_names
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Tensor | None = None) -> Tensor:
    """The position of the first largest element along a dim, or in the flattened tensor."""
    return _arg("argmax", np.ndarray.argmax, input, dim, keepdim, out)


@numpy_names
def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Tensor | None = None) -> Tensor:
    """The position of the first smallest element along a dim, or in the flattened tensor."""
    return _arg("argmin", np.ndarray.argmin, input, dim, keepdim, out)


_Out = Tensor | Pair | None


def _max_or_min(
    name: str, x: Tensor, second: int | Tensor | None, keepdim: bool, dim: int | None, other: Tensor | None, out: _Out
) -> Tensor | Selection:
    largest = name == "max"
    require_keepdim(name, keepdim)
    if second is not None and dim is None and other is None:
        dim, other, second = (None, second, None) if isinstance(second, Tensor) else (second, None, None)
    if second is None and dim is None and not keepdim and not isinstance(out, tuple):
        if other is not None:
            return (maximum if largest else minimum)(x, other, out=out)
        return _value(name, np.maximum if largest else np.minimum, x, None, False, out)
    if dim is None or other is not None or second is not None:
        raise TypeError(f"{name}: call it as {name}(input), {name}(input, dim, keepdim) or {name}(input, other)")
    find = np.ndarray.argmax if largest else np.ndarray.argmin
    return pick_along(name, x, dim, lambda x, dim: _where_is(name, find, x, dim, True), keepdim, out)


@overload
def max(input: Tensor, other: Tensor | None = None, *, out: Tensor | None = None) -> Tensor: ...
@overload
def max(input: Tensor, dim: int, keepdim: bool = False, *, out: Pair | None = None) -> Selection: ...
@numpy_names  # type: ignore[misc]
def max(
    input: Tensor, dim_or_other: int | Tensor | None = None, keepdim: bool = False, *, dim: int | None = None,
    other: Tensor | None = None, out: _Out = None,
) -> Tensor | Selection:  # fmt: skip
    """The largest element; with `dim`, the largest along it as `(values, indices)`; with a tensor, `maximum`."""
    return _max_or_min("max", input, dim_or_other, keepdim, dim, other, out)


@overload
def min(input: Tensor, other: Tensor | None = None, *, out: Tensor | None = None) -> Tensor: ...
@overload
def min(input: Tensor, dim: int, keepdim: bool = False, *, out: Pair | None = None) -> Selection: ...
@numpy_names  # type: ignore[misc]
def min(
    input: Tensor, dim_or_other: int | Tensor | None = None, keepdim: bool = False, *, dim: int | None = None,
    other: Tensor | None = None, out: _Out = None,
) -> Tensor | Selection:  # fmt: skip
    """The smallest element; with `dim`, the smallest along it as `(values, indices)`; with a tensor, `minimum`."""
    return _max_or_min("min", input, dim_or_other, keepdim, dim, other, out)
