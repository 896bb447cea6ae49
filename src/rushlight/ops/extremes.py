"""The largest and smallest elements, and where they are. NaN beats every number."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias, overload

import numpy as np

from ..core.arguments import Dims, numpy_names, require_tensor, wrap_dim
from ..core.dispatch import bind
from ..core.forms import deliver, deliver_all
from ..core.primitive import REDUCTION, Primitive, primitive
from ..core.replay import replayed
from ..core.tensor import Array, Shape, Tensor
from ..kernels.parts import ONE_LOOP, in_parts
from ..kernels.tracing import row_major
from .compare import maximum, minimum
from .index import take_along
from .reduce import is_empty_list, one_dim, reduce, reduced_dims, require_keepdim, restored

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
    if require_tensor(name, x)._data.dtype.kind == "c":
        raise NotImplementedError(f"{name}: complex numbers have no order; compare their abs() or .real")
    return x


def pick_along(
    name: str, input: Tensor, dim: int, find: Callable[[Tensor, int], Tensor], keepdim: bool, out: object
) -> Selection:
    """The elements at the positions that `find` gives along a dim. Gradients flow to those elements alone."""
    require_keepdim(name, keepdim)
    x, dim = one_dim(name, require_ordered(name, input), dim)
    indices = find(x, dim).long()  # NumPy's positions have the platform's width
    picked = take_along(x, indices, dim)
    results = (picked, indices) if keepdim and input.ndim else (picked.squeeze(dim), indices.squeeze(dim))
    return Selection(*deliver_all(name, results, out))


def _shares(x: Tensor, result: Tensor, dims: Shape, keepdim: bool) -> Tensor:
    """Each element's share in the value that was chosen: ties split it evenly."""
    value = restored(result, dims, keepdim)
    winners = ((x == value) | (x.isnan() & value.isnan())).to(x.dtype)
    return winners / winners.sum(dims, keepdim=True)


# For the reductions whose result is one of the elements.
selecting = primitive(
    REDUCTION,
    widen=True,
    x=lambda grad, x, result, dims, keepdim: restored(grad, dims, keepdim) * _shares(x, result, dims, keepdim),
    jvp=lambda tangents, result, x, dims, keepdim, *_: (tangents[0] * _shares(x, result, dims, keepdim)).sum(
        dims, keepdim
    ),
)


@selecting
def amax_p(x: Array, dims: Shape, keepdim: bool) -> Array:
    return reduce(np.maximum, x, dims, keepdim)


@selecting
def amin_p(x: Array, dims: Shape, keepdim: bool) -> Array:
    return reduce(np.minimum, x, dims, keepdim)


@primitive(REDUCTION, widen=True)
def argmax_p(x: Array, dims: Shape, keepdim: bool) -> Array:
    return _position("argmax", x, dims[0], keepdim)


@primitive(REDUCTION, widen=True)
def argmin_p(x: Array, dims: Shape, keepdim: bool) -> Array:
    return _position("argmin", x, dims[0], keepdim)


def _position(method: str, x: Array, dim: int, keepdim: bool) -> Array:
    found = in_parts(lambda part: getattr(part, method)(dim, keepdims=keepdim), x, whole=-dim, cost=ONE_LOOP)
    return row_major(found, np.int64)


def require_candidates(name: str, x: Tensor, dims: Shape, if_empty: type[Exception] = IndexError) -> None:
    if not require_ordered(name, x)._data.size and 0 in [x.shape[dim] for dim in dims]:
        raise if_empty(f"{name}: a tensor of shape {list(x.shape)} has nothing to pick; reduce a dim that is not empty")


def _value(name: str, op: Primitive, x: Tensor, dim: Dims | None, keepdim: bool, out: Tensor | None) -> Tensor:
    dims = reduced_dims(name, x, dim, keepdim)
    require_candidates(name, x, dims, RuntimeError if dim is None or is_empty_list(dim) else IndexError)
    return deliver(name, bind(op, x, dims, keepdim), out)


@replayed
@numpy_names
def amax(input: Tensor, dim: Dims | None = (), keepdim: bool = False, *, out: Tensor | None = None) -> Tensor:
    """The largest element, in all or along the given dims. Ties share the gradient."""
    return _value("amax", amax_p, input, dim, keepdim, out)


@replayed
@numpy_names
def amin(input: Tensor, dim: Dims | None = (), keepdim: bool = False, *, out: Tensor | None = None) -> Tensor:
    """The smallest element, in all or along the given dims. Ties share the gradient."""
    return _value("amin", amin_p, input, dim, keepdim, out)


@numpy_names
def aminmax(input: Tensor, *, dim: int | None = None, keepdim: bool = False, out: Pair | None = None) -> Bounds:
    """`amin` and `amax`, as `(min, max)`."""
    bounds = [_value("aminmax", op, input, dim, keepdim, None) for op in (amin_p, amax_p)]
    return Bounds(*deliver_all("aminmax", bounds, out))


def _where_is(name: str, op: Primitive, x: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    ndim = require_tensor(name, x)._data.ndim
    require_keepdim(name, keepdim)
    if dim is None or ndim == 0:
        wrap_dim(name, dim or 0, ndim)
        found = _where_is(name, op, x.reshape(-1), 0, False)
        return found.view((1,) * ndim) if keepdim else found
    dims = (wrap_dim(name, dim, ndim) - ndim,)
    require_candidates(name, x, dims)
    return bind(op, x, dims, keepdim)


def _arg(op: Primitive, x: Tensor, dim: int | None, keepdim: bool, out: Tensor | None) -> Tensor:
    if require_tensor(op.name, x)._data.dtype.kind == "b":
        raise RuntimeError(f"{op.name}: not defined for torch.bool; convert the input with .byte()")
    return deliver(op.name, _where_is(op.name, op, x, dim, keepdim), out)


@replayed
@numpy_names
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Tensor | None = None) -> Tensor:
    """The position of the first largest element along a dim, or in the flattened tensor."""
    return _arg(argmax_p, input, dim, keepdim, out)


@replayed
@numpy_names
def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Tensor | None = None) -> Tensor:
    """The position of the first smallest element along a dim, or in the flattened tensor."""
    return _arg(argmin_p, input, dim, keepdim, out)


_Out = Tensor | Pair | None


@replayed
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
        return _value(name, amax_p if largest else amin_p, x, None, False, out)
    if dim is None or other is not None or second is not None:
        raise TypeError(f"{name}: call it as {name}(input), {name}(input, dim, keepdim) or {name}(input, other)")
    op = argmax_p if largest else argmin_p
    return pick_along(name, x, dim, lambda x, dim: _where_is(name, op, x, dim, True), keepdim, out)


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
