"""What rushlight cannot do. Such a name imports, so that a program gets as far as the line that needs it."""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn

from ..core.forms import named

ADVICE = "_advice"  # the attribute by which `rushlight check` knows a refusal


def refusal(name: str, advice: str, error: type[Exception] = NotImplementedError) -> Callable[..., NoReturn]:
    """A function that raises `error`, with advice on what to do instead."""

    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise error(f"{name}: {advice}")

    setattr(refuse, ADVICE, advice)
    return named(refuse, name.rpartition(".")[2], f"Raises: {advice}.")


def refused_class(name: str, advice: str, error: type[Exception] = NotImplementedError) -> type:
    """A `refusal` that programs can name in annotations and in `isinstance`, and inherit from."""
    module, _, own_name = f"rushlight.{name}".rpartition(".")
    members = {"__init__": refusal(name, advice, error), "__doc__": f"Raises when it is made: {advice}."}
    return type(own_name, (), {**members, "__module__": module, ADVICE: advice})
