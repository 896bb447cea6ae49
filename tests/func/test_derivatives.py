import pytest

import rushlight as torch
from rushlight import func

X = torch.tensor([1.0, 2.0])


def test_trees_argnums_and_aux():
    def loss(params, x, scale=1):
        value = (params["w"] * x).sum() * params["b"][0] * scale
        return value, {"twice": value * 2, "note": "text"}

    params = {"w": X, "b": [torch.tensor(3.0)], "unused": X}
    (by_params, by_x), (value, aux) = func.grad_and_value(loss, (0, -1), has_aux=True)(params, X, scale=2)
    assert (by_params["w"].tolist(), by_params["b"][0].item(), by_params["unused"].tolist()) == ([6, 12], 10, [0, 0])
    assert (by_x.tolist(), value.item(), aux["twice"].item(), aux["note"]) == ([6, 12], 30, 60, "text")
    assert not value.requires_grad and not aux["twice"].requires_grad


def test_nested_levels_do_not_confuse_their_variables():
    one = torch.tensor(1.0)
    assert func.grad(lambda x: x * func.grad(lambda y: x + y)(one))(one) == 1
    assert func.jvp(lambda x: x * func.jvp(lambda y: x + y, (one,), (one,))[1], (one,), (one,))[1] == 1


def test_no_grad_inside_counts_and_outside_does_not():
    def f(x):
        with torch.no_grad():
            constant = x * x
        return (constant * x).sum()

    x = X.clone().requires_grad_()
    with torch.no_grad():
        slope = func.grad(lambda x: (x * x).sum())(x)
    assert slope.tolist() == [2, 4] and not slope.requires_grad
    assert func.grad(f)(X).tolist() == [1, 4]


def test_vjp_can_be_pulled_twice():
    value, pull_back = func.vjp(lambda x: (x * x, x.sum()), X)
    assert value[0].tolist() == [1, 4]
    assert [pull_back((v, torch.tensor(1.0)))[0].tolist() for v in torch.eye(2)] == [[3, 1], [1, 5]]


@pytest.mark.parametrize("jacobian", [func.jacrev, func.jacfwd, lambda *a, **k: func.jacrev(*a, **k, chunk_size=2)])
def test_jacobians(jacobian):
    def f(x, m):
        return {"product": m @ x, "sum": x.sum()}, x * 2

    m = torch.arange(6.0).view(3, 2)
    blocks, aux = jacobian(f, (0, 1), has_aux=True)(X, m)
    assert torch.equal(blocks["product"][0], m) and torch.equal(blocks["product"][1], torch.eye(3)[..., None] * X)
    assert blocks["sum"][0].tolist() == [1, 1] and torch.equal(blocks["sum"][1], m * 0) and aux.tolist() == [2, 4]


def test_hessian():
    assert func.hessian(lambda x: x[0] ** 2 * x[1])(X).tolist() == [[4, 2], [2, 0]]


@pytest.mark.parametrize(
    "call",
    [
        lambda: func.grad(torch.sin)(X),
        lambda: func.grad(torch.sum)(X.long()),
        lambda: func.grad(torch.sum, 1)(X),
        lambda: func.grad(torch.sum, has_aux=True)(X),
        lambda: func.jvp(torch.sin, X, X),
        lambda: func.jvp(torch.sin, (X,), (X[:1],)),
        lambda: func.jvp(lambda x: X, (X,), (X,), strict=True),
        lambda: func.vjp(torch.sin, X)[1]((X, X)),
        lambda: func.jacrev(torch.sin)(X * 1j),
    ],
)
def test_mistakes(call):
    with pytest.raises(RuntimeError, match=r"^(grad|jvp|vjp|jacrev):"):
        call()


def test_functionalize_updates_arguments_and_closures():
    x, total = X.clone(), torch.zeros(2)
    memory = total.numpy()

    def f(x):
        x.detach()[0] = 5
        total.add_(x)
        return x * 2

    assert func.functionalize(f)(x).tolist() == [10, 4]
    assert x.tolist() == total.tolist() == memory.tolist() == [5, 2]


def test_functionalize_lifts_the_limits_of_other_transforms():
    def changes_a_saved_value(x):
        return x.exp().mul_(2).sum()

    def fills_a_shared_buffer(x):
        return torch.zeros(2).add_(x)

    assert torch.allclose(func.grad(func.functionalize(changes_a_saved_value))(X), 2 * X.exp())
    assert func.vmap(func.functionalize(fills_a_shared_buffer))(X).tolist() == [[1, 1], [2, 2]]


def test_a_result_has_a_tangent_of_its_own():
    direction = torch.ones(2)
    torch.func.jvp(lambda x: x + 1, (torch.ones(2),), (direction,))[1].mul_(2)
    assert direction.tolist() == [1, 1]
