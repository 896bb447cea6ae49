"""`__torch_function__` for functions that ask for it themselves. rushlight's own operators never do."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from .compat.subclasses import overrides_functions
from .core.tensor import Tensor


def has_torch_function(args: Iterable[object]) -> bool:
    """Whether any of the arguments has a `__torch_function__`."""
    return any(overrides_functions(type(arg)) for arg in args)


def has_torch_function_variadic(*args: object) -> bool:
    """`has_torch_function`, with the arguments spread out."""
    return has_torch_function(args)


has_torch_function_unary = has_torch_function_variadic


def is_tensor_like(inp: object) -> bool:
    """Whether it is a tensor, or has a `__torch_function__`."""
    return isinstance(inp, Tensor) or overrides_functions(type(inp))


def handle_torch_function(
    public_api: Callable[..., object], relevant_args: Iterable[object], *args: object, **kwargs: object
) -> object:
    """Offer a call to the `__torch_function__` of each argument's class, and return the first answer."""
    takers = {type(arg): arg for arg in relevant_args if overrides_functions(type(arg))}
    for taker in takers.values():
        answer = taker.__torch_function__(public_api, tuple(takers), args, kwargs)  # type: ignore[attr-defined]
        if answer is not NotImplemented:
            return answer
    raise TypeError(f"{public_api.__name__}: none of {list(takers)} implements it; pass tensors")
