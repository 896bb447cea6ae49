"""A tensor as text, character for character as PyTorch prints it.

Three steps: pick the elements that will be seen, choose one format that suits them all, and lay them out in brackets.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from types import EllipsisType
from typing import NamedTuple, TypeAlias

import numpy as np

from . import dispatch, dtypes
from .arguments import as_int
from .meta import NoValues
from .tensor import Array, Number, Tensor
from .variant import variant_of

__all__ = ["set_printoptions"]

_Tree: TypeAlias = "Number | EllipsisType | list[_Tree]"  # as from `tolist`, with `...` where items are left out
_OPENING = "tensor("


class _Options(NamedTuple):
    precision: int = 4
    threshold: float = 1000
    edgeitems: int = 3
    linewidth: float = 80
    sci_mode: bool | None = None


class _Column(NamedTuple):
    """How to write a number, and the room that line breaking allows for it."""

    write: Callable[[Number], str]
    width: int


_PROFILES = {"default": _Options(), "short": _Options(precision=2, edgeitems=2), "full": _Options(threshold=math.inf)}
_options = _Options()


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: float | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Choose how tensors print.

    Floats get `precision` decimals, and lines break near `linewidth` characters. A tensor with more than `threshold`
    elements shows only `edgeitems` at each end of each dim. A `profile` ("default", "short" or "full") sets all four
    first; otherwise those that are not passed stay. Every call sets `sci_mode`: True or False forces or forbids
    exponents, and None lets the values decide.

    >>> torch.set_printoptions(precision=1, threshold=4, edgeitems=2)
    >>> torch.arange(9) / 2
    tensor([0.0, 0.5,  ..., 3.5, 4.0])
    >>> torch.set_printoptions(profile="default")
    """
    global _options
    if profile is not None and profile not in _PROFILES:
        raise ValueError(f"set_printoptions: there is no profile {profile!r}; pass one of {', '.join(_PROFILES)}")
    base = _options if profile is None else _PROFILES[profile]
    _options = _Options(
        base.precision if precision is None else _count("precision", precision),
        base.threshold if threshold is None else _limit("threshold", threshold),
        base.edgeitems if edgeitems is None else _count("edgeitems", edgeitems),
        base.linewidth if linewidth is None else _limit("linewidth", linewidth),
        None if sci_mode is None else bool(sci_mode),
    )


def _count(option: str, value: int) -> int:
    if (count := as_int("set_printoptions", option, value)) < 0:
        raise ValueError(f"set_printoptions: {option} is {count}; pass 0 or more")
    return count


@contextlib.contextmanager
def printoptions(**options: object) -> Iterator[None]:
    """A block with other options."""
    global _options
    before = _options
    try:
        set_printoptions(**options)  # type: ignore[arg-type]
        yield
    finally:
        _options = before


def _limit(option: str, value: float) -> float:
    """Floats are welcome: programs pass infinity, or NaN, to mean no limit."""
    if isinstance(value, (float, np.floating)):
        return float(value) if value < math.inf else math.inf
    return as_int("set_printoptions", option, value)


def tensor_repr(x: Tensor) -> str:
    """The tensor's values, followed by whatever they do not reveal: size, dtype and gradient."""
    if (variant := variant_of(x)) is not None:
        return variant.describe(x)
    options, default = _options, dtypes.get_default_dtype()
    notes = ["device='meta'"] * x.is_meta
    try:
        data = dispatch.values(x, "repr")
    except NoValues:
        body, show_size, show_dtype = "...", True, x.dtype is not default
    except RuntimeError:  # under vmap, a tensor stands for many examples at once
        body, show_size, show_dtype = "<batched>", True, True
    else:
        if data.size:
            body, show_size = _values_text(data, options), options.edgeitems == 0
            show_dtype = x.dtype not in (default, default.to_complex(), dtypes.int64, dtypes.bool_)
        else:
            body, show_size, show_dtype = "[]", x.ndim != 1, x.dtype is not default
    notes += [f"size={tuple(x.shape)}"] * show_size + [f"dtype={x.dtype}"] * show_dtype
    if x.grad_fn is not None:
        notes.append(f"grad_fn=<{x.grad_fn.name()}>")
    elif x.requires_grad:
        notes.append("requires_grad=True")
    name = "tensor" if type(x) is Tensor else type(x).__name__
    text = _annotate(_OPENING + body, notes, options.linewidth).removeprefix("tensor")
    return name + text.replace("\n" + " " * len("tensor"), "\n" + " " * len(name)) + ")"


def annotated(x: Tensor, notes: list[str]) -> str:
    """The values of a plain tensor, with other notes than its own."""
    return (
        _annotate(_OPENING + (_values_text(x._data, _options) if x.numel() else "[]"), notes, _options.linewidth) + ")"
    )


def with_note(text: str, note: str) -> str:
    """A `repr` with one more note."""
    return _annotate(text[:-1], [note], _options.linewidth) + ")"


def _annotate(text: str, notes: list[str], linewidth: float) -> str:
    used = len(text.rpartition("\n")[2]) + 2  # PyTorch counts two more than there are, until a note starts a line
    for note in notes:
        used += len(", ") + len(note)
        if used <= linewidth:
            text += f", {note}"
        else:
            text += f",\n{' ' * len(_OPENING)}{note}"
            used = len(_OPENING) + len(note)
    return text


def _values_text(data: Array, options: _Options) -> str:
    tree = _edges(data, options.edgeitems) if data.size > options.threshold else data.tolist()
    column = _column(list(_numbers(tree)), options)

    def lay_out(node: _Tree, ndim: int, indent: int) -> str:
        if node is ...:
            return " ..." if ndim == 0 and options.edgeitems else "..."
        if not isinstance(node, list):
            return column.write(node)
        items = [lay_out(child, ndim - 1, indent + 1) for child in node]
        if ndim == 1:
            per_line = int(max(1, min(len(items), (options.linewidth - indent) / (column.width + len(", ")))))
            items = [", ".join(items[start : start + per_line]) for start in range(0, len(items), per_line)]
        separator = "," + "\n" * max(1, ndim - 1) + " " * (indent + 1)
        return f"[{separator.join(items)}]"

    return lay_out(tree, data.ndim, len(_OPENING))


def _edges(data: Array, count: int) -> _Tree:
    """`count` items from each end of each dim. Nothing else is read, however large `data` is."""
    if data.ndim == 0:
        return data.item()
    size = len(data)
    shown: Sequence[int | None] = range(size) if size <= 2 * count else [*range(count), None, *range(-count, 0)]
    return [... if index is None else _edges(data[index, ...], count) for index in shown]


def _numbers(tree: _Tree) -> Iterator[Number]:
    if isinstance(tree, list):
        for child in tree:
            yield from _numbers(child)
    elif tree is not ...:
        yield tree


def _column(numbers: list[Number], options: _Options) -> _Column:
    if all(isinstance(number, int) for number in numbers):
        width = max((len(str(number)) for number in numbers), default=1)
        return _Column(lambda number: str(number).rjust(width), width)
    real = _float_column([number.real for number in numbers], options)
    if isinstance(numbers[0], float):
        return real
    imag = _float_column([number.imag for number in numbers], options)

    def write(number: Number) -> str:
        tail = imag.write(number.imag).lstrip()
        return f"{real.write(number.real)}{'' if tail.startswith('-') else '+'}{tail}j"

    return _Column(write, real.width + imag.width + 1)


def _float_column(numbers: list[float], options: _Options) -> _Column:
    """Zeros, infinities and NaN have no say in the format or the width."""
    telling = [number for number in numbers if number and math.isfinite(number)]
    if telling and (_needs_exponents(telling) if options.sci_mode is None else options.sci_mode):
        spec = f".{options.precision}e"
    elif all(number.is_integer() for number in telling):
        spec = "#.0f"  # "#" keeps the point
    else:
        spec = f".{options.precision}f"
    width = max((len(format(number, spec)) for number in telling), default=1)
    return _Column(lambda number: format(number, spec).rjust(width), width)


def _needs_exponents(numbers: list[float]) -> bool:
    smallest, largest = min(map(abs, numbers)), max(map(abs, numbers))
    return smallest < 1e-4 or largest > 1e8 or largest / smallest > 1000
