"""A gradient that reaches the user can be viewed and edited, and a graph that saved nothing can be walked again."""

import pytest

import rushlight as torch
from rushlight.nn import functional as F


def mute_first_row(grad):
    grad[0] = 0
    return grad


@pytest.mark.parametrize("loss", [lambda y: y.mean(0).sum() * 2, lambda y: y.sum(), lambda y: y.T.contiguous().sum()])
def test_a_hook_edits_one_row(loss):
    x = torch.ones(2, 2, requires_grad=True)
    (y := x * 1).register_hook(lambda grad: mute_first_row(grad.view(-1).view(2, 2)))
    loss(y).backward()
    assert x.grad.tolist() == [[0, 0], [1, 1]]


def test_a_hook_leaves_the_seed_and_the_other_operand_alone():
    x, y, seed = torch.ones(2, requires_grad=True), torch.ones(2, requires_grad=True), torch.ones(2)
    x.register_hook(mute_first_row)
    (x + y).backward(seed)
    assert [x.grad.tolist(), y.grad.tolist(), seed.tolist()] == [[0, 1], [1, 1], [1, 1]]


def test_a_function_and_a_transform_give_gradients_that_view():
    class Flatten(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 1)
        backward = staticmethod(lambda ctx, grad: grad.view(-1).view(grad.shape))

    x = torch.ones(2, 2, requires_grad=True)
    Flatten.apply(x).mean(0).sum().backward()
    assert torch.func.grad(lambda x: x.mean(0).sum())(x).view(-1).tolist() == x.grad.view(-1).tolist() == [0.5] * 4


@pytest.mark.parametrize(
    "function", [torch.mean, lambda x: x.add(x, alpha=2), torch.trapezoid, lambda x: F.pad(x, (1, 1))]
)
def test_backward_twice(function):
    x = torch.ones(3, requires_grad=True)
    y = function(x).sum()
    y.backward()
    once = x.grad.clone()
    y.backward()
    assert x.grad.equal(2 * once)


def test_a_result_that_was_made_as_a_view_takes_writes_and_detach():
    x = torch.arange(4.0, requires_grad=True)
    y = x.repeat(2)
    y[:3] *= 2
    y.sum().backward()
    assert x.grad.tolist() == [3, 3, 3, 2]
    assert not y.detach_().requires_grad
    with pytest.raises(RuntimeError, match="view"):
        x.view(2, 2).detach_()


def test_adaptive_max_pools_pick_the_last_nan():
    x = torch.tensor([[[1, torch.nan, torch.nan, 2, 5, 5, 0, 0]]], requires_grad=True)
    assert F.adaptive_max_pool1d(x, 1, return_indices=True)[1].item() == 2
    F.adaptive_max_pool1d(x, 2).sum().backward()
    assert x.grad.nonzero()[:, 2].tolist() == [2, 4]
