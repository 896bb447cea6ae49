"""The handle that registering a hook returns."""

from ..core.hooks import RemovableHandle

__all__ = ["RemovableHandle"]
