"""Checkpoints in PyTorch's own format, and in safetensors."""

from collections.abc import Callable as _Callable

from ..core.attributes import device as _device
from ..types import FileLike as _FileLike
from .reading import load
from .unpickling import add_safe_globals, clear_safe_globals, get_safe_globals, safe_globals
from .writing import save

__all__ = ["add_safe_globals", "clear_safe_globals", "get_safe_globals", "load", "safe_globals", "save"]

FILE_LIKE, MAP_LOCATION = _FileLike, _Callable[..., object] | _device | str | dict[str, str] | None  # for annotations
