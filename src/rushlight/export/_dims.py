"""Sizes that may change from call to call."""

from __future__ import annotations

import copy
import math
from typing import ClassVar


class Dim:
    """A size that may vary, from `min` to `max`. All the dims that are marked with one name must agree.

    `2 * dim + 1` is a size that follows from another. `Dim.AUTO` and `Dim.DYNAMIC` vary on their own.
    """

    AUTO: ClassVar[Dim]
    DYNAMIC: ClassVar[Dim]
    STATIC: ClassVar[None] = None

    def __init__(self, name: str, *, min: int | None = None, max: int | None = None) -> None:
        if not (isinstance(name, str) and name.isidentifier()):
            raise AssertionError(f"Dim: the name is {name!r}; pass an identifier, such as 'batch'")
        self.__name__, self.min, self.max = name, min or 0, math.inf if max is None else max
        if self.min >= self.max:
            raise AssertionError(f"Dim: min is {min} and max is {max}; leave room for more than one size")
        self._root: str | None = name
        self._factor, self._shift = 1, 0

    def _derived(self, factor: int, shift: int) -> Dim:
        if type(factor) is not int or type(shift) is not int or factor < 1 or self._root is None:
            raise NotImplementedError(f"Dim: {self!r} can only be named, times a positive int, plus an int")
        new = copy.copy(self)
        new.min, new.max = self.min * factor + shift, self.max * factor + shift
        new._factor, new._shift = self._factor * factor, self._shift * factor + shift
        new.__name__ = f"{f'{new._factor}*' * (new._factor > 1)}{self._root}{f' {new._shift:+}' * bool(new._shift)}"
        return new

    def __add__(self, other: int) -> Dim:
        return self._derived(1, other)

    def __sub__(self, other: int) -> Dim:
        return self._derived(1, -other)

    def __mul__(self, other: int) -> Dim:
        return self._derived(other, 0)

    __radd__, __rmul__ = __add__, __mul__

    def __call__(self, min: int | None = None, max: int | None = None) -> Dim:
        """The same, within limits, as in `Dim.AUTO(max=512)`."""
        new = copy.copy(self)
        new.min, new.max = min or 0, math.inf if max is None else max
        return new

    def __repr__(self) -> str:
        return f"Dim({self.__name__!r})"

    def _objection(self, size: int, seen: dict[str, int]) -> str | None:
        """Why this size will not do, beside those that the names have had so far."""
        if not self.min <= size <= self.max:
            return f"{self!r} goes from {self.min} to {self.max}"
        if self._root is None:
            return None
        root, rest = divmod(size - self._shift, self._factor)
        if rest:
            return f"{self!r} cannot be that"
        return None if seen.setdefault(self._root, root) == root else f"{self._root} is {seen[self._root]} elsewhere"


Dim.AUTO, Dim.DYNAMIC = Dim("AUTO"), Dim("DYNAMIC")
Dim.AUTO._root = Dim.DYNAMIC._root = None


def dims(*names: str, min: int | None = None, max: int | None = None) -> tuple[Dim, ...]:
    """A `Dim` for each name."""
    return tuple([Dim(name, min=min, max=max) for name in names])
