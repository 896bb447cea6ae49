"""Checks that the layers share. Each takes the layer's name, for its message."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from ...core.arguments import Dims, as_ints, require_tensor
from ...core.tensor import Shape, Tensor

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def remembered(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Cache a function of sizes, which a layer calls with the same ones again and again. Lists bypass the cache."""
    cached: Callable[..., _Result] = functools.lru_cache(256, typed=True)(function)

    def call(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        try:
            return cached(*args, **kwargs)
        except TypeError:
            return function(*args, **kwargs)

    return call


def per_dim(name: str, role: str, given: Dims, dims: int, least: int) -> Shape:
    """An argument that is one int for all spatial dims, or one for each."""
    values = (given,) if type(given) is int else as_ints(name, role, given)
    if len(values) not in (1, dims) or min(values) < least:
        raise RuntimeError(f"{name}: {role} is {given}; pass an int of at least {least}, or {dims} of them")
    return values * (dims // len(values))


def require_spatial(name: str, x: Tensor, dims: int) -> bool:
    """Check for channels and spatial dims, and tell whether a batch dim comes before them."""
    if require_tensor(name, x)._data.ndim not in (dims + 1, dims + 2):
        sizes = ", ".join(["L"] if dims == 1 else "DHW"[-dims:])
        raise RuntimeError(
            f"{name}: expected an input of shape (N, C, {sizes}) or (C, {sizes}), but got {list(x.shape)}"
        )
    return x._data.ndim == dims + 2


def is_channels_last(x: Tensor) -> bool:
    """Whether images or volumes have the one layout, besides row-major, that layers keep."""
    return x.ndim in (4, 5) and x.movedim(1, -1).is_contiguous()


def require_floating(name: str, x: Tensor) -> Tensor:
    if not require_tensor(name, x).dtype.is_floating_point:
        raise NotImplementedError(f"{name}: expected a floating input, but got {x.dtype}; convert it with .float()")
    return x


def require_same_dtype(name: str, x: Tensor, **others: Tensor | None) -> None:
    for role, other in others.items():
        if other is not None and require_tensor(name, other, role)._data.dtype != x._data.dtype:
            raise RuntimeError(
                f"{name}: expected an input of {other.dtype}, the dtype of its {role}, but got {x.dtype}; "
                "convert one of them with .to(dtype)"
            )


def require_shape(name: str, shape: Shape, **tensors: Tensor | None) -> None:
    for role, x in tensors.items():
        if x is not None and require_tensor(name, x, role)._data.shape != shape:
            raise RuntimeError(
                f"{name}: for this input, expected {role} of shape {list(shape)}, but it is {list(x.shape)}"
            )
