"""Loading data, and trading time for memory."""

from typing import TYPE_CHECKING

from ..core.lazy import lazy_namespace

if TYPE_CHECKING:
    from . import checkpoint as checkpoint
    from . import data as data
else:
    __getattr__, __dir__ = lazy_namespace(__name__, ["checkpoint", "data"])
