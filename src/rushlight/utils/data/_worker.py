"""The life of a worker process. It answers each task, in order, with a batch or an exception.

Two threads tend its pipe, so that neither the loader nor the work ever waits for the other to read.
"""

from __future__ import annotations

import contextlib
import io
import os
import pickle
import queue
import random
import signal
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numpy as np

from ...core.tensor import Tensor, wrap
from ...kernels.cores import set_num_threads
from ...ops.generator import manual_seed
from ._fetch import Recipe, WorkerInfo
from ._utils.collate import Sample
from .dataset import Key

_PATIENCE = 0.5  # seconds between looks at whether the parent is still there


class Task(NamedTuple):
    epoch: int
    key: Key


class Answer(NamedTuple):
    epoch: int
    batch: Sample = None
    error: Exception | None = None


class _Packer(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        # A row of a big tensor is to travel alone, without the storage that it lies in.
        if type(value) is Tensor and value._family.trace is None and not vars(value):
            return wrap, (np.require(value._data, requirements="W"),)
        return NotImplemented


def pack(message: Task | Answer) -> bytes:
    _Packer(packed := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(message)
    return packed.getvalue()


def _pack_failure(epoch: int, error: Exception, worker: int) -> bytes:
    story = f"It was raised in DataLoader worker {worker}:\n{''.join(traceback.format_exception(error))}"
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(story)
    return pack(Answer(epoch, error=error))


def _listen(pipe: Connection, inbox: queue.SimpleQueue[bytes], stop: threading.Event, parent: int | None) -> None:
    """Take in tasks, and end the process if the loader's is gone, even in the middle of a sample."""
    with contextlib.suppress(EOFError, OSError):
        # A forked worker holds the loader's end of the pipe too, so it never sees that close.
        while parent in (None, os.getppid()):
            if pipe.poll(_PATIENCE):
                if not (message := pipe.recv_bytes()):
                    stop.set()
                inbox.put(message)
    os._exit(1)


def _speak(pipe: Connection, outbox: queue.SimpleQueue[bytes]) -> None:
    with contextlib.suppress(OSError):
        while True:
            pipe.send_bytes(outbox.get())


def _settle_in(info: WorkerInfo) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the main process to act on
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    WorkerInfo.current = info
    set_num_threads(1)
    manual_seed(info.seed)
    random.seed(info.seed)
    high, low = divmod(info.seed - info.id, 1 << 32)
    np.random.seed(np.random.SeedSequence([info.id, low, high, 0]).generate_state(4))


def work(
    pipe: Connection, recipe: Recipe, info: WorkerInfo, init: Callable[[int], object] | None, parent: int | None
) -> None:
    """Answer tasks until an empty message comes."""
    inbox, outbox, stop = queue.SimpleQueue[bytes](), queue.SimpleQueue[bytes](), threading.Event()
    threading.Thread(target=_listen, args=(pipe, inbox, stop, parent), daemon=True).start()
    threading.Thread(target=_speak, args=(pipe, outbox), daemon=True).start()
    _settle_in(info)
    started = None
    while (message := inbox.get()) and not stop.is_set():
        epoch, key = pickle.loads(message)
        try:
            if init is not None:
                init(info.id)
                init = None
            if epoch != started:
                fetch, started = recipe.start(), epoch
            outbox.put(pack(Answer(epoch, fetch(key))))
        except Exception as error:
            outbox.put(_pack_failure(epoch, error, info.id))
