"""Caches that share one budget of bytes. It needs no numba, so the rest of the library uses it too."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., object])
_Value = TypeVar("_Value")

BUDGET = 64 << 20
_OVERHEAD = 1 << 10  # of an entry, besides its arrays

_tables: list[Table[Any]] = []
_spent = 0


class Table(dict[tuple[object, ...], _Value]):
    """When the budget is spent, all tables start again."""

    def __init__(self) -> None:
        _tables.append(self)

    def keep(self, key: tuple[object, ...], value: _Value, nbytes: int) -> _Value:
        global _spent
        if (size := _OVERHEAD + nbytes) <= BUDGET // 2:
            if (_spent := _spent + size) > BUDGET:
                forget()
                _spent = size
            self[key] = value
        return value


def memoized(function: _Function) -> _Function:
    """Remember the results for hashable, positional arguments."""
    table: Table[object] = Table()

    @functools.wraps(function)
    def remembering(*key: Hashable) -> object:
        try:
            return table[key]
        except KeyError:
            pass
        return table.keep(key, value := function(*key), weight((key, value)))

    return cast(_Function, remembering)


def forget() -> None:
    global _spent
    _spent = 0
    for table in _tables:
        table.clear()


def weight(value: object) -> int:
    """The bytes of the arrays in nested tuples and lists. An object that holds arrays says so by `nbytes`."""
    return sum(map(weight, value)) if isinstance(value, (tuple, list)) else getattr(value, "nbytes", 0)
