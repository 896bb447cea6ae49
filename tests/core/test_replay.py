"""A hot operator runs as a plan, and nothing else about it changes."""

import sys
import threading
import warnings

import numpy as np
import pytest

import rushlight as torch
from rushlight import kernels
from rushlight.core import replay
from rushlight.core.replay import fused, replayed
from rushlight.kernels import generator
from rushlight.nn import functional as F

pytestmark = pytest.mark.usefixtures("warming_up")


def heated(operator, *args, **kwargs):
    """The operator after a hot loop, and a list that grows when its Python runs."""
    runs = []
    hot = replayed(lambda *args, **kwargs: runs.append(1) or operator(*args, **kwargs))
    for _ in range(100):
        hot(*args, **kwargs)
    runs.clear()
    return hot, runs


def test_its_python_runs_again_only_for_another_geometry_or_setting():
    x = torch.arange(6.0).view(2, 3)
    hot, runs = heated(lambda xs, by: (xs[0].T * by).sort(0).values + xs[1], [x, x[:, 0]], by=0.0)
    assert hot([x + 1, x[:, 0]], by=0.0).tolist() == [[0, 3]] * 3 and not runs
    others = [([x.double(), x[:, 0]], 0.0), ([x, x[0, :2]], 0.0), ([x, x[:, 0]], -0.0), ([x, x[:, 0]], 0)]
    for count, (xs, by) in enumerate(others, 1):
        hot(xs, by=by)
        assert len(runs) == count


def test_levels_see_the_operator():
    x = torch.ones(3)
    hot, runs = heated(lambda x: x * x, x)
    weight = x.clone().requires_grad_()
    with torch.no_grad():
        assert not hot(weight).requires_grad and not runs
    assert hot(weight).grad_fn and hot(x.to("meta")).is_meta and torch.vmap(hot)(x[None]).shape == (1, 3)
    assert len(runs) == 3


def test_the_default_dtype_counts():
    x = torch.arange(3)
    hot, _ = heated(torch.sin, x)
    torch.set_default_dtype(torch.float64)
    try:
        assert hot(x).dtype is torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    "operator",
    [
        lambda x: x + torch.rand(3),
        lambda x: x.add_(1) * 2,
        lambda x: x * x.sum().item(),
        lambda x: x,
        lambda x: x[1:],
    ],
)
def test_draws_writes_values_and_views_are_never_replayed(operator):
    hot, runs = heated(operator, x := torch.ones(3))
    hot(x)
    assert runs


@pytest.mark.parametrize("cells", [6, 1 << 17])
@pytest.mark.parametrize("operator", [torch.nansum, torch.logsumexp, F.normalize])
def test_an_empty_out_is_filled_every_time(operator, cells):
    x = torch.arange(float(cells)).view(-1, 2)
    for _ in range(100):
        out = torch.empty(0)
        assert operator(x, dim=1, out=out) is out
        torch.testing.assert_close(out, operator(x, dim=1))


def test_errors_that_depend_on_values_are_still_raised():
    x, positions = torch.ones(2, 3), torch.tensor([[0], [2]])
    for _ in range(100):
        x.gather(1, positions), F.cross_entropy(x, positions[:, 0]), positions // (positions + 1)
    with pytest.raises(RuntimeError, match="gather"):
        x.gather(1, positions - 1)
    with pytest.raises(IndexError, match="target 3"):
        F.cross_entropy(x, (positions + 1)[:, 0])
    with pytest.raises(RuntimeError, match="floor_divide"):
        positions // positions


def test_results_keep_their_kind_and_out_is_written():
    x, out = torch.arange(6.0).view(2, 3), torch.empty(2, 3)
    for step in range(100):
        best = (x + step).max(1)
        assert torch.exp(x - step, out=out) is out
    assert best.values.tolist() == [101, 104] and best.indices.tolist() == [2, 2]
    assert torch.equal(out, (x - 99).exp())


def test_arguments_too_many_to_describe():
    pieces = list(torch.arange(300.0).split(1))
    assert all(torch.cat(pieces).tolist() == list(range(300)) for _ in range(80))


def test_every_call_warns_once():
    x = torch.ones(4, 3)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for count in range(1, 101):
            F.mse_loss(x, x[0])
            assert len(caught) == count


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
def test_a_numpy_zero_keeps_its_sign(kind):
    hot, _ = heated(torch.mul, x := torch.ones(3), kind(0.0))
    assert hot(x, kind(-0.0)).signbit().all()


@pytest.mark.parametrize("operator", [torch.erfinv, torch.fliplr])
def test_the_result_for_an_expanded_tensor_keeps_its_strides(operator):
    x = torch.zeros(3).expand(2, 3)
    assert len({operator(x).stride() for _ in range(150)}) == 1


@pytest.mark.parametrize("part", [lambda z: z.real, lambda z: z.conj()])
def test_a_complex_symbol_is_not_taken_for_a_real_one(part):
    def function(z):
        return z.called(np.copy, [part(z)], np.empty(3, complex))

    assert generator.trace_of(function, (np.ones(3, complex),), faithful=True) is None


def test_a_level_in_another_thread_changes_no_bits():
    x, found = torch.linspace(-3, 3, 18000).view(2000, 9), []
    thread = threading.Thread(target=lambda: found.append(F.tanhshrink(x)))
    with torch.device("meta"):
        thread.start()
        thread.join()
    assert torch.equal(found[0], F.tanhshrink(x))


def test_a_large_keyword_argument_gets_a_plan_from_the_first_call(monkeypatch):
    monkeypatch.setattr(replay, "_describe", None)
    monkeypatch.setattr(kernels, "is_busy", lambda work: False)
    runs = []
    operator = fused(lambda x: runs.append(1) or x.exp() + 1)
    assert all(operator(x=torch.zeros(10000)).eq(2).all() for _ in range(3))
    assert len(runs) == (1 if generator.is_possible() else 3)


@pytest.mark.parametrize("shape", [(), (50,), (9000,)])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_adam_takes_the_same_steps_hot_and_cold(monkeypatch, dtype, shape):
    def trained():
        torch.manual_seed(0)
        weight = torch.rand(shape).to(dtype).requires_grad_()
        optimizer = torch.optim.Adam([weight], lr=0.01, eps=1e-4, weight_decay=0.1)
        for _ in range(80):
            weight.grad = torch.rand(shape).to(dtype)
            optimizer.step()
        return [x.tolist() for x in (weight, *optimizer.state[weight].values())]

    hot = trained()
    monkeypatch.setattr(kernels, "threshold", sys.maxsize)
    assert trained() == hot


@pytest.mark.parametrize("shape", [(60, 7), (1600, 3), (500, 7), (500, 9)])
def test_a_hot_sum_of_short_rows_keeps_its_bits(shape):
    x = torch.randn(shape)
    first = x.sum(-1)
    assert all(torch.equal(first, x.sum(-1)) for _ in range(100))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("rows", [1, 20, 700])
def test_a_product_in_a_plan_is_its_kernels_launch(rows, dtype):
    x, weight = torch.randn(rows, 2, 1600, dtype=dtype)[:, 1], torch.randn(200, 1600, dtype=dtype)
    hot, runs = heated(lambda x, weight: F.linear(x, weight[4:], weight[0, 4:200]), x, weight)
    assert torch.equal(hot(x, weight), F.linear(x, weight[4:], weight[0, 4:200])) and not runs


@pytest.mark.parametrize("activation", [F.relu, F.silu, F.hardswish, F.leaky_relu, F.relu6, F.elu])
def test_a_large_activation_in_place_gives_the_same_bits_and_counts_one_write(activation):
    for _ in range(3):
        x = torch.randn(300, 300)
        expected, array = activation(x), x.numpy()
        assert activation(x, inplace=True) is x and x._version == 1 and np.array_equal(array, expected.numpy())
