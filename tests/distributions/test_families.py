"""Each family, held against quadrature and against its own samples."""

import copy
import itertools
import math
import pickle

import pytest

import rushlight as torch
from rushlight import distributions as D
from rushlight.distributions import constraints
from rushlight.testing import assert_close
from tests.distributions.cases import COUNTS, DISTRIBUTIONS, LINE, VECTORS, build, defined

DRAWS = 20_000


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_mean(samples, expected):
    error = (samples.mean(0) - expected).abs()
    assert (error <= 5 * samples.std(0) / math.sqrt(len(samples)) + 1e-9).all(), (samples.mean(0), expected)


@pytest.mark.parametrize("source", LINE)
def test_a_density_integrates_to_its_cdf_and_to_one(source):
    d, _ = build(torch, source)
    x = d.sample((DRAWS,)).sort(0).values  # dense where the density is
    areas = d.log_prob((x[1:] + x[:-1]) / 2).exp() * x.diff(dim=0)
    assert_close(areas.sum(0), torch.ones(2).double(), atol=2e-3, rtol=0)
    middle = x[DRAWS // 3]
    if (chance := defined(d.cdf, middle)) is not None:
        assert_close(chance, areas[: DRAWS // 3].sum(0), atol=2e-3, rtol=0)
        if (quantile := defined(d.icdf, chance)) is not None:
            assert_close(quantile, middle)


@pytest.mark.parametrize("source", COUNTS)
def test_masses_sum_to_one_and_match_frequencies(source):
    d, _ = build(torch, source)
    values = d.enumerate_support() if d.has_enumerate_support else torch.arange(100.0).double()[:, None]
    masses = d.log_prob(values).exp()
    assert_close(masses.sum(0), torch.ones(2).double())
    assert_close((d.sample((DRAWS, 1)) == values).double().mean(0), masses, atol=0.015, rtol=0)
    assert_close(d.log_prob(d.mode).exp(), masses.amax(0))


@pytest.mark.parametrize("source", DISTRIBUTIONS)
def test_samples_have_the_moments_and_entropy(source):
    d, _ = build(torch, source)
    x = d.sample((DRAWS,))
    assert x.shape == (DRAWS, 2, *d.event_shape) and not x.requires_grad and d.support.check(x).all()
    if (mean := defined(lambda: d.mean)) is not None and mean.isfinite().all():
        assert_mean(x, mean)
        assert_mean((x - mean).square(), d.variance)
    if (entropy := defined(d.entropy)) is not None:
        assert_mean(-d.log_prob(x), entropy)


@pytest.mark.parametrize("source", LINE + VECTORS)
def test_rsample_carries_the_gradient_of_the_mean(source):
    d, leaves = build(torch, source)
    if not d.has_rsample:
        with pytest.raises(NotImplementedError, match="rsample"):
            d.rsample()
        return
    x = d.rsample((DRAWS,))
    assert x.requires_grad
    if (mean := defined(lambda: d.mean)) is not None and mean.isfinite().all():
        ours, exact = (
            torch.autograd.grad(m.flatten()[0], leaves, retain_graph=True, materialize_grads=True)
            for m in (x.mean(0), mean)
        )
        assert_close(ours, exact, atol=0.03, rtol=0.03)


@pytest.mark.parametrize("source", DISTRIBUTIONS)
def test_expand_and_pickle_keep_the_density(source):
    with torch.no_grad():
        d, _ = build(torch, source)
        twin, wide = pickle.loads(pickle.dumps(d)), d.expand((3, 2))
    x = wide.sample()
    assert type(wide) is type(d) and x.shape == (3, 2, *d.event_shape)
    assert_close(wide.log_prob(x[0]), twin.log_prob(x[0]).expand(3, 2))


def test_every_divergence_matches_sampling():
    checked = 0
    for group in (LINE, COUNTS, VECTORS):
        ps, qs = ([build(torch, source, stretch)[0] for source in group] for stretch in (1, 0.8))
        for p, q in itertools.product(ps, qs):
            if p.event_shape != q.event_shape or (divergence := defined(D.kl_divergence, p, q)) is None:
                continue
            x, checked = p.sample((4000,)), checked + 1
            if divergence.isfinite().all():
                assert_mean(p.log_prob(x) - q.log_prob(x), divergence)
            else:
                assert not divergence.isnan().any() and q.support.check(x)[:, divergence.isfinite()].all()
    assert checked > 100


@pytest.mark.parametrize("source", ["Kumaraswamy(t(2, 3), t(1.5, 4))", "GeneralizedPareto(0, 1, t(-2, 0.5))"])
def test_no_sample_is_likelier_than_the_mode(source):
    d, _ = build(torch, source)
    assert (d.log_prob(d.sample((1000,))) <= d.log_prob(d.mode)).all()


def test_von_mises():
    d = D.VonMises(torch.tensor([1.0, -9.0, 0.0]).double(), torch.tensor([0.01, 3.0, 1e4]).double())
    angles, x = torch.arange(4000.0).double()[:, None] * math.tau / 4000, d.sample((DRAWS,))
    assert_close(d.log_prob(angles).exp().mean(0) * math.tau, torch.ones(3).double())
    assert_mean((x - d.mean).sin(), 0)
    assert_mean(1 - (x - d.mean).cos(), d.variance)
    assert x.abs().max() <= math.pi and d.expand((2, 3)).sample().shape == (2, 3)


@pytest.mark.parametrize("make", [lambda x: D.GeneralizedPareto(0, 1, x), lambda x: D.ContinuousBernoulli(logits=x)])
@pytest.mark.parametrize("tilt", [0, 1e-4, -0.0039, 0.0041])
def test_a_series_takes_over_smoothly(make, tilt):
    def answers(x):
        d, value = make(x), x.new_tensor(0.7)
        return torch.stack([d.mean, d.variance, d.entropy(), d.log_prob(value), d.cdf(value), d.icdf(value)])

    x = torch.tensor(tilt, dtype=torch.float64)
    above, below = answers(x + 1e-3), answers(x - 1e-3)
    assert_close(answers(x.float()), (above + below).float() / 2, atol=1e-4, rtol=0)
    assert_close(torch.func.jacrev(answers)(x), (above - below) / 2e-3, atol=1e-4, rtol=0)


def test_a_wishart_draw_that_is_singular_is_drawn_again():
    d = D.Wishart(1.3, torch.eye(2))
    assert not d.support.check(d.rsample((500,), max_try_correction=0)).all()
    assert d.support.check(d.rsample((500,))).all()


def test_a_small_concentration_still_lands_in_a_corner():
    assert D.Dirichlet(torch.full((3,), 1e-4)).sample((1000,)).amax(-1).mean() > 0.99


def test_masked_categories_leave_gradients_finite():
    logits = torch.tensor([0.0, 1.0, -math.inf], requires_grad=True)
    d = D.Categorical(logits=logits)
    (d.entropy() + D.kl_divergence(d, D.Categorical(logits=logits.detach() * 2))).backward()
    assert logits.grad.isfinite().all() and logits.grad[0] != 0


@pytest.mark.parametrize(
    "source",
    [
        "Normal(0, -1)", "Normal([0], 1)", "Uniform(1, 0)", "Bernoulli()", "Bernoulli(0.5, 0.5)", "Geometric(0.0)",
        "Categorical(t(-1, 2))", "Beta(0, 1)", "MultivariateNormal(t(0, 0), t([1, 2], [2, 1]))", "Chi2(-1)",
        "MultivariateNormal(t(0, 0), scale_tril=t([1, 1], [0, 1]))", "Independent(Normal(0, 1), 1)", "LogNormal(0, 0)",
        "Exponential(1).log_prob(t(-1))", "Normal(t(0, 1), 1).log_prob(t(1, 2, 3))", "Normal(0, 1).log_prob(0.5)",
        "Wishart(1, t([1, 0], [0, 1]))", "Wishart(3, t(1, 2))", "LKJCholesky(1)", "VonMises(0, 0)", "Kumaraswamy(0, 1)",
    ],
)  # fmt: skip
def test_bad_input(source):
    with pytest.raises(ValueError, match=r"^\w+: "):
        build(torch, source)


def test_validation_can_be_turned_off(monkeypatch):
    assert D.Normal(0, -1, validate_args=False).scale == -1
    monkeypatch.setattr(D.Distribution, "_validate_args", True)
    D.Distribution.set_default_validate_args(False)
    assert D.Uniform(0, 1).log_prob(torch.tensor(2.0)) == -math.inf


class Wait(D.ExponentialFamily):
    arg_constraints = {"rate": constraints.positive}  # noqa: RUF012
    _mean_carrier_measure = 0

    def __init__(self, rate):
        self.rate = rate
        super().__init__(rate.shape)

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self):
        return constraints.positive

    @property
    def _natural_params(self):
        return (-self.rate,)

    def _log_normalizer(self, x):
        return -(-x).log()


def test_a_subclass_gets_entropy_and_divergence_from_autograd():
    a, b = torch.tensor([0.5, 2.0], requires_grad=True), torch.tensor([[1.5], [3.0]])
    ours, known = (family(a).entropy() + D.kl_divergence(family(a), family(b)) for family in (Wait, D.Exponential))
    assert_close((ours, *torch.autograd.grad(ours.sum(), a)), (known, *torch.autograd.grad(known.sum(), a)))
    assert constraints.is_dependent(Wait.support) and copy.copy(Wait(b)).support is constraints.positive
    with pytest.raises(NotImplementedError, match="override expand"):
        Wait(a).expand((3, 2))


def test_the_closest_registered_divergence_wins():
    class Special(D.Normal):
        pass

    p, q = Special(0, 1), D.Normal(1, 1)
    assert D.kl_divergence(p, q) == 0.5
    D.register_kl(Special, D.Normal)(lambda p, q: p.scale * 7)
    assert D.kl_divergence(p, q) == 7 and D.kl_divergence(q, p) == 0.5


def test_deep_paths():
    from rushlight.distributions.normal import Normal

    from rushlight.distributions.kl import kl_divergence

    assert Normal is D.Normal and kl_divergence is D.kl_divergence
    assert torch.distributions.categorical.Categorical is D.Categorical


def test_many_short_rows_draw_as_they_would_among_long_ones():
    weights = torch.arange(600.0).view(200, 3) % 7
    drawn = []
    for rows in weights, torch.nn.functional.pad(weights, (0, 600)):
        torch.manual_seed(0)
        drawn.append(D.Categorical(rows).sample((5,)))
    assert drawn[0].equal(drawn[1]) and weights.T.gather(0, drawn[0]).all()
