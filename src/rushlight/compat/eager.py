"""Code that is marked for TorchScript, or for another of PyTorch's tools, runs as it is written."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar, overload

from ..core.dispatch import deferring

Code = TypeVar("Code")


@overload
def as_written(code: None = None, /, *args: object, **options: object) -> Callable[[Code], Code]: ...
@overload
def as_written(code: Code, /, *args: object, **options: object) -> Code: ...
def as_written(code: object = None, /, *args: object, **options: object) -> object:
    """Return the function, class or module itself, to run eagerly. As a decorator it may be given options."""
    if code is None:  # it may have come by one of PyTorch's keywords
        code = next((options[key] for key in ("model", "fn", "func", "obj", "mod") if key in options), None)
    return as_written if code is None or isinstance(code, bool) else code


def never() -> bool:
    """False."""
    return False


def is_exporting() -> bool:
    """Whether `export` is tracing, so that tensors have no values. In `compile` they do."""
    return (level := deferring()) is not None and not level.has_values


def nothing(*args: object, **kwargs: object) -> None:
    """Has no effect on a CPU that runs code eagerly."""
