import copy
import math

import pytest

import rushlight as torch
from rushlight.amp import GradScaler


@pytest.fixture
def weight():
    return torch.ones(2, requires_grad=True)


def iterate(scaler, weight, slope):
    optimizer, weight.grad = torch.optim.SGD([weight], lr=1), None
    scaler.scale((weight * slope).sum()).backward()
    scaler.step(optimizer)
    scaler.update()
    return scaler.get_scale(), weight[0].item()


def test_the_scale_grows_and_backs_off_and_bad_steps_are_skipped(weight):
    scaler = GradScaler("cpu", init_scale=8, growth_interval=2)
    history = [iterate(scaler, weight, slope) for slope in (1, 1, 1, math.inf, math.nan, 1, 1)]
    assert history == [(8, 0), (16, -1), (16, -2), (8, -2), (4, -2), (4, -3), (8, -4)]


def test_the_scale_stays_finite(weight):
    assert iterate(GradScaler("cpu", init_scale=2.0**127, growth_interval=1), weight, 2**-20)[0] == 2.0**127


def test_a_gradient_survives_that_float16_would_lose(weight):
    scaler, optimizer = GradScaler("cpu"), torch.optim.SGD([weight])
    scaler.scale(weight.half().float().sum() * 2**-30).backward()
    scaler.unscale_(optimizer)
    assert weight.grad.tolist() == [2**-30] * 2


def test_calls_out_of_order_are_refused_and_change_nothing(weight):
    scaler, optimizer = GradScaler("cpu"), torch.optim.SGD([weight], lr=1)
    with pytest.raises(AssertionError, match="no loss has been scaled"):
        scaler.step(optimizer)
    scaler.scale([weight.sum()])[0].backward()
    with pytest.raises(AssertionError, match="no gradient has been checked"):
        scaler.update()
    scaler.unscale_(optimizer)
    with pytest.raises(RuntimeError, match="unscaled already"):
        scaler.unscale_(optimizer)
    scaler.step(optimizer)
    with pytest.raises(RuntimeError, match="has had its step"):
        scaler.step(optimizer)
    assert weight.tolist() == [0, 0]


def test_the_state_is_restored(weight):
    scaler, other = GradScaler("cpu", init_scale=4, growth_interval=2), GradScaler("cpu")
    iterate(scaler, weight, 1)
    other.load_state_dict(scaler.state_dict())
    other.load_state_dict({})
    with pytest.raises(KeyError):
        other.load_state_dict({"scale": 1.0})
    assert [iterate(each, weight, 1)[0] for each in (other, copy.deepcopy(scaler))] == [8, 8]


@pytest.mark.parametrize("scaler", [GradScaler(), GradScaler("cpu", enabled=False), object.__new__(GradScaler)])
def test_a_disabled_scaler_only_steps(scaler, weight):
    assert iterate(scaler, weight, math.inf) == (1, -math.inf)
    assert (scaler.is_enabled(), scaler.state_dict(), scaler.get_growth_interval()) == (False, {}, 2000)
