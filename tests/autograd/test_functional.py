import pytest

import rushlight as torch
from rushlight.autograd import forward_ad, functional

X, Y = torch.tensor([1.0, 2.0]), torch.tensor(3.0)


def pair(x, y):
    return x * x * y, x.sum()


def scalar(x):
    return x[0] ** 2 * x[1]


@pytest.mark.parametrize("options", [{}, {"vectorize": True}, {"vectorize": True, "strategy": "forward-mode"}])
def test_jacobian(options):
    blocks = functional.jacobian(pair, (X, Y), **options)
    assert [[block.tolist() for block in row] for row in blocks] == [[[[6, 0], [0, 12]], [1, 4]], [[1, 1], 0]]


def test_products():
    v = torch.tensor([1.0, -1.0])
    assert [t.tolist() for t in functional.vjp(lambda x: x * x[0], X, v)] == [[1, 2], [0, -1]]
    assert [t.tolist() for t in functional.jvp(lambda x: x * x[0], X, v)] == [[1, 2], [2, 1]]
    assert functional.hessian(scalar, X).tolist() == [[4, 2], [2, 0]]
    for product in functional.hvp, functional.vhp:
        assert [t.tolist() for t in product(scalar, X, v)] == [2, [2, 2]]


def test_strict_and_create_graph():
    with pytest.raises(RuntimeError, match="independent"):
        functional.jacobian(pair, (X, Y), strict=True)
    x = X.double().requires_grad_()
    assert not functional.jacobian(torch.sin, x).requires_grad
    assert torch.autograd.gradcheck(lambda x: functional.hessian(scalar, x, create_graph=True), x)


def test_dual_tensors():
    x = X.clone().requires_grad_()
    with forward_ad.dual_level():
        buffer = torch.zeros(3)
        buffer[1:] = forward_ad.make_dual(x, torch.ones(2)) ** 2
        primal, tangent = forward_ad.unpack_dual(buffer)
        assert forward_ad.unpack_dual(x).tangent is None
    assert (primal.tolist(), tangent.tolist()) == ([0, 1, 4], [0, 2, 4])
    assert forward_ad.unpack_dual(buffer).tangent is None
    (tangent.sum() + buffer.sum()).backward()
    assert x.grad.tolist() == [4, 6]
    with pytest.raises(RuntimeError, match="dual_level"):
        forward_ad.make_dual(X, X)
