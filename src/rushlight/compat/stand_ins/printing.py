"""The parts of printing that packages borrow."""

from __future__ import annotations

from collections.abc import Sequence

from ...core import dtypes, printing
from ...core.dispatch import values
from ...core.tensor import Tensor


class _CurrentOptions:
    def __getattr__(self, name: str) -> object:
        return getattr(printing._options, name)


PRINT_OPTS = _CurrentOptions()


def _tensor_str(self: Tensor, indent: int) -> str:
    """The values, as `repr` would show them after an opening of so many characters."""
    opening = len(printing._OPENING)
    options = printing._options._replace(linewidth=printing._options.linewidth + opening - indent)
    text = printing._values_text(values(self, "repr"), options) if self.numel() else "[]"
    return text.replace("\n" + " " * opening, "\n" + " " * indent)


def _add_suffixes(tensor_str: str, suffixes: Sequence[str], indent: int, force_newline: bool) -> str:
    """Close the text of a tensor, with notes such as "dtype=torch.int32"."""
    for number, note in enumerate(suffixes):
        room = printing._options.linewidth - len(tensor_str.rpartition("\n")[2])
        breaks = (force_newline and not number) or len(note) + 3 > room
        tensor_str += f",\n{' ' * indent}{note}" if breaks else f", {note}"
    return tensor_str + ")"


def _str_intern(inp: Tensor, *, tensor_contents: str) -> str:
    """The `repr` of a subclass that has written its values itself."""
    name, usual = type(inp).__name__, (dtypes.get_default_dtype(), dtypes.int64, dtypes.bool_)
    notes = [f"dtype={inp.dtype}"] * (inp.dtype not in usual) + ["requires_grad=True"] * inp.requires_grad
    return _add_suffixes(f"{name}({tensor_contents}", notes, len(name) + 1, False)
