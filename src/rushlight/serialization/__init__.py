"""Checkpoints in PyTorch's own format, and in safetensors."""

from .reading import load
from .unpickling import add_safe_globals, clear_safe_globals, get_safe_globals, safe_globals
from .writing import save

__all__ = ["add_safe_globals", "clear_safe_globals", "get_safe_globals", "load", "safe_globals", "save"]
