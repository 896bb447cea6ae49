"""Shared tensors on Windows: Python's code for it and ours, on a model of its named mappings and their handles."""

import gc
import importlib.util
import itertools
import mmap
import multiprocessing
import pickle
import sys
import weakref
from multiprocessing.reduction import ForkingPickler
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

import rushlight as torch
from rushlight.multiprocessing import reductions


@pytest.fixture
def mappings(monkeypatch):
    """The mappings by name. One lasts while a view or a handle refers to it, and an unknown name makes a new one."""
    named, handles, numbers = weakref.WeakValueDictionary(), {}, itertools.count()

    def opened(mapping):
        handles[handle := next(numbers)] = mapping
        return handle

    winapi = Mock(
        FILE_MAP_READ=4,
        GetLastError=lambda: 0,
        OpenProcess=lambda *_: opened(None),
        OpenFileMapping=lambda access, inherit, name: opened(named[name]),
        DuplicateHandle=lambda source, handle, *_: opened(handles[handle]),
        CloseHandle=handles.pop,
    )
    maps = SimpleNamespace(PAGESIZE=4096, mmap=lambda _, size, tagname: named.setdefault(tagname, mmap.mmap(-1, size)))

    def load_anew(name):
        spec = importlib.util.find_spec(name)
        module = importlib.util.module_from_spec(spec)
        with monkeypatch.context() as windows:
            windows.setattr(sys, "platform", "win32")
            windows.setitem(sys.modules, "_winapi", winapi)
            windows.setitem(sys.modules, "mmap", maps)
            spec.loader.exec_module(module)
        monkeypatch.setitem(sys.modules, name, module)
        return module

    load_anew("multiprocessing.reduction")
    monkeypatch.setattr(multiprocessing, "heap", load_anew("multiprocessing.heap"))
    monkeypatch.setattr(reductions, "Arena", load_anew("rushlight.multiprocessing._arena").Arena)
    return named


def test_a_shared_tensor_pickles_as_a_queue_does_it(mappings):
    x = torch.zeros(3).share_memory_()
    received = pickle.loads(ForkingPickler.dumps(x[1:]))
    pickle.loads(ForkingPickler.dumps(received)).fill_(7)
    assert x.tolist() == [0, 7, 7] and len(mappings) == 1


def test_the_memory_outlasts_the_senders_tensor_but_not_the_receivers(mappings):
    message = ForkingPickler.dumps(torch.ones(3).share_memory_())
    gc.collect()
    assert len(mappings) == 1 and pickle.loads(message).tolist() == [1, 1, 1]
    gc.collect()
    assert not mappings
