"""Modules under the transforms."""

import pytest

import rushlight as torch
from rushlight import nn
from rushlight.func import functional_call, grad, stack_module_state, vmap
from rushlight.testing import assert_close


def test_per_sample_gradients_of_tied_weights():
    model, xs = nn.Sequential(nn.Linear(2, 2), nn.Tanh(), nn.Linear(2, 2)), torch.randn(3, 2)
    weight = model[2].weight = model[0].weight
    grads = vmap(grad(lambda p, x: functional_call(model, p, x).sum()), (None, 0))({"0.weight": weight.detach()}, xs)
    assert_close(grads["0.weight"], torch.stack([torch.autograd.grad(model(x).sum(), weight)[0] for x in xs]))
    assert model[0].weight is model[2].weight is weight


def test_an_ensemble_with_buffers():
    models, x = [nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3)) for _ in range(2)], torch.randn(5, 2)
    state = stack_module_state(models)
    together = vmap(lambda *state: functional_call(models[0], state, x, strict=True))(*state)
    assert_close(together, torch.stack([model(x) for model in models]), atol=1e-4, rtol=1e-4)
    assert_close(state[1]["1.running_mean"], torch.stack([model[1].running_mean for model in models]))


def test_a_failure_restores_the_module():
    weight = (layer := nn.Linear(2, 2)).weight
    for strict in (False, True):
        with pytest.raises(RuntimeError):
            functional_call(layer, {"weight": torch.ones(5, 5), "extra": torch.ones(1)}, torch.ones(2), strict=strict)
    assert layer.weight is weight
    assert not hasattr(layer, "extra")
