"""Caches that share one budget of bytes. It needs no numba, so the rest of the library uses it too."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from typing import TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., object])

BUDGET = 64 << 20
_OVERHEAD = 1 << 10  # of an entry, besides its arrays

_tables: list[_Table] = []
_spent = 0


def memoized(function: _Function) -> _Function:
    """Remember the results for hashable, positional arguments. When the budget is spent, all caches start again."""
    _tables.append(table := _Table(function))
    return cast(_Function, functools.wraps(function)(lambda *key: table[key]))


class _Table(dict[tuple[Hashable, ...], object]):
    def __init__(self, function: Callable[..., object]) -> None:
        self.function = function

    def __missing__(self, key: tuple[Hashable, ...]) -> object:
        global _spent
        value = self.function(*key)
        if (size := _OVERHEAD + weight((key, value))) > BUDGET // 2:
            return value
        if (_spent := _spent + size) > BUDGET:
            forget()
            _spent = size
        return self.setdefault(key, value)


def forget() -> None:
    global _spent
    _spent = 0
    for table in _tables:
        table.clear()


def weight(value: object) -> int:
    """The bytes of the arrays in nested tuples and lists. An object that holds arrays says so by `nbytes`."""
    return sum(map(weight, value)) if isinstance(value, (tuple, list)) else getattr(value, "nbytes", 0)
