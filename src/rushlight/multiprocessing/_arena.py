"""A block of shared memory that pickles as a handle, at any time."""

from __future__ import annotations

import sys
from multiprocessing import heap

if sys.platform == "win32":
    import _winapi
    from multiprocessing.reduction import DupHandle

    class Arena(heap.Arena):
        """Python's own goes only to a process that is starting, since its name lasts only while someone has it open.

        Here an open handle travels with the name, so the sender may drop the memory before it has arrived.
        """

        def __getstate__(self) -> tuple[int, str, DupHandle]:
            handle = _winapi.OpenFileMapping(_winapi.FILE_MAP_READ, False, self.name)
            try:
                return self.size, self.name, DupHandle(handle, _winapi.FILE_MAP_READ)
            finally:
                _winapi.CloseHandle(handle)

        def __setstate__(self, state: tuple[int, str, DupHandle]) -> None:
            size, name, sent = state
            handle = sent.detach()
            try:
                super().__setstate__((size, name))  # type: ignore[misc]  # the stubs leave it out
            finally:
                _winapi.CloseHandle(handle)

else:
    Arena = heap.Arena
