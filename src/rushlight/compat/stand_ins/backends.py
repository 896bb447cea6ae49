"""The block in which programs set a backend's flags."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def _flags(*args: object, **flags: object) -> Iterator[None]:
    """A block that computes as any other does."""
    yield
