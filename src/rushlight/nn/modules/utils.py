"""Helpers that libraries import from here, under PyTorch's private names."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

from ...core.forms import named
from ._state import StateDict

__all__ = ["consume_prefix_in_state_dict_if_present"]

_Item = TypeVar("_Item", int, float)


def repeated(x: _Item | Iterable[_Item], n: int) -> tuple[_Item, ...]:
    """A lone value `n` times, or several as they are."""
    return tuple(x) if isinstance(x, Iterable) else (x,) * n


def _ntuple(n: int, name: str = "parse") -> Callable[[float | Iterable[float]], tuple[float, ...]]:
    return named(lambda x: repeated(x, n), name, f"A lone value {n} times, or several as they are.")


_single, _pair = _ntuple(1, "_single"), _ntuple(2, "_pair")
_triple, _quadruple = _ntuple(3, "_triple"), _ntuple(4, "_quadruple")


def _reverse_repeat_tuple(t: Iterable[int], n: int) -> tuple[int, ...]:
    return tuple([x for x in reversed(list(t)) for _ in range(n)])


def consume_prefix_in_state_dict_if_present(state_dict: StateDict, prefix: str) -> None:
    """Strip a prefix, such as the "module." that a wrapper adds, from the keys of a state dict, in place."""
    for key in [key for key in state_dict if key.startswith(prefix)]:
        state_dict[key.removeprefix(prefix)] = state_dict.pop(key)
    metadata = getattr(state_dict, "_metadata", {})
    for path in [path for path in metadata if path and f"{path}.".startswith(prefix)]:
        metadata[path[len(prefix) :]] = metadata.pop(path)
