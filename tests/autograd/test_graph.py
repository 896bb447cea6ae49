import weakref

import pytest

import rushlight as torch
from rushlight.autograd import graph
from rushlight.utils.checkpoint import checkpoint


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x * x

    @staticmethod
    def backward(ctx, grad):
        return 3 * grad * ctx.saved_tensors[0].square()


@pytest.mark.parametrize("cube", [lambda x: x * x * x, Cube.apply])
def test_the_graph_keeps_only_what_the_innermost_hook_packs(cube):
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    with (
        graph.saved_tensors_hooks(pytest.fail, pytest.fail),
        graph.saved_tensors_hooks(torch.Tensor.tolist, torch.tensor),
    ):
        memory = weakref.ref((inner := x + 0).untyped_storage()._bytes._data.base)
        y = cube(inner).sum()
    del inner
    assert memory() is None
    (slope,) = torch.autograd.grad(y, x, create_graph=True)
    assert slope.tolist() == [3, 12] and torch.autograd.grad(slope.sum(), x)[0].tolist() == [6, 12]


def test_a_packed_graph_is_freed_too():
    with graph.save_on_cpu():
        y = torch.ones((), requires_grad=True).exp()
    y.backward()
    with pytest.raises(RuntimeError, match="second time"):
        y.backward()


def test_a_checkpoint_under_hooks_runs_twice():
    x, calls = torch.zeros(1, requires_grad=True), []
    with graph.save_on_cpu():
        y = checkpoint(lambda x: calls.append(1) or x.exp().exp(), x, use_reentrant=False)
    assert torch.autograd.grad(y, x)[0].item() == pytest.approx(torch.e) and len(calls) == 2


def test_writes_to_saved_tensors():
    x, factor = torch.ones(1, requires_grad=True), torch.tensor([2.0])
    with graph.allow_mutation_on_saved_tensors():
        y = x * factor
        factor.add_(1)
        assert torch.autograd.grad(y, x)[0] == 2
    y = x * factor
    graph.increment_version(factor)
    with pytest.raises(RuntimeError, match="modified"):
        y.backward()


def test_hooks_can_be_forbidden():
    with graph.disable_saved_tensors_hooks("not here"), pytest.raises(RuntimeError, match="not here"):
        graph.save_on_cpu().__enter__()


def test_a_hook_on_several_gradients_runs_once_in_a_pass():
    a, b, seen = torch.ones((), requires_grad=True), torch.ones((), requires_grad=True), []
    handle = graph.register_multi_grad_hook((a, b), seen.append)
    (a * 2 + b * 3).backward()
    (a * 4).backward()
    handle.remove()
    graph.register_multi_grad_hook((a, b), seen.append, mode="any")
    (a * 5 + b * 5).backward()
    assert seen == [[2, 3], [4, None], 5]


def test_a_gradient_stays_on_its_tensors_device():
    x = torch.ones((), requires_grad=True)
    with pytest.raises(RuntimeError, match="meta"):
        (torch.empty(3, device="meta") * x).sum().backward()
    with pytest.raises(RuntimeError):
        x.data = torch.empty((), device="meta")
    assert x.grad is None and x.is_cpu
