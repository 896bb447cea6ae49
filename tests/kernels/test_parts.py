"""NumPy functions that run a part at a time, on several threads."""

import math
import multiprocessing
import signal
import threading

import numpy as np
import pytest

import rushlight as torch
from rushlight import kernels
from rushlight.kernels import parts
from rushlight.nn import functional as F


def numbers(*shape):
    return torch.from_numpy(np.random.default_rng(shape).normal(0, 2, shape))


@pytest.mark.parametrize("most", [0, 1, 4, 15, 16, 31, 1000])
def test_the_parts_cover_each_cell_once(most):
    visits = np.zeros((3, 2, 5), int)
    for key in parts.cut(visits.shape, most):
        visits[key] += 1
        assert visits[key].size <= max(most, 1)
    assert (visits == 1).all()


@pytest.mark.parametrize(
    "function",
    [
        torch.sin, torch.erf, F.gelu, F.elu, torch.Tensor.int, lambda x: x.half().log().float(), lambda x: x > x[0],
        lambda x: x % x[..., :1], lambda x: 2 - x, lambda x: x.mT * x.mT.contiguous(), lambda x: x.clone().mul_(x),
        lambda x: x.sum(-1), lambda x: x.sum(-2, True), lambda x: (x > 3).any(-1), lambda x: x.softmax(-2),
        lambda x: x.log_softmax(-1), lambda x: F.layer_norm(x, x.shape[-1:]), lambda x: x.float().sort(-1).values,
        lambda x: x.cumsum(-2), lambda x: x.prod(-1), lambda x: x.var(-1), lambda x: x.amax(-2), lambda x: x.max(-1)[1],
        lambda x: torch.fft.rfft(x), lambda x: x.where(x > 0, x[0]), lambda x: x.gather(1, (x > 0).long()),
    ],
)  # fmt: skip
@pytest.mark.parametrize("shape", [(3, 361, 367), (2, 66_001, 3), (1, 2, 190_001)])
def test_parts_give_what_the_whole_does(monkeypatch, set_threads, function, shape):
    monkeypatch.setattr(kernels, "threshold", math.inf)
    set_threads(3)
    for x in numbers(*shape), numbers(*shape[::-1]).permute(2, 1, 0):
        found = function(x)
        with monkeypatch.context() as patch:
            patch.setattr(parts, "PART", 1 << 40)
            expected = function(x)
        np.testing.assert_allclose(found.numpy(), expected.numpy(), 1e-11, 1e-11, strict=True)
        assert found.is_contiguous() == expected.is_contiguous()


def test_an_error_in_any_part_reaches_the_caller(set_threads):
    set_threads(2)
    for position in 0, -1:
        divisor = torch.ones(1 << 20, dtype=torch.int32)
        divisor[position] = 0
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            divisor // divisor


def test_an_update_reads_the_old_values_of_memory_that_it_shares():
    memory = np.ones(1 << 20)
    torch.from_numpy(memory[1:]).add_(torch.from_numpy(memory[:-1]))
    assert (memory[1:] == 2).all()


def meet():
    """Two tasks that end only if they run at the same time."""
    barrier = threading.Barrier(2, timeout=60)
    parts.share_out(lambda _: barrier.wait(), range(2))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_work_together_quietly_also_after_fork(set_threads):
    set_threads(2)
    meet()
    assert (torch.zeros(1 << 20).log() == -math.inf).all()
    child = multiprocessing.get_context("fork").Process(target=meet)
    child.start()
    child.join()
    assert child.exitcode == 0


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
def test_ctrl_c_at_any_moment_leaves_the_threads_usable(run):
    program = """
        import signal
        from rushlight.kernels.parts import share_out

        barrier = threading.Barrier(3, timeout=60)
        share_out(lambda _: barrier.wait(), range(3))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for attempt in range(3000):
            try:
                signal.setitimer(signal.ITIMER_REAL, 1e-6 * (20 + attempt % 100))
                while True:
                    share_out(time.sleep, [0] * 3)
            except KeyboardInterrupt:
                pass
        share_out(lambda _: barrier.wait(), range(3))
        print("met")
    """
    assert run(program) == ["met"]
