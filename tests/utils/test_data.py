"""Datasets, collation and the loader."""

import collections
import multiprocessing
import os
import select
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import rushlight as torch
from rushlight.utils import data

forks = pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")


@pytest.fixture(autouse=True)
def no_process_is_left():
    yield
    assert not multiprocessing.active_children()


def forked(collate=list, size=8, **options):
    return data.DataLoader(range(size), num_workers=2, collate_fn=collate, multiprocessing_context="fork", **options)


def test_collation_keeps_the_structure():
    Pair = collections.namedtuple("Pair", "x y")
    batch = data.default_collate([{"a": Pair(np.ones(2), 0.5), "b": (i, "s")} for i in range(3)])
    assert (batch["a"].x.shape, batch["a"].y.dtype, batch["b"][0].tolist()) == ((3, 2), torch.float64, [0, 1, 2])
    with pytest.raises(RuntimeError, match="lengths"):
        data.default_collate([[1], [1, 2]])


def test_joining_and_splitting():
    parts = data.random_split(range(11), [0.5, 0.5])
    assert [len(part) for part in parts] == [6, 5]
    assert sorted(parts[0] + parts[1]) == list(range(11))
    (batch,) = data.DataLoader(data.StackDataset(x=range(2), y="ab"), 2)
    assert (batch["x"].tolist(), batch["y"]) == ([0, 1], ["a", "b"])


def test_distributed_shares_cover_the_dataset():
    shares = [list(data.DistributedSampler(range(7), 3, rank)) for rank in range(3)]
    assert [len(share) for share in shares] == [3, 3, 3]
    assert set().union(*shares) == set(range(7))


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_workers_keep_the_order(method):
    x = torch.arange(400_000.0).view(10, -1)
    loader = data.DataLoader(data.TensorDataset(x), 3, num_workers=2, multiprocessing_context=method, pin_memory=True)
    assert torch.cat([batch.add_(0) for (batch,) in loader]).equal(x)


@forks
def test_workers_run_at_the_same_time():
    barrier = multiprocessing.get_context("fork").Barrier(2, timeout=20)
    assert sorted(forked(lambda _: barrier.wait(), 2)) == [0, 1]


@forks
def test_out_of_order():
    go = multiprocessing.get_context("fork").Event()
    batches = iter(forked(lambda batch: batch if batch[0] or go.wait(20) else None, 2, in_order=False))
    assert next(batches) == [1]
    go.set()
    assert list(batches) == [[0]]


@forks
def test_streams_are_shared_out():
    class Stream(data.IterableDataset):
        def __iter__(self):
            info = data.get_worker_info()
            return iter(range(info.id, 5, info.num_workers))

    loader = data.DataLoader(Stream(), 2, num_workers=2, multiprocessing_context="fork")
    assert [batch.tolist() for batch in loader] == [[0, 2], [1, 3], [4]]


@forks
def test_persistent_workers_survive_an_abandoned_epoch():
    loader = forked(lambda batch: (batch[0], os.getpid()), persistent_workers=True)
    first, epoch = next(iter(loader)), list(loader)
    assert epoch[0] == first
    assert [index for index, _ in epoch] == list(range(8))


@forks
def test_an_exception_is_passed_on():
    batches = iter(forked(lambda batch: 6 // batch[0], 3))
    with pytest.raises(ZeroDivisionError, match="DataLoader worker 0"):
        next(batches)
    assert list(batches) == [6, 3]


@forks
@pytest.mark.parametrize(
    ("collate", "timeout", "message"),
    [
        (lambda _: os._exit(3), 0, "code 3"),
        (lambda _: os.kill(os.getpid(), signal.SIGKILL), 0, "signal 9"),
        (lambda _: time.sleep(60), 0.1, "timed out"),
    ],
)
def test_a_dead_or_stuck_worker_is_an_error(collate, timeout, message):
    with pytest.raises(RuntimeError, match=message):
        list(forked(collate, timeout=timeout))


@forks
def test_leaving_the_loop_ends_the_workers():
    for _ in forked(lambda _: torch.ones(1 << 20)):
        assert len(multiprocessing.active_children()) == 2
        break


@forks
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_end_with_a_killed_parent(method):
    program = (
        "import os, time; from rushlight.utils.data import DataLoader\n"
        f"options = dict(num_workers=2, collate_fn=time.sleep, multiprocessing_context={method!r})\n"
        "batches = iter(DataLoader([0, 60, 60], None, **options))\n"
        "next(batches); os.kill(os.getpid(), 9)"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        assert parent.wait() == -9
        assert select.select([parent.stdout], [], [], 30)[0]  # the pipe closes with the last worker
