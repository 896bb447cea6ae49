"""What the table's random samples miss in the elementwise operators: edges, dtypes and refusals."""

import math

import numpy as np
import pytest

import rushlight as torch


def gradient(function, *values):
    x = torch.tensor(values, requires_grad=True)
    return torch.autograd.grad(function(x).sum(), x)[0].tolist()


def test_clamp_passes_the_gradient_on_its_bounds():
    assert gradient(lambda x: x.clamp(0, 1), -1.0, 0.0, 1.0, 2.0) == [0, 1, 1, 0]


def test_clamp_promotes_and_keeps_nan():
    assert torch.arange(3).clamp(0.5).tolist() == [0.5, 1, 2]
    assert torch.tensor([math.nan]).clamp(0, 1).isnan()
    assert torch.ones(1).clamp(max=math.nan).isnan()


def test_lerp_reaches_its_ends_exactly():
    start, end = torch.tensor([1e10]), torch.tensor([1e-10])
    for weight, expected in (0, start), (1, end), (torch.zeros(1), start), (torch.ones(1), end):
        assert torch.equal(start.lerp(end, weight), expected)


def test_sigmoid_saturates_without_a_warning():
    assert torch.tensor([-1e4, 1e4]).sigmoid().tolist() == [0, 1]
    assert gradient(torch.sigmoid, -1e4, 1e4) == [0, 0]


def test_half_types_round_once():
    x = torch.tensor([300.0], dtype=torch.float16)
    assert torch.addcmul(x, x, x, value=-1 / 600).item() == 150
    assert x.round(decimals=3).item() == 300


def test_ldexp_does_not_overflow_on_the_way():
    assert torch.ldexp(torch.tensor([2.0**-100]), torch.tensor([200])).item() == 2.0**100


def test_complex_log1p_keeps_a_tiny_real_part():
    assert torch.tensor(1e-20 + 0j, dtype=torch.complex128).log1p().item() == pytest.approx(1e-20, abs=0, rel=1e-15)


def test_xlogy_of_zero_is_zero_unless_the_other_is_nan():
    found = torch.xlogy(0, torch.tensor([0, -1, math.inf, math.nan]))
    assert found[:3].tolist() == [0, 0, 0] and found[3].isnan()


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda x: x.clamp_(), RuntimeError),
        (lambda x: x.clamp_(0.5), RuntimeError),
        (lambda x: x.clamp_(max=300), RuntimeError),
        (lambda x: x.sigmoid_(), RuntimeError),
        (lambda x: x.fmod_(0), RuntimeError),
        (lambda x: x.addcdiv_(x, x), RuntimeError),
        (lambda x: x.addcmul_(x, x[:2]), RuntimeError),
        (lambda x: x.lerp_(x.float(), 0.5), RuntimeError),
        (lambda x: x.float_power_(2), RuntimeError),
        (lambda x: x.gcd_(2), TypeError),
        (lambda x: x.frac_(), NotImplementedError),
    ],
)
def test_a_refusal_changes_nothing(call, error):
    x = torch.tensor([1, 2, 3], dtype=torch.int8)
    with pytest.raises(error):
        call(x)
    assert x.tolist() == [1, 2, 3]


@pytest.mark.skipif(
    np.signbit(np.maximum(-0.0, 0.0)) == np.signbit(np.maximum(0.0, -0.0)), reason="this CPU orders zeros"
)
def test_the_first_of_two_zeros_stays(path):
    x = torch.tensor([-0.0, 0.0]).repeat(1, 40, 20)
    for result in x.clamp(min=0), x.clamp(max=0), x.clamp(-x, -x):
        assert result.signbit().equal(x.signbit())
    assert torch.nn.functional.max_pool2d(x, 2).signbit().all()


@pytest.mark.parametrize("function", [torch.neg, torch.sqrt, torch.nn.functional.hardshrink])
def test_an_expanded_half_tensor_gives_a_contiguous_result(path, function):
    assert function(torch.ones(2, 1, 3).half().expand(2, 4, 3)).is_contiguous()


def test_the_logistic_loss_is_laid_out_like_its_target(path):
    loss, plain, turned = torch.nn.BCEWithLogitsLoss(reduction="none"), torch.ones(3, 4), torch.ones(4, 3).T
    assert loss(turned, plain).stride() == plain.stride() and loss(plain, turned).stride() == turned.stride()
