import gc

import pytest

import rushlight as torch
from rushlight import func
from rushlight.autograd import Function, grad, gradcheck, gradgradcheck
from rushlight.autograd.function import once_differentiable


class ScaledExp(Function):
    """`(scale * exp(x), x * y, a label)`, with ctx in `forward`."""

    @staticmethod
    def forward(ctx, x, y, scale):
        result = scale * x.exp()
        ctx.save_for_backward(x, y, result)
        ctx.save_for_forward(x, y, result)
        return result, x * y, "label"

    @staticmethod
    def backward(ctx, first, second, _):
        x, y, result = ctx.saved_tensors
        return first * result + second * y, second * x, None

    @staticmethod
    def jvp(ctx, dx, dy, _):
        x, y, result = ctx.saved_tensors
        return dx * result, dx * y + x * dy, None


class Cube(Function):
    """`k * x**3`, with `setup_context`."""

    generate_vmap_rule = True

    @staticmethod
    def forward(x, k):
        return k * x**3

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs, output)
        ctx.save_for_forward(*inputs)

    @staticmethod
    def backward(ctx, g):
        x, _, output = ctx.saved_tensors
        return g * 3 * output / x, g * x**3

    @staticmethod
    def jvp(ctx, dx, dk):
        x, k = ctx.saved_tensors
        return 3 * k * x**2 * dx + x**3 * dk


def function(forward, backward=lambda ctx, g: g, **more):
    members = {"forward": forward, "backward": backward, **more}
    return type("Custom", (Function,), {name: staticmethod(member) for name, member in members.items()})


def leaf(*values):
    return torch.tensor(values, dtype=torch.float64, requires_grad=True)


@pytest.mark.parametrize("f", [lambda x, y: ScaledExp.apply(x, y, 2.0), Cube.apply])
def test_both_styles_to_second_order(f):
    inputs = leaf(0.5, -1), leaf(2)
    assert gradcheck(f, inputs, check_forward_ad=True, check_batched_grad=True) and gradgradcheck(f, inputs)


@pytest.mark.parametrize(
    "transform",
    [
        func.jacrev,
        func.jacfwd,
        func.hessian,
        func.functionalize,
        lambda f: func.jacrev(func.jacrev(f)),
        lambda f: func.vmap(func.jacrev(f, 1), (0, None)),
        lambda f: func.jacrev(func.vmap(f, (0, None)), 1),
        lambda f: func.jacfwd(func.vmap(func.vmap(f, (0, None)), (0, None))),
    ],
)
def test_under_transforms(transform):
    x, k = torch.tensor([[0.5, -1.0], [2.0, 3.0]]), torch.tensor(2.0)
    assert torch.allclose(transform(Cube.apply)(x, k), transform(lambda x, k: k * x**3)(x, k))


def test_a_vmap_rule_of_its_own():
    transposed = function(lambda x: -x, setup_context=lambda *_: None, vmap=lambda info, dims, x: (-x.T, 1))
    x = torch.arange(6.0).view(2, 3)
    assert torch.equal(func.vmap(transposed.apply)(x), -x)


def test_transforms_refuse_what_they_cannot_follow():
    with pytest.raises(RuntimeError, match="setup_context"):
        func.grad(function(lambda ctx, x: x * 1).apply)(torch.tensor(1.0))
    with pytest.raises(RuntimeError, match="generate_vmap_rule"):
        func.vmap(function(lambda x: x * 1, setup_context=lambda *_: None).apply)(torch.ones(2))


def test_an_output_that_is_the_input_keeps_the_custom_gradient():
    x = leaf(1, 2)
    y = function(lambda ctx, x: x.view_as(x), lambda ctx, g: -g).apply(x)
    assert y.grad_fn.name() == "CustomBackward"
    assert grad(y.mul_(2).sum(), x)[0].tolist() == [-2, -2] and x.tolist() == [1, 2]


def test_mark_dirty():
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.mul_(2)

    x = leaf(1, 2)
    base = x * 1
    view = base[1:]
    assert function(forward, lambda ctx, g: g * 10).apply(view) is view
    assert base.tolist() == [1, 4] and grad(base.sum(), x)[0].tolist() == [1, 10]


def test_constant_outputs_and_missing_gradients():
    def forward(ctx, x):
        outputs = x * 1, x * 2, x * 3
        ctx.mark_non_differentiable(outputs[1])
        ctx.set_materialize_grads(False)
        return outputs

    seen = []
    first, second, _ = function(forward, lambda ctx, *grads: seen.extend(grads[1:]) or grads[0]).apply(leaf(1))
    first.backward()
    assert not second.requires_grad and seen == [None, None]


def test_saved_tensors_are_guarded_freed_and_make_no_cycle():
    x = leaf(1)
    gc.collect()
    y = ScaledExp.apply(x, x, 1.0)[0]
    y.backward()
    with pytest.raises(RuntimeError, match="second time"):
        y.backward()
    with pytest.raises(RuntimeError, match=r"ScaledExp saved.*inplace"):
        ScaledExp.apply(x, x, 1.0)[0].mul_(2).backward()
    gc.collect()
    ScaledExp.apply(x, x, 1.0)
    assert gc.collect() == 0


@pytest.mark.parametrize("backward", [lambda ctx, g: (g, g), lambda ctx, g: g[:1]])
def test_wrong_gradients_are_refused(backward):
    with pytest.raises(RuntimeError, match=r"Custom\.backward returned"):
        function(lambda ctx, x: x * 1, backward).apply(leaf(1, 2)).sum().backward()


def test_once_differentiable():
    x = leaf(1)
    y = function(lambda ctx, x: x * 2, once_differentiable(lambda ctx, g: g * 2)).apply(x)
    (slope,) = grad(y * y, x, create_graph=True)
    with pytest.raises(RuntimeError, match="once_differentiable"):
        slope.backward()


def test_gradcheck_finds_a_wrong_gradient():
    wrong = function(lambda ctx, x: x * 2).apply
    assert not gradcheck(wrong, leaf(1), raise_exception=False)
    with pytest.raises(torch.autograd.GradcheckError, match="mismatch"):
        gradcheck(wrong, leaf(1))
