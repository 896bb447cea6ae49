"""The parts of printing that packages borrow."""

from __future__ import annotations

from ...core import printing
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
