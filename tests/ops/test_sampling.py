import math

import numpy as np
import pytest

import rushlight as rl
from rushlight.ops.sampling import standard_gamma
from rushlight.random import fork_rng

DRAWS = {
    "bernoulli": rl.bernoulli,
    "bernoulli_": lambda p: p.clone().bernoulli_(0.5),
    "exponential_": lambda p: p.clone().exponential_(),
    "normal": lambda p: rl.normal(p, p),
    "multinomial": lambda p: rl.multinomial(p, 20),
    "multinomial with replacement": lambda p: rl.multinomial(p, 20, True),
    "poisson": rl.poisson,
    "binomial": lambda p: rl.binomial(p * 20, p),
    "gamma": standard_gamma,
}


@pytest.mark.parametrize("name", DRAWS)
def test_randomness_under_vmap(name):
    rl.manual_seed(0)
    draw, p = DRAWS[name], rl.full((2, 40), 0.5)
    assert rl.equal(*rl.vmap(draw, randomness="same")(p))
    assert not rl.equal(*rl.vmap(draw, randomness="different")(p))
    with pytest.raises(RuntimeError, match="randomness"):
        rl.vmap(draw)(p)


@pytest.mark.parametrize("name", DRAWS)
def test_a_restored_state_repeats_a_draw(name):
    rl.randn(1)
    draw, p = DRAWS[name], rl.full((40,), 0.5)
    with fork_rng():
        first = draw(p)
    with fork_rng(enabled=False):
        assert rl.equal(draw(p), first)
    assert not rl.equal(draw(p), first)


@pytest.mark.parametrize("name", [name for name in DRAWS if not name.endswith("_")])
@pytest.mark.parametrize("bad", [-1.0, math.nan])
def test_a_bad_parameter_leaves_the_stream_alone(name, bad):
    before = rl.get_rng_state()
    with pytest.raises(RuntimeError, match="pass"):
        DRAWS[name](rl.tensor([0.5] * 39 + [bad]))
    assert rl.equal(rl.get_rng_state(), before)


def test_a_bad_state_is_refused():
    generator = rl.Generator().manual_seed(0)
    with pytest.raises(RuntimeError, match="no state"):
        generator.set_state(generator.get_state()[:-1])
    with pytest.raises(TypeError, match="uint8"):
        generator.set_state(generator.get_state().float())
    assert rl.randint(10, (2,), generator=generator).tolist() == [4, 9]


@pytest.mark.parametrize(
    ("draw", "variance"), [(rl.poisson, 8), (standard_gamma, 8), (lambda x: rl.binomial(4 * x, x / 32), 6)]
)
def test_moments(draw, variance):
    rl.manual_seed(0)
    found = rl.var_mean(draw(rl.full((20000,), 8.0)))
    assert [x.item() for x in found] == pytest.approx([variance, 8], rel=0.04)


def test_a_sample_gives_its_parameters_zero_gradient():
    p = rl.full((3,), 0.5, requires_grad=True)
    (rl.bernoulli(p) + rl.normal(p, p) + rl.poisson(p)).sum().backward()
    assert p.grad.tolist() == [0, 0, 0]


@pytest.mark.parametrize("a", [0.05, 1.0, 7.0, 900.0, 1100.0, 1e6])
def test_a_gamma_sample_moves_with_its_quantile(a):
    special = pytest.importorskip("scipy.special")
    rl.manual_seed(0)
    concentration = rl.full((200,), a, dtype=rl.float64, requires_grad=True)
    sample = standard_gamma(concentration)
    sample.sum().backward()
    quantile, step = special.gammainc(a, sample.detach().numpy()), a * 1e-6
    expected = (special.gammaincinv(a + step, quantile) - special.gammaincinv(a - step, quantile)) / (2 * step)
    np.testing.assert_allclose(concentration.grad.numpy(), expected, 1e-5)
