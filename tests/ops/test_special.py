"""The special functions that are computed here, held against SciPy over their whole range."""

import math
import sys

import numpy as np
import pytest
from scipy import special

import rushlight as torch
from rushlight.ops.erf import normal_cdf


def between(low, high):
    return np.random.default_rng(0).uniform(low, high, 10_000)


TINY = 10 ** between(-300, 0)
pytestmark = pytest.mark.usefixtures("path")


@pytest.mark.parametrize(
    ("name", "reference", "x"),
    [
        ("erf", np.vectorize(math.erf), np.r_[between(-7, 7), TINY]),
        ("erfc", np.vectorize(math.erfc), between(-7, 26)),
        ("erfcx", special.erfcx, np.r_[between(-1, 40), 1 / TINY]),
        ("erfinv", special.erfinv, np.r_[between(-1, 1), TINY, 1 - 10 ** between(-15, 0)]),
        ("ndtr", special.ndtr, between(-2, 9)),
        ("ndtri", special.ndtri, np.r_[between(0, 1), TINY]),
        ("log_ndtr", special.log_ndtr, between(-100, 1)),
        ("gammaln", special.gammaln, np.r_[between(2.5, 30), TINY / 2, 3 / TINY]),
        ("digamma", special.digamma, np.r_[between(1.3, 1.6), between(2, 30), TINY, 2 / TINY]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_double_precision_is_within_a_few_ulp(name, reference, x):
    np.testing.assert_array_max_ulp(getattr(torch.special, name)(torch.from_numpy(x)).numpy(), reference(x), 16)


def test_single_precision_erf_is_within_an_ulp_and_never_beyond_one():
    x = np.linspace(-10, 10, 200_001, dtype=np.float32)
    found = torch.from_numpy(x).erf().numpy()
    np.testing.assert_array_max_ulp(found, special.erf(x), 1)
    assert (found.min(), found.max()) == (-1, 1)


@pytest.mark.parametrize("name", ["erf", "erfc", "erfcx", "erfinv", "ndtr", "ndtri", "log_ndtr", "gammaln", "digamma"])
def test_single_precision_is_within_an_ulp(name):
    x = np.r_[between(-1, 1), between(0, 30), 1 - 2 ** between(-24, 0), 2 ** between(-149, 127)].astype(np.float32)
    if name not in ("gammaln", "digamma"):  # beside their negative zeros, reflection leaves an absolute error
        x = np.r_[x, -x]
    x = x[x > -0.25] if name == "digamma" else x
    with np.errstate(over="ignore"):
        expected = getattr(special, name)(x.astype(np.float64)).astype(np.float32)
    found = getattr(torch.special, name)(torch.from_numpy(x)).numpy()
    np.testing.assert_array_equal(np.isnan(found), np.isnan(expected))
    np.testing.assert_array_max_ulp(np.nan_to_num(found), np.nan_to_num(expected), 1)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-7), (np.float64, 1e-11)])  # SciPy is that far off
def test_gamma_functions_of_negative_numbers(dtype, tolerance):
    x = np.r_[between(-30, 12), -0.5, 0.5, -10.5, 10].astype(dtype)
    wide, tensor = x.astype(np.float64), torch.from_numpy(x)
    np.testing.assert_allclose(tensor.lgamma(), special.gammaln(wide), tolerance, tolerance)
    np.testing.assert_allclose(tensor.digamma(), special.digamma(wide), tolerance, tolerance)
    np.testing.assert_allclose(tensor.polygamma(1), special.polygamma(1, wide), tolerance)


def test_the_normal_distribution_of_gelu_rises_from_exactly_zero_to_exactly_one():
    x = np.r_[-np.inf, np.linspace(-40, 40, 80_001), np.inf].astype(np.float32)
    found = normal_cdf(x)
    np.testing.assert_allclose(found, special.ndtr(x.astype(np.float64)), rtol=0, atol=1.2e-7)
    assert (found[0], found[-1]) == (0, 1)
    assert (np.diff(found) >= 0).all()


def test_lgamma_keeps_its_digits_beside_its_zeros():
    step = 2.0**-50
    found = torch.tensor([1 + step, 2 + step], dtype=torch.float64).lgamma()
    np.testing.assert_allclose(found, [-np.euler_gamma * step, (1 - np.euler_gamma) * step], rtol=1e-14)


@pytest.mark.parametrize("name", ["erf", "erfc", "erfcx", "erfinv", "ndtr", "ndtri", "log_ndtr", "digamma", "entr"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_poles_ends_and_nan(name, dtype):
    x = np.array([0, -0.0, 1, -1, 2, -2.5, 1e30, np.inf, -np.inf, np.nan], dtype)
    np.testing.assert_allclose(getattr(torch.special, name)(torch.from_numpy(x)), getattr(special, name)(x), rtol=1e-6)


def test_empty_and_transposed_inputs_keep_their_layout():
    assert torch.empty(0, 3).lgamma().shape == (0, 3)
    x = torch.linspace(0.1, 20, 30_000).view(100, 300)
    assert x.T.lgamma().stride() == (1, 300)
    assert torch.equal(x.T.lgamma(), x.lgamma().T)


def test_only_the_rare_functions_need_scipy(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.special", None)
    x = torch.tensor([0.25], requires_grad=True)
    for name in "erf", "erfc", "erfinv", "ndtr", "ndtri", "log_ndtr", "gammaln", "digamma":
        assert torch.autograd.grad(getattr(torch.special, name)(x), x)[0].isfinite()
    with pytest.raises(ImportError, match=r"bessel_j0.*rushlight\[scipy\]"):
        torch.special.bessel_j0(x)


def test_a_derivative_with_no_closed_form_is_refused():
    shape = torch.tensor(2.0, requires_grad=True)
    with pytest.raises(NotImplementedError, match="igamma"):
        torch.igamma(shape, torch.tensor(1.0)).backward()


def test_erfinv_in_float32_is_within_a_rounding_up_to_the_ends():
    x = np.r_[np.linspace(-1, 1, 20001), 1 - 2.0 ** -np.arange(25), 1e-30, 1.5, np.inf, np.nan].astype(np.float32)
    exact = special.erfinv(x.astype(np.float64))
    np.testing.assert_allclose(torch.from_numpy(x).erfinv().numpy(), exact, rtol=0.55 * 2.0**-23)  # 0.55 ulp
    assert torch.tensor(-0.0).erfinv().signbit()
