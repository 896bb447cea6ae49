"""Other ways in which programs spell the arguments of an operator."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TypeVar, cast

from ..core.tensor import Tensor

_Function = TypeVar("_Function", bound=Callable[..., object])


def also_named(**parameters: str) -> Callable[[_Function], _Function]:
    """Accept more keywords, each of which stands for a parameter: `also_named(axis="dim")`."""

    def decorate(function: _Function) -> _Function:
        @functools.wraps(function)
        def translate(*args: object, **kwargs: object) -> object:
            renamed = {parameters.get(key, key): value for key, value in kwargs.items()}
            if len(renamed) < len(kwargs):
                raise TypeError(f"{function.__name__}: two of {', '.join(kwargs)} name the same argument; pass one")
            return function(*args, **renamed)

        return cast(_Function, translate)

    return decorate


def factors_in_line(function: _Function) -> _Function:
    """Accept the deprecated `addmm(beta, x, alpha, a, b)` and `x.addmm(beta, alpha, a, b)`, with or without `alpha`."""

    @functools.wraps(function)
    def translate(*args: object, **kwargs: object) -> object:
        if len(args) not in (4, 5):
            return function(*args, **kwargs)
        x, *factors = args[:-2] if isinstance(args[0], Tensor) else (args[1], args[0], *args[2:-2])
        return function(x, *args[-2:], **dict(zip(("beta", "alpha"), factors)), **kwargs)

    return cast(_Function, translate)
