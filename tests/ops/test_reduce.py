import math

import numpy as np
import pytest

import rushlight as rl

REDUCTIONS = ["sum", "mean", "any", "all", "amax", "amin", "argmax", "argmin", "max", "min"]


@pytest.mark.parametrize("name", REDUCTIONS)
def test_a_second_dim_is_not_taken_for_keepdim(name):
    with pytest.raises(TypeError, match="one tuple"):
        getattr(rl.ones(2, 3), name)(0, 1)


@pytest.mark.parametrize("dim", [np.int64(1), rl.tensor(1), -1])
@pytest.mark.parametrize("name", REDUCTIONS)
def test_a_dim_may_be_any_integer(name, dim):
    reduce = getattr(rl.arange(6.0).view(2, 3), name)
    assert repr(reduce(dim=dim)) == repr(reduce(1))


def test_long_sums_do_not_drift():
    assert rl.full((10**6, 2), 0.1).sum(0).tolist() == pytest.approx([1e5] * 2, rel=1e-6)
    assert rl.ones(5000, 2, dtype=rl.float16).sum(0).tolist() == [5000] * 2
    assert rl.full((100,), 6e4, dtype=rl.float16).mean().item() == 6e4
    assert rl.full((2,), 255, dtype=rl.uint8).sum().item() == 510


def test_empty_input():
    empty = rl.ones(0, 2)
    assert (empty.sum(0).tolist(), empty.any().item(), empty.all().item()) == ([0, 0], False, True)
    assert empty.max(1).values.shape == (0,)
    with pytest.raises(RuntimeError, match="nothing to pick"):
        empty.max()
    with pytest.raises(IndexError, match="nothing to pick"):
        empty.max(0)


def test_an_empty_list_of_dims():
    x = rl.ones(2, 3)
    assert (x.sum(()).shape, x.amax(()).shape, x.any(()).shape) == ((), (), (2, 3))


def test_the_first_nan_or_tie_wins():
    values, indices = rl.tensor([[1, math.nan, 9, math.nan], [2, 5, 5, 0]]).max(1)
    assert (values.isnan().tolist(), indices.tolist()) == ([True, False], [1, 1])


def test_many_short_sums_of_bools_stay_bool():
    total = rl.ones(300, 3, dtype=rl.bool).sum(1, dtype=rl.bool)
    assert total.dtype is rl.bool and total.all()
