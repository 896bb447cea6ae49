"""Checks that many operators share. Each takes the operator's name, for its message."""

from __future__ import annotations

import functools
import operator
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import SupportsIndex, TypeAlias, TypeVar, cast

import numpy as np

from ..kernels.tracing import Untraceable, is_tracing
from .tensor import Number, Shape, Tensor

Dims: TypeAlias = int | Sequence[int]
_Function = TypeVar("_Function", bound=Callable[..., object])

MAX_DIMS = 64  # NumPy's limit
_NUMPY_NAMES = {"axis": "dim", "keepdims": "keepdim", "x": "input", "a": "input", "x1": "input", "x2": "other"}


class _NotScalar(TypeError, RuntimeError):
    """PyTorch raises one or the other, depending on the operator."""


class NamedRank(int):
    """The `ndim` of a named tensor, by which `wrap_dim` finds a dim from its name."""

    names: tuple[str | None, ...]

    def __new__(cls, names: tuple[str | None, ...]) -> NamedRank:
        rank = super().__new__(cls, len(names))
        rank.names = names
        return rank


def numpy_names(function: _Function) -> _Function:
    """Accept NumPy's keywords too: `axis` for `dim`, `keepdims` for `keepdim`, and so on."""

    @functools.wraps(function)
    def translate(*args: object, **kwargs: object) -> object:
        if not kwargs:
            return function(*args)
        if _NUMPY_NAMES.keys().isdisjoint(kwargs):
            return function(*args, **kwargs)
        renamed = {_NUMPY_NAMES.get(key, key): value for key, value in kwargs.items()}
        if len(renamed) < len(kwargs):
            raise TypeError(f"{function.__name__}: two of {', '.join(kwargs)} name the same argument; pass one")
        return function(*args, **renamed)

    return cast(_Function, translate)


def require_tensor(name: str, x: object, role: str = "input") -> Tensor:
    if isinstance(x, Tensor):
        return x
    raise TypeError(f"{name}: {role} must be a Tensor, not {type(x).__name__}; wrap it with rushlight.as_tensor")


def as_int(name: str, role: str, value: object) -> int:
    """An int64 argument. NumPy integers and one-element integer tensors count, and bools do not."""
    if type(value) is not int:
        if isinstance(value, (bool, np.bool_)) or not hasattr(value, "__index__"):
            raise TypeError(f"{name}: {role} must be an int, not {type(value).__name__} ({value!r})")
        if isinstance(value, np.ndarray) and (value.ndim or value.dtype.kind not in "iu"):
            raise TypeError(f"{name}: {role} must be an int, not the array {value}; convert it with tolist()")
        if isinstance(value, Tensor) and (value._data.size != 1 or value._data.dtype.kind not in "iu"):
            raise _NotScalar(f"{name}: {role} must be an int, not {value.dtype} of shape {list(value.shape)}")
        value = operator.index(cast(SupportsIndex, value))
    if not -(1 << 63) <= value < 1 << 63:
        raise ValueError(f"{name}: {role} is {value}, which overflows; pass a number that fits in 64 bits")
    return value


def as_ints(name: str, role: str, given: object) -> tuple[int, ...]:
    """An argument that is one int or a sequence of them."""
    if not isinstance(given, (tuple, list, range)):
        return (as_int(name, role, given),)
    for n in given:
        if type(n) is not int or not -(1 << 29) < n < 1 << 29:  # Python compares ints of one digit quickest
            return tuple([as_int(name, role, n) for n in given])
    return given if type(given) is tuple else tuple(given)


def spread(name: str, role: str, starred: tuple[object, ...], keyword: object = None) -> object:
    """An argument that may come as `f(2, 3)`, as `f((2, 3))`, or by keyword."""
    if bool(starred) == (keyword is not None):
        raise TypeError(f"{name}: pass {role} once, as ints or as one sequence of ints")
    return starred[0] if len(starred) == 1 else starred or keyword


def spread_ints(name: str, role: str, starred: tuple[object, ...], keyword: object = None) -> tuple[int, ...]:
    given = starred if keyword is None and len(starred) > 1 else spread(name, role, starred, keyword)
    return as_ints(name, role, given)


def as_number(name: str, role: str, value: object) -> Number:
    """A Python number. NumPy scalars and 0-d tensors count."""
    if type(value) is float or type(value) is int:
        return value
    if isinstance(value, Tensor):
        if value._data.ndim:
            raise _NotScalar(f"{name}: {role} must be a number, but it has the shape {list(value.shape)}; index it")
        if value.requires_grad:
            raise TypeError(f"{name}: {role} is a plain number, so no gradient can reach it; pass {role}.item()")
        return cast(Number, value.item())
    number = value.item() if isinstance(value, np.generic) else value
    if isinstance(number, (int, float, complex)):
        return number
    raise TypeError(f"{name}: {role} must be a number, not {type(value).__name__}")


def wrap_dim(name: str, dim: object, ndim: int) -> int:
    """`dim` counted from the front. A 0-d tensor accepts 0 and -1, as if it had one dim."""
    if type(dim) is int and -ndim <= dim < ndim:
        return dim % ndim
    index = dim if type(dim) is int else _number_of(name, dim, ndim)
    rank = ndim or 1
    if not -rank <= index < rank:
        as_int(name, "dim", index)  # one that is no int64 is another kind of error
        raise IndexError(f"{name}: dim {index} is out of range; use one in the range [{-rank}, {rank - 1}]")
    return index % rank


def _number_of(name: str, dim: object, ndim: int) -> int:
    if not isinstance(dim, str) or not isinstance(ndim, NamedRank):
        return as_int(name, "dim", dim)
    if dim not in ndim.names:
        raise RuntimeError(f"{name}: no dim is named {dim!r}; use one of {ndim.names}")
    return ndim.names.index(dim)


def wrap_dims(name: str, dims: object, ndim: int) -> tuple[int, ...]:
    """One dim or several distinct ones, counted from the front."""
    wrapped: tuple[int, ...] = ()
    for given in dims if isinstance(dims, (tuple, list, range)) else (dims,):
        dim = given % ndim if type(given) is int and -ndim <= given < ndim else wrap_dim(name, given, ndim)
        if dim in wrapped:
            raise RuntimeError(f"{name}: dim {dim} appears multiple times in {dims}; name each dim once")
        wrapped += (dim,)
    return wrapped


def from_end(dims: Iterable[int], ndim: int) -> tuple[int, ...]:
    """Wrapped dims as primitives take them: negative, and in order. A 0-d tensor has none."""
    return tuple(sorted([dim - ndim for dim in dims])) if ndim else ()


def check_shape(name: str, shape: Shape) -> Shape:
    for size in shape:
        if size < 0:
            raise RuntimeError(f"{name}: the shape {list(shape)} has a negative size; use sizes of 0 or more")
    if len(shape) > MAX_DIMS:
        raise RuntimeError(f"{name}: a tensor cannot have {len(shape)} dims; use at most {MAX_DIMS}")
    return shape


@functools.lru_cache(1024)
def broadcast(name: str, *shapes: Shape) -> Shape:
    """The shape that all of `shapes` stretch to."""
    result: Shape = ()
    for shape in shapes:
        if not result or result == shape:
            result = shape
        elif shape:
            a, b = (1,) * (len(shape) - len(result)) + result, (1,) * (len(result) - len(shape)) + shape
            if any(m != n and m != 1 and n != 1 for m, n in zip(a, b)):
                raise RuntimeError(
                    f"{name}: the shapes {list(result)} and {list(shape)} do not broadcast; "
                    "counting from the last dim, sizes must match or be 1"
                )
            result = tuple([n if m == 1 else m for m, n in zip(a, b)])
    return result


def require_broadcasts_to(name: str, shape: Shape, target: Shape) -> None:
    if shape != target and broadcast(name, shape, target) != target:
        raise RuntimeError(f"{name}: the shape {list(shape)} does not fit into {list(target)}; reshape or reduce it")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's line, however deep in the library the cause was found."""
    if is_tracing.get():
        raise Untraceable  # a plan would keep silent
    frame, depth = sys._getframe(), 1
    while frame.f_back is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "rushlight":
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, category, depth)
