"""Activation checkpointing."""

import weakref

import pytest

import rushlight as torch
from rushlight import nn
from rushlight.utils.checkpoint import CheckpointError, checkpoint, checkpoint_sequential


@pytest.mark.parametrize(
    "run",
    [
        lambda model, x: checkpoint(model, x, use_reentrant=True),
        lambda model, x: checkpoint(model, x, use_reentrant=False),
        lambda model, x: checkpoint_sequential(model, 2, x),
        lambda model, x: checkpoint(lambda x: checkpoint_sequential(model, 3, x), x),
    ],
)
def test_same_gradients_and_random_stream(run):
    def outcome(run):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(3, 8), nn.Dropout(), nn.BatchNorm1d(8), nn.ReLU(True), nn.Linear(8, 1))
        loss = run(model, torch.randn(4, 3)).square().sum()
        loss.backward(retain_graph=True)
        loss.backward()
        return [p.grad.tolist() for p in model.parameters()], torch.rand(1).item()

    assert outcome(run) == outcome(lambda model, x: model(x))


def test_second_derivatives():
    x = torch.rand(3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(lambda x: checkpoint(lambda x: (x.sin() * x).exp(), x), x)


def test_activations_are_freed():
    def function(x):
        arrays.append(weakref.ref((hidden := x * 2)._data))
        return hidden.sin()

    arrays = []
    y = checkpoint(function, torch.ones(3, requires_grad=True))
    assert arrays[0]() is None
    y.sum().backward()
    assert [array() for array in arrays] == [None, None]


def test_changes_between_the_passes_are_errors():
    x, weight, operators = torch.ones(2, requires_grad=True), torch.ones(2), [torch.sin, torch.cos]
    with pytest.raises(CheckpointError):
        checkpoint(lambda x: operators.pop()(x), x).sum().backward()
    y = checkpoint(lambda x: x * weight, x)
    weight.add_(1)
    with pytest.raises(RuntimeError, match="modified"):
        y.sum().backward()
