"""Subclasses of Tensor. The first instance of one that overrides operators starts their interception."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import TypeVar

from ..core.arguments import require_tensor
from ..core.dispatch import detach
from ..core.instances import instance_of
from ..core.overriding import Arguments, DisableTorchFunctionSubclass, Keywords
from ..core.tensor import Tensor, repoint
from ..core.variant import variant_of

_Subclass = TypeVar("_Subclass", bound=Tensor)


def as_subclass(input: Tensor, cls: type[_Subclass]) -> _Subclass:
    """A view of the whole tensor as an instance of `cls`. Gradients flow through it."""
    if not isinstance(cls, type) or not issubclass(cls, Tensor):
        raise TypeError(f"as_subclass: got {cls!r}; pass a subclass of Tensor")
    return instance_of(cls, input if variant_of(input) else input[...])


def make_subclass(cls: type[_Subclass], data: Tensor, require_grad: bool = False) -> _Subclass:
    """A leaf of class `cls` over the memory of `data`."""
    made = as_subclass(require_tensor("_make_subclass", data, "data"), cls)
    with DisableTorchFunctionSubclass():
        repoint(made, detach(data)).requires_grad_(require_grad)
    return made


def make_wrapper_subclass(cls: type[_Subclass], *args: object, **kwargs: object) -> _Subclass:
    """See `wrappers.py`, which needs much that few programs load."""
    made: _Subclass = importlib.import_module("rushlight.compat.wrappers").make_wrapper_subclass(cls, *args, **kwargs)
    return made


def torch_function(
    cls: type[Tensor], func: Callable[..., object], types: tuple[type, ...], args: Arguments = (),
    kwargs: Keywords | None = None,
) -> object:  # fmt: skip
    """What a subclass does unless it says otherwise: compute as for plain tensors, and give the results its class."""
    if not all(issubclass(cls, kind) for kind in types):
        return NotImplemented
    with DisableTorchFunctionSubclass():
        result = func(*args, **kwargs or {})
        return result if func == vars(Tensor)["grad"].__get__ else _converted(result, cls)


def _converted(result: object, cls: type[Tensor]) -> object:
    if isinstance(result, Tensor):
        return result if isinstance(result, cls) else as_subclass(result, cls)
    if isinstance(result, (tuple, list)) and result and isinstance(result[0], Tensor):
        converted = [_converted(each, cls) for each in result]
        return getattr(result, "_make", type(result))(converted)
    return result
