"""A seed gives PyTorch's numbers, and leaves the stream where PyTorch leaves it."""

import itertools

import pytest
import torch

import rushlight
from tests.oracle.twins import FLOATS, INTEGERS, Twins


@pytest.mark.parametrize(
    "draw",
    [
        "torch.rand(n, dtype=dtype)",
        "torch.randn(n, dtype=dtype)",
        "torch.empty(n, 2, dtype=dtype).T.normal_(1, 2)",
        "torch.empty(n, 2, dtype=dtype).T.uniform_(-1, 2)",
        "torch.randn_like(torch.empty(n, 2, dtype=dtype))",
        "torch.randint(-5, 2**n, (n,))",
        "torch.randperm(n)",
        "torch.normal(1.0, 2.0, (n,), dtype=dtype)",
    ],
)
def test_same_numbers(draw):
    for dtype, n in itertools.product([*FLOATS, "complex64", "complex128"], (0, 1, 5, 15, 16, 17, 40)):
        twins = Twins(f"n, dtype = {n}, torch.{dtype}", "torch.manual_seed(n)")
        assert twins.disagreement(f"{draw}, torch.rand(2)") is None, (dtype, n)


@pytest.mark.parametrize(
    "draw",
    [
        "torch.bernoulli(p)",
        "torch.bernoulli(p, 0.3)",
        "x.bernoulli_(0.3)",
        "x.bernoulli_(p)",
        "x.bernoulli_(p[0])",
        "x.exponential_(2)",
        "x.cauchy_(1, 2)",
        "x.geometric_(0.3)",
        "x.log_normal_(0, 0.5)",
        "x.random_()",
        "x.random_(7)",
        "x.random_(-3, 7)",
        "x.random_(3, None)",
        "torch.randint_like(x, 2, 9)",
        "torch.normal(p, 0.5)",
        "torch.normal(0.5, p)",
        "torch.normal(p[:, :1], p[0])",
        "torch.multinomial(p, 1)",
        "torch.multinomial(p, 1, True)",
        "torch.multinomial(p, n)",
        "torch.multinomial(p[1], 30, True)",
        "torch.multinomial(p, 30, True)",
    ],
)
def test_same_samples(draw):
    for dtype, n, layout in itertools.product(["float32", "float64"], (2, 5, 17), ("", ".T.contiguous().T")):
        twins = Twins(f"n = {n}", "torch.manual_seed(n)", f"p = torch.rand(3, n, dtype=torch.{dtype}){layout}")
        twins.run("x = torch.empty_like(p)")
        assert twins.disagreement(f"{draw}, torch.rand(2)") is None, (dtype, n, layout)


@pytest.mark.parametrize("draw", ["random_()", "random_(2)", "random_(torch.iinfo(x.dtype).min, None)", "bernoulli_()"])
@pytest.mark.parametrize("dtype", INTEGERS)
def test_same_integers(draw, dtype):
    twins = Twins("torch.manual_seed(1)", f"x = torch.empty(9, dtype=torch.{dtype})")
    assert twins.disagreement(f"x.{draw}, torch.rand(2)") is None


@pytest.mark.parametrize("drawn", [0, 3, 624, 1000])
@pytest.mark.parametrize(("source", "target"), [(torch, rushlight), (rushlight, torch)])
def test_a_state_moves_between_the_libraries(source, target, drawn):
    first = source.Generator().manual_seed(2**40 + 5)
    source.rand(drawn, generator=first)
    source.randn(drawn % 2, generator=first)  # leaves half of a pair waiting
    second = target.Generator().set_state(target.from_numpy(first.get_state().numpy()))
    assert second.initial_seed() == first.initial_seed()
    for count in 3, 700:
        expected = source.randn(count, generator=first).tolist()
        assert target.randn(count, generator=second).tolist() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize("shape", [(1, 2, 1500, 4), (20, 6, 200, 4)])
def test_long_attention_drops_the_same_weights(shape, is_causal):
    def run(t):
        t.manual_seed(0)
        x = t.rand(shape, dtype=t.float64, requires_grad=True)
        out = t.nn.functional.scaled_dot_product_attention(x, x, x, dropout_p=0.3, is_causal=is_causal)
        out.square().sum().backward()
        return [each.detach().numpy() for each in (out, x.grad, t.rand(3))]

    torch.testing.assert_close(run(rushlight), run(torch))
