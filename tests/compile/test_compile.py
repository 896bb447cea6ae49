"""`compile` fuses, and changes nothing else about a function."""

import copy
import functools
import inspect
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rushlight as torch
from rushlight import nn
from rushlight._compile.recorder import Recorder
from rushlight.nn import functional as F

N = 1 << 20  # cells that are well worth fusing


def peak_of(call):
    call()
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def agrees(function, *makers, calls=3):
    compiled = torch.compile(function)
    for seed in range(calls):
        results = []
        for each in (compiled, function):
            torch.manual_seed(seed)
            results.append((each(*(args := [make() for make in makers])), args))
        torch.testing.assert_close(*results, equal_nan=True, rtol=1e-4, atol=1e-4)


def matrix():
    return torch.randn(1024, 1024)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x[:200, None, :64] - x[:300, :64]).abs().sum(-1),
        lambda x: x.log()[None].squeeze(0).triu(1).isnan().sum(-1),
        lambda x: (x / 8).masked_fill_(x.new_ones(x.shape).tril() == 0, -1e9).softmax(-1).amax(-1),
        lambda x: (x * 2).mT.relu_().mT.add_(x).mean(0),
    ],
)
def test_intermediates_are_never_allocated(function):
    x, compiled = matrix(), torch.compile(function)
    torch.testing.assert_close(compiled(x), function(x), rtol=1e-4, atol=1e-4)
    assert peak_of(lambda: compiled(x)) < x.nbytes // 2 < peak_of(lambda: function(x))


def test_a_named_intermediate_is_not_allocated_for_a_branch():
    def function(x):
        differences = x[:200, None, :64] - x[:300, :64]
        return x[0] if differences.abs().max() > 0 else differences

    x, compiled = matrix(), torch.compile(function)
    assert peak_of(lambda: compiled(x)) < x.nbytes // 2


def test_what_is_pending_keeps_few_operands_alive():
    def function(x):
        return sum((x @ x).tanh().sum() for _ in range(30))

    x, compiled = torch.randn(512, 512), torch.compile(function)
    assert peak_of(lambda: compiled(x)) < 8 * x.nbytes


def test_long_loops():
    def function(u):
        for _ in range(12):
            u = F.pad((u[:-2] + u[1:-1] + u[2:]) / 3, (0, 0, 1, 1))
        for _ in range(300):
            u = (u * 0.99)[:]
        return u

    agrees(function, lambda: torch.randn(200, 200), calls=1)


def test_python_runs_on_every_call_and_tensors_may_escape():
    kept, counter = [], torch.zeros(N)

    @torch.compile
    def function(x):
        kept.append((x * len(kept) + counter)[::2])
        counter.add_(1)
        if len(kept) == 3:
            raise KeyError

    function(torch.ones(N)), function(torch.ones(N))
    with pytest.raises(KeyError):
        function(torch.ones(N))
    assert [np.unique(x.numpy()).tolist() for x in kept] == [[0], [2], [4]] and counter._version == 3


def test_an_error_comes_from_the_line_that_causes_it():
    def function(x):
        doubled = (x * 2).long()
        try:
            return doubled // doubled.clamp(0, 0)
        except RuntimeError:
            return doubled

    agrees(function, matrix)


def test_draws_and_data_dependent_shapes():
    def function(x):
        y = F.dropout(x * 2, 0.5) + torch.randn_like(x)
        return (y > 3).nonzero(), y.abs().long().flatten().bincount() * 2, y[y < -3] + 1

    agrees(function, matrix)


def test_a_write_waits_for_those_who_read():
    def function(x, y):
        before = x * 2 + 1
        x[0], y.data[1] = 5, 7
        x.triu_().add_(y)
        torch.mul(x, 3, out=y)
        return before, x * y

    agrees(function, matrix, matrix)


@pytest.mark.parametrize("size", [4, N])
def test_numpy_may_write_between_calls_and_within_them(size):
    weight = torch.ones(size)
    array = weight.numpy()

    def within(x):
        before = (x * weight[None][0]).abs()
        array[-1] += 1
        return before + weight

    between, within = torch.compile(lambda x: (x * weight).abs() + 1), torch.compile(within)
    for call in range(1, 5):
        assert between(torch.ones(size))[-1] == call + 1 and within(torch.ones(size))[-1] == 2 * call + 1


def test_a_later_call_may_share_memory_with_numpy():
    @torch.compile
    def function(x, writes):
        array = x.numpy() if writes else np.empty(0)
        before = (x * 2).abs() + 1
        array[:] = 7
        return before

    assert [function(torch.ones(N), writes).max().item() for writes in (False, False, True)] == [3, 3, 3]


def test_another_thread_may_use_what_is_pending():
    def function(x):
        y = x * 2 + 1
        with ThreadPoolExecutor(2) as pool:
            parts = [*pool.map(lambda row: (y[row] * 2).sum() + y.mT[0].sum(), range(4))]
            pool.submit(y.add_, 1).result()
        return parts, y

    agrees(function, matrix)


def test_another_thread_may_write_to_what_is_read():
    @torch.compile
    def function(x, writes):
        doubled = x * 2
        sums = (doubled + x).abs() + 1
        with ThreadPoolExecutor(1) as pool:
            [pool.submit(each.zero_).result() for each in (x, doubled)[:writes]]
        return sums

    assert [function(torch.ones(N), writes).min().item() for writes in (0, 1, 2)] == [4, 4, 4]


@pytest.mark.parametrize("wrap", [lambda f: f, functools.partial, lambda f: f.__call__])
def test_disabled_code_may_write_through_numpy(wrap):
    array = np.ones(N, np.float32)
    x, clear = torch.from_numpy(array), torch.compiler.disable(wrap(lambda: array.fill(0)))
    function = torch.compile(lambda clears: ((x * 2 + 1).abs() - 1, clears and clear())[0])
    assert [function(clears).min().item() for clears in (False, False, True)] == [2, 2, 2]


def loss(x):
    return (x.sin() * x).sum(-1).square().mean()


@pytest.mark.parametrize(
    "transform",
    [
        torch.func.grad, torch.vmap, torch.func.functionalize, lambda f: lambda x: torch.func.jvp(f, (x,), (x,)),
        lambda f: torch.vmap(torch.func.grad(f)), lambda f: torch.func.grad(lambda x: torch.func.grad(f)(x).sum()),
    ],
)  # fmt: skip
def test_transforms_inside_and_around(transform):
    x = torch.randn(4, 64, 128, dtype=torch.float64)
    for function in (transform(torch.compile(loss)), torch.compile(transform(loss))):
        torch.testing.assert_close(function(x), transform(loss)(x))


def test_a_training_step():
    def train(wrap):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(64, 256), nn.BatchNorm1d(256), nn.GELU(), nn.Dropout(0.1), nn.Linear(256, 64))
        optimizer = torch.optim.Adam(model.double().parameters(), eps=1e-3)

        def step(x):
            optimizer.zero_grad()
            (model(x) - x).square().mean().backward()
            optimizer.step()

        for _ in range(3):
            wrap(step)(torch.randn(256, 64, dtype=torch.float64))
        return model.state_dict()

    torch.testing.assert_close(train(torch.compile), train(lambda step: step))


def test_tensors_of_other_kinds():
    def function(x):
        y = x * 2
        with torch.device("meta"):
            assert (torch.ones(N) + 1).is_meta
        with torch.autocast("cpu"):
            product = y[:64] @ y
        named = (y + 1).refine_names("a", "b").sum("a").rename(None)
        copies = copy.deepcopy(y + 2), pickle.loads(pickle.dumps(y + 3)), torch.tensor(np.asarray(y + 4))
        return product, named, (y * (y > 6)).to_sparse().to_dense(), copies, (y + 5).data_ptr() > 0

    agrees(function, matrix)


def test_recording_stops_where_it_does_not_pay(monkeypatch):
    recorded, enter = [], Recorder.__enter__
    monkeypatch.setattr(Recorder, "__enter__", lambda self: recorded.append(1) or enter(self))
    function = torch.compile(lambda x: (x * 2 + 1).abs() - x)
    for size, expected in (4, 1), (N, 21):
        for _ in range(20):
            function(torch.ones(size))
        assert len(recorded) == expected


def test_a_compiled_module_is_itself(capsys, monkeypatch):
    monkeypatch.setenv("RUSHLIGHT_EXPLAIN", "1")
    model, calls, x = nn.Sequential(nn.Linear(3, 999), nn.Tanh(), nn.ReLU()), [], torch.ones(99, 3)
    expected, attributes = model(x), set(vars(model))
    assert torch.compile(model, mode="max-autotune") is model and set(vars(model)) == attributes
    assert torch.equal(copy.deepcopy(model)(x), expected) and not capsys.readouterr().err
    model.register_forward_hook(lambda *args: calls.append(1))
    assert torch.equal(model(x), expected) and "tanh" in capsys.readouterr().err and calls == [1]


@torch.compile
def decorated(x, by=2):
    """Its own words."""
    return x * by


class Scale:
    factor = 3

    @torch.compile(fullgraph=True)
    def __call__(self, x):
        return x * self.factor


def test_it_passes_for_the_function():
    assert decorated.__doc__ == "Its own words." and list(inspect.signature(decorated).parameters) == ["x", "by"]
    assert pickle.loads(pickle.dumps(decorated)) is decorated
    assert pickle.loads(pickle.dumps(torch.compile(abs)))(-1) == 1
    assert Scale()(2) == 6 and torch.compile(Scale()).factor == 3 and torch.compile(decorated)(2, by=4) == 8
    (scale := torch.compile(Scale())).factor = 5
    assert scale(2) == 10 and isinstance(scale, Scale) and inspect.isfunction(decorated)
    with pytest.raises(TypeError, match="function or a module"):
        torch.compile(3)


def test_the_setting_shows_what_was_fused(capsys, monkeypatch):
    monkeypatch.setenv("RUSHLIGHT_EXPLAIN", "1")
    torch.compile(lambda x: (x.exp() > 2).nonzero() + torch.compiler.disable(lambda: x.sin().sum() * 0)())(matrix()[1:])
    lines = capsys.readouterr().err.splitlines()
    assert "ended by nonzero" in lines[0] and not any("sin" in line.partition("(")[0].split() for line in lines)
    assert [line.split()[-1] for line in lines if " = exp(" in line or " = gt(" in line] == ["fused", "stored"]
