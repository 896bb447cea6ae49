"""Attention that saves no scores has the results, the masks and the derivatives of attention that does."""

import pytest

import rushlight as torch
from rushlight import func
from rushlight.autograd import grad
from rushlight.nn.functional import scaled_dot_product_attention as attention
from rushlight.utils.checkpoint import checkpoint


@pytest.fixture(params=[1, 30_000], ids=["rows", "heads"])
def same_in_blocks(request, monkeypatch):
    def run(program):
        torch.manual_seed(0)
        return program(), torch.rand(3)

    def check(program):
        expected = run(program)
        monkeypatch.setattr("rushlight.nn.functional._attention._MOST_SAVED", 0)
        monkeypatch.setattr("rushlight.nn.functional._attention._SCORES_PER_BLOCK", request.param)
        torch.testing.assert_close(run(program), expected)

    return check


def numbers(*shape):
    return torch.randn(shape, dtype=torch.float64)


# The shapes of the query, key, value and mask.
SHAPES = {
    "plain": [(2, 3, 100, 4), (2, 3, 90, 4), (2, 3, 90, 5), (100, 90)],
    "grouped": [(4, 100, 4), (2, 90, 4), (2, 90, 4), (90,)],
    "shared scores": [(1, 3, 100, 4), (1, 3, 90, 4), (2, 3, 90, 4), (3, 1, 90)],
}


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize("shapes", SHAPES.values(), ids=SHAPES)
def test_dropout(same_in_blocks, shapes, is_causal):
    def program():
        inputs = [numbers(*shape).requires_grad_() for shape in shapes]
        out = attention(*inputs, 0.3, is_causal, enable_gqa=True)
        between = torch.rand(3)
        plain = grad(out.sin().sum(), inputs, retain_graph=True)
        first = grad(out.sin().sum(), inputs, create_graph=True)
        return out, between, plain, grad(sum(each.square().sum() for each in first), inputs)

    same_in_blocks(program)


def without_gradients(f, x):
    return f(x.detach())


def batch_of_gradients(f, x):
    return grad(f(x), x, numbers(3, *x.shape), is_grads_batched=True)


def gradient_of(f):
    return func.grad(lambda x: f(x).sin().sum())


USES = {
    "no gradients": without_gradients,
    "hot loop": lambda f, x: [without_gradients(f, x) for _ in range(60)],
    "checkpoint": lambda f, x: grad(checkpoint(f, x).sin().sum(), x),
    "batched": batch_of_gradients,
    "func.grad": lambda f, x: gradient_of(f)(x.detach()),
    "func.grad twice": lambda f, x: gradient_of(gradient_of(f))(x.detach()),
    "func.grad without the tape": lambda f, x: torch.no_grad(gradient_of(f))(x),
    "func.grad on the tape": lambda f, x: grad(gradient_of(f)(x).sin().sum(), x),
    "jacrev": lambda f, x: func.jacrev(lambda x: f(x).sum((0, 1)))(x),
    "jvp of func.grad": lambda f, x: func.jvp(gradient_of(f), (x,), (x.cos(),)),
    "jvp of a pull back": lambda f, x: func.jvp(func.vjp(f, x)[1], (x,), (x.cos(),)),
    "vmap of func.grad": lambda f, x: func.vmap(gradient_of(f), randomness="different")(x),
    "vmap of the draws": lambda f, x: func.vmap(lambda y: f(x) * y, randomness="same")(numbers(2)),
}


@pytest.mark.parametrize("dropout_p", [0, 0.3])
@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_transforms(same_in_blocks, use, dropout_p):
    def program():
        x, key, mask = numbers(2, 100, 3).requires_grad_(), numbers(100, 3), numbers(100, 100).T < 1
        return use(lambda x: attention(x, key, x, mask, dropout_p), x)

    same_in_blocks(program)


def test_a_bad_probability_draws_nothing():
    x, before = torch.ones(2100, 1), torch.get_rng_state()
    with pytest.raises(ValueError, match="probability"):
        attention(x, x, x, dropout_p=1.5)
    assert torch.get_rng_state().equal(before)
