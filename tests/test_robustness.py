"""Threads, Ctrl-C and long runs."""

import gc
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import rushlight as torch
from rushlight import nn


def test_eight_threads_run_kernels_and_backward(path):
    weight = torch.randn(32, 32, generator=torch.Generator().manual_seed(0)).requires_grad_()
    inputs = torch.randn(8, 32, 32, generator=torch.Generator().manual_seed(1))

    def work(x):
        with torch.no_grad():
            cells = x.triu().nonzero()
        (x @ weight).tril().square().sum().backward()
        return cells.tolist()

    expected = [work(x) for x in inputs]
    total, weight.grad = weight.grad * 10, None
    start = threading.Barrier(8)

    def repeat(x):
        start.wait()
        return [work(x) for _ in range(10)]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(repeat, inputs)) == [[cells] * 10 for cells in expected]
    torch.testing.assert_close(weight.grad, total, rtol=1e-4, atol=1e-2)


def assert_usable():
    x = torch.ones(2, requires_grad=True)
    (x * x).sum().backward()
    assert torch.is_grad_enabled() and x.grad.tolist() == [2, 2]
    assert torch.rand(2).shape == (2,)  # a vmap that was left running would refuse it


def interrupt(*_):
    raise KeyboardInterrupt


def test_ctrl_c_in_a_backward_pass_changes_no_gradient():
    x, w = torch.ones(2, requires_grad=True), torch.ones(2, requires_grad=True)
    y = x.sin()
    y.register_hook(interrupt)
    with pytest.raises(KeyboardInterrupt):
        (y * w).sum().backward()
    assert x.grad is None and w.grad is None
    assert_usable()


@pytest.mark.parametrize(
    "wrapper", [torch.no_grad(), torch.inference_mode(), torch.vmap, torch.func.grad, torch.func.jacfwd]
)
def test_ctrl_c_leaves_a_mode_or_a_transform(wrapper):
    with pytest.raises(KeyboardInterrupt):
        wrapper(interrupt)(torch.ones(2))
    assert_usable()


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
def test_a_signal_among_long_operators(path):
    x = torch.ones(512, 512)
    x.triu().nonzero()
    before = signal.signal(signal.SIGVTALRM, interrupt)
    try:
        with pytest.raises(KeyboardInterrupt), torch.no_grad():
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
            while True:
                x.triu().nonzero()
    finally:
        signal.signal(signal.SIGVTALRM, before)
    assert len(x.triu().nonzero()) == 512 * 513 // 2
    assert_usable()


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
@pytest.mark.parametrize(
    "change",
    [lambda x: x.add_(1), lambda x: x.fill_(2), lambda x: x.triu_(), lambda x: x.__setitem__(torch.arange(1000), 2)],
)
def test_an_interrupted_write_is_counted(path, change):
    change(torch.ones(1000, 2000))
    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        for delay in 1e-4, 2e-4, 4e-4:
            x = torch.ones(1000, 2000)
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, delay)
                change(x)
                for _ in range(10_000):  # a signal that is pending already does not end a long sleep
                    time.sleep(0.001)
            assert x._version or x.eq(1).all()
    finally:
        signal.signal(signal.SIGALRM, before)


def test_10_000_training_steps_keep_memory_flat(warming_up):
    model = nn.Sequential(nn.Linear(4, 2, bias=False), nn.ReLU(inplace=True))
    optimizer = torch.optim.Adam(model.parameters())
    x, labels = torch.ones(4, 4), torch.tensor([0, 1, 0, 1])

    def blocks_after(steps):
        for _ in range(steps):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x), labels).backward()
            optimizer.step()
        return sys.getallocatedblocks()

    gc.disable()
    try:
        settled = blocks_after(3_000)  # Python's own free lists take a while to fill
        assert blocks_after(7_000) - settled < 1_000
    finally:
        gc.enable()


ABSURD = {
    "cdist": lambda: torch.cdist(*[torch.ones(1, 2).expand(2**24, 2)] * 2, p=1),
    "pdist": lambda: torch.pdist(torch.ones(1, 2).expand(2**24, 2)),
    "combinations": lambda: torch.combinations(torch.ones(100), 20),
    "half of many": lambda: torch.combinations(torch.ones(10**6), 10**6 // 2),
    "long picks": lambda: torch.combinations(torch.ones(1), 10**15, with_replacement=True),
    "tensor_split": lambda: torch.ones(3).tensor_split(10**13),
    "split": lambda: torch.ones(1).expand(10**13).split(1),
    "chunk": lambda: torch.ones(0).chunk(10**13),
    "unbind": lambda: torch.ones(1).expand(10**13).unbind(),
}


@pytest.mark.parametrize("case", ABSURD)
def test_absurd_sizes_are_refused_before_any_work(case):
    with pytest.raises(torch.OutOfMemoryError, match="would take"):
        ABSURD[case]()


@pytest.mark.parametrize("name", ["zeros", "empty", "randn"])
def test_a_factory_that_runs_out_of_memory_gives_its_own_name(name):
    with pytest.raises(torch.OutOfMemoryError, match=rf"^{name}: not enough memory \((?!.*not enough)"):
        getattr(torch, name)(2**55, dtype=torch.float64)
