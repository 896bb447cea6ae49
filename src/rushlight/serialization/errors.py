"""Why a load fails. Only a file that is at fault is called damaged."""

from __future__ import annotations

import contextlib
import pickle
from collections.abc import Iterator


class CheckpointError(RuntimeError, pickle.UnpicklingError, EOFError):
    """A file is no whole checkpoint. PyTorch raises one of these three, depending on where it notices."""


class Damaged(ValueError):
    """Says what is wrong with a file, for `load` to report."""


class Refused(pickle.UnpicklingError):
    """The file may be whole, but it asks for something that `weights_only` does not allow."""


class Unsupported(NotImplementedError, CheckpointError):
    """The file may be whole, but it needs something that rushlight lacks."""


class NotTheFile(Exception):
    """Carries an error out of `load`, which would otherwise blame the file's contents for it."""

    def __init__(self, error: Exception) -> None:
        self.error = error


@contextlib.contextmanager
def not_the_file() -> Iterator[None]:
    """For a block that runs the caller's code, or asks the system for something."""
    try:
        yield
    except NotTheFile:
        raise
    except Exception as error:
        raise NotTheFile(error) from None
