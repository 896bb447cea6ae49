"""A hot operator runs as a plan, and nothing else about it changes."""

import pytest

import rushlight as torch
from rushlight.core.replay import replayed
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
