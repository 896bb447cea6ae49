"""Subclasses that are written for PyTorch's classes, and lean on their protected members."""

import pytest

import rushlight as torch
from rushlight import distributions as D
from rushlight import nn
from rushlight.distributions import constraints
from rushlight.distributions.transforms import _InverseTransform
from rushlight.distributions.utils import _standard_normal
from rushlight.testing import assert_close

FAMILIES = [x for x in vars(D).values() if isinstance(x, type) and issubclass(x, D.Distribution)]


@pytest.mark.parametrize("family", [x for x in FAMILIES if "__init__" in vars(x) and x is not D.Distribution])
def test_skipping_a_familys_init_reaches_that_of_its_public_parent(family):
    parent = next(base for base in family.__mro__[1:] if "__init__" in vars(base))
    assert parent in FAMILIES


def test_a_subclass_expands_itself_by_way_of_the_base_class():
    class Mine(D.Normal):
        def expand(self, batch_shape, _instance=None):
            new = self._get_checked_instance(Mine, _instance)
            new.loc, new.scale = self.loc.expand(batch_shape), self.scale.expand(batch_shape)
            super(D.Normal, new).__init__(batch_shape, validate_args=False)
            return new

    assert Mine(0.0, 1.0).expand([2, 3]).sample().shape == (2, 3)


def test_expand_broadcasts_the_parameters_that_a_subclass_does_not_list():
    class Ranked(D.Categorical):
        arg_constraints = {"score": constraints.real}  # noqa: RUF012

        def __init__(self, score):
            self.score = score
            super().__init__(logits=score[..., None] * torch.arange(3))

        def expand(self, batch_shape, _instance=None):
            return super().expand(batch_shape, self._get_checked_instance(Ranked, _instance))

    wide = Ranked(torch.tensor(0.5)).expand([4])
    assert (wide.score.shape, wide.logits.shape, wide.sample().shape) == ((4,), (4, 3), (4,))


@pytest.mark.parametrize(
    ("family", "names"),
    [
        (D.LogNormal, "loc scale"),
        (D.HalfNormal, "scale"),
        (D.HalfCauchy, "scale"),
        (D.InverseGamma, "concentration rate"),
    ],
)
def test_a_transformed_family_keeps_its_parameters_in_its_base(family, names):
    values = {name: torch.tensor(3.0 + i) for i, name in enumerate(names.split())}
    changed = family(**dict.fromkeys(values, 1.0))
    vars(changed.base_dist).update(values)
    assert {name: getattr(changed, name) for name in values} == values
    assert_close(changed.entropy(), family(**values).entropy())


@pytest.mark.parametrize(
    ("family", "is_discrete", "event_dim"),
    [
        (D.Uniform, False, 0),
        (D.Pareto, False, 0),
        (D.Binomial, True, 0),
        (D.Categorical, True, 0),
        (D.Multinomial, True, 1),
    ],
)
def test_a_class_tells_what_it_can_of_a_support_that_depends_on_parameters(family, is_discrete, event_dim):
    assert constraints.is_dependent(family.support)
    assert (family.support.is_discrete, family.support.event_dim) == (is_discrete, event_dim)


def test_a_normal_over_vectors_may_be_shown_as_one_over_matrices():
    class OverMatrices(D.MultivariateNormal):
        event_shape = torch.Size([2, 2])

        def _extended_shape(self, sample_shape=()):
            return torch.Size((*sample_shape, 2, 2))

    arguments, x = (torch.zeros(4), 2 * torch.eye(4)), _standard_normal([4], torch.float32, "cpu")
    shown, plain = OverMatrices(*arguments), D.MultivariateNormal(*arguments)
    assert_close(shown.log_prob(x), plain.log_prob(x))
    assert_close(
        (shown.variance, shown.scale_tril, shown.entropy()), (plain.variance, plain.scale_tril, plain.entropy())
    )


def test_independent_follows_its_base():
    base = D.Normal(torch.zeros(2), 1)
    whole = D.Independent(base, 1)
    base.has_rsample = False
    assert not whole.has_rsample


def test_register_kl_takes_any_class():
    class Mixin:
        pass

    class Mine(D.Distribution, Mixin):
        pass

    D.register_kl(Mine, Mixin)(lambda p, q: torch.tensor(7.0))
    assert D.kl_divergence(Mine(validate_args=False), Mine(validate_args=False)) == 7
    with pytest.raises(TypeError, match="pass classes"):
        D.register_kl(Mine, "Mixin")


class Shift(D.Transform, nn.Module):
    """It has neither a domain nor a codomain."""

    def __init__(self):
        super().__init__(cache_size=1)
        self.by = nn.Parameter(torch.ones(()))

    def _call(self, x):
        return x + self.by

    def _inverse(self, y):
        return y - self.by


def test_a_subclass_reads_and_clears_the_cache():
    shift, x = Shift(), torch.zeros(2)
    y = shift(x)
    assert shift._cached_x_y[0] is x and shift._cached_x_y[1] is y and shift._inv_call(y) is x
    shift._cached_x_y = None, None
    assert shift(x) is not y


def test_a_transform_without_a_domain_can_be_inverted_and_composed():
    assert isinstance(Shift().inv, _InverseTransform)
    assert D.ComposeTransform([Shift(), Shift()]).inv(torch.zeros(2)).tolist() == [-2, -2]


def test_the_inverse_of_a_correlation_factor_does_not_read_the_diagonal():
    transform, x = D.CorrCholeskyTransform(), torch.tensor([0.3, -1.2, 0.7])
    assert_close(transform.inv(transform(x).tril(-1)), x)


def test_the_private_gamma_draw_is_that_of_the_family():
    concentration = torch.tensor([0.5, 3.0], requires_grad=True)
    torch.manual_seed(0)
    drawn = torch._standard_gamma(concentration)
    torch.manual_seed(0)
    assert drawn.requires_grad and drawn.equal(D.Gamma(concentration, 1).rsample())


def test_a_method_that_was_attached_to_an_instance_follows_it_through_expand():
    normal = D.Normal(0.0, 1.0)
    normal.draw = (lambda self: self.sample()).__get__(normal)
    assert normal.expand([4]).draw().shape == (4,)
