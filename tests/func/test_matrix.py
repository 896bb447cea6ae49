"""Mutating programs under every stack of grad, jvp, vmap and functionalize, to depth 3.

Each program has a pure twin, and each transform has a model that needs none of the machinery under test: a loop for
vmap, nothing for functionalize, and the exact derivative of a polynomial, from a few of its values, for grad and jvp.
"""

import itertools

import numpy as np
import pytest

import rushlight as torch
from rushlight import func


def through_views_of_views(x):
    y = x * 1
    y.t()[1:][0].mul_(x[:, 0])
    return y


def into_a_buffer(x):
    buffer = x.new_zeros(3, 2)
    early = buffer[1:]
    buffer[:2] = x * x
    buffer[2, 0] = x[0, 1]
    return early * 2


def triangle_in_place(x):
    y = x * x
    diagonal = y.diagonal()
    y.mT.triu_()
    diagonal.add_(x[1])
    return y


def in_place_views(x):
    y = (x * 2)[None]
    row = y[0, 1]
    y.squeeze_(0).t_()
    y[0] *= x[0]
    return y + row


def by_index_and_mask(x):
    y = x.clone()
    y[torch.tensor([1]), torch.tensor([0])] = x[0, 0] * x[1, 1]
    y.masked_fill_(torch.tensor([[False, True], [False, False]]), 3.0)
    y += y
    return y


def through_complex_parts(x):
    z = torch.view_as_complex(x * 1)
    z.imag.mul_(x[0])
    return torch.view_as_real(z * 1j)


PROGRAMS = {
    through_views_of_views: lambda a, b, c, d: [[a, b * a], [c, d * c]],
    into_a_buffer: lambda a, b, c, d: [[2 * c * c, 2 * d * d], [2 * b, 0]],
    triangle_in_place: lambda a, b, c, d: [[a * a + c, 0], [c * c, d * d + d]],
    in_place_views: lambda a, b, c, d: [[2 * a * a + 2 * c * b, 2 * c * b + 2 * d], [2 * b + 2 * c * b, 4 * d]],
    by_index_and_mask: lambda a, b, c, d: [[2 * a, 6], [2 * a * d, 2 * d]],
    through_complex_parts: lambda a, b, c, d: [[-b * a, a], [-d * b, c]],
}
WEIGHTS = np.array([[0.5, -1.0], [2.0, 0.25]])
SCALES = np.array([1.0, -0.5]).reshape(2, 1, 1)


def slope(f, x, direction):
    """Exact, but for rounding, for polynomials of degree 2, which every stack over these programs gives."""
    return (f(x + direction) - f(x - direction)) / 2


def with_grad(f, model):
    def modelled(x):
        units = np.eye(4).reshape(4, 2, 2)
        return np.reshape([(slope(model, x, unit) * WEIGHTS).sum() for unit in units], (2, 2)) * x

    return lambda x: func.grad(lambda y: (f(y) * torch.from_numpy(WEIGHTS)).sum())(x) * x, modelled


def with_jvp(f, model):
    return lambda x: func.jvp(f, (x,), (x.t() * 1,))[1], lambda x: slope(model, x, x.T)


def with_vmap(f, model):
    def mapped(x):
        return func.vmap(f, in_dims=1)((x * torch.from_numpy(SCALES)).transpose(0, 1)).sum(0)

    return mapped, lambda x: sum(model(example) for example in x * SCALES)


def with_functionalize(f, model):
    return func.functionalize(f), model


TRANSFORMS = with_grad, with_jvp, with_vmap, with_functionalize
STACKS = [stack for depth in range(4) for stack in itertools.product(TRANSFORMS, repeat=depth)]


@pytest.mark.parametrize("stack", STACKS, ids=lambda stack: "-".join(each.__name__[5:] for each in stack))
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.__name__)
def test_stack(program, stack):
    f, model = program, lambda x: np.array(PROGRAMS[program](*x.ravel()), float)
    for transform in stack:
        f, model = transform(f, model)
    values = np.array([[0.3, -1.2], [0.7, 1.9]])
    x = torch.tensor(values, requires_grad=True)
    np.testing.assert_allclose(f(x.detach()).numpy(), model(values), 1e-9, 1e-9)

    # The eager tape, inside them all.
    result = f(x)
    (result * torch.from_numpy(WEIGHTS)).sum().backward()
    np.testing.assert_allclose(x.grad.numpy() * values, with_grad(f, model)[1](values), 1e-9, 1e-9)
    np.testing.assert_array_equal(x.detach().numpy(), values)
