"""A version that compares as programs expect `torch.__version__` to."""

from __future__ import annotations

import re


def _release(version: object) -> tuple[int, ...]:
    text = ".".join(map(str, version)) if isinstance(version, tuple) else str(version)
    numbers = re.match(r"\d+(\.\d+)*", text)
    return (*map(int, numbers[0].split(".")), 0, 0)[:3] if numbers else ()


class TorchVersion(str):
    """A string that compares by its numbers, also with tuples: "2.13.0" is above both "2.9" and (2, 9)."""

    __module__ = "rushlight.torch_version"  # where pickles look for it
    __slots__ = ()
    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return _release(self) == _release(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __lt__(self, other: object) -> bool:
        return _release(self) < _release(other)

    def __le__(self, other: object) -> bool:
        return _release(self) <= _release(other)

    def __gt__(self, other: object) -> bool:
        return _release(self) > _release(other)

    def __ge__(self, other: object) -> bool:
        return _release(self) >= _release(other)
