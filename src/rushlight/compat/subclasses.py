"""Subclasses of Tensor. They may add methods and attributes, but operators on them give plain tensors."""

from __future__ import annotations

from typing import NoReturn, TypeVar

from ..core.arguments import require_tensor
from ..core.dispatch import detach
from ..core.tensor import Tensor, repoint

_Subclass = TypeVar("_Subclass", bound=Tensor)


def disabled_torch_function(*args: object, **kwargs: object) -> object:
    """The `__torch_function__` by which a subclass asks for plain results."""
    return NotImplemented


def overrides_functions(cls: type) -> bool:
    return getattr(cls, "__torch_function__", disabled_torch_function) is not disabled_torch_function


def _intercepts(cls: type) -> bool:
    return overrides_functions(cls) or hasattr(cls, "__torch_dispatch__")


def _refuse(cls: type, *args: object, **kwargs: object) -> NoReturn:
    raise NotImplementedError(
        f"{cls.__name__} defines __torch_function__ or __torch_dispatch__, which rushlight's operators never call; "
        "override the methods themselves, or keep the tensor in an attribute of a class of your own"
    )


def note_subclass(cls: type[Tensor]) -> None:
    """Refuse the instances and not the class, which a package may define and never use."""
    if _intercepts(cls):
        cls.__new__ = staticmethod(_refuse)  # type: ignore[method-assign]


def as_subclass(input: Tensor, cls: type[_Subclass]) -> _Subclass:
    """A view of the whole tensor as an instance of `cls`. Gradients flow through it."""
    if not isinstance(cls, type) or not issubclass(cls, Tensor):
        raise TypeError(f"as_subclass: got {cls!r}; pass a subclass of Tensor")
    if _intercepts(cls):
        _refuse(cls)
    repoint(made := object.__new__(cls), input[...])
    return made


def make_subclass(cls: type[_Subclass], data: Tensor, require_grad: bool = False) -> _Subclass:
    """A leaf of class `cls` over the memory of `data`."""
    made = as_subclass(require_tensor("_make_subclass", data, "data"), cls)
    repoint(made, detach(data)).requires_grad_(require_grad)
    return made
