import math

import pytest

import rushlight as rl


def test_long_scans_do_not_drift():
    assert rl.full((10**6,), 0.1).cumsum(0)[-1].item() == pytest.approx(1e5, rel=1e-6)
    assert rl.ones(5000, dtype=rl.float16).cumsum(0)[-1].item() == 5000
    assert rl.zeros(10**5).logcumsumexp(0)[-1].item() == pytest.approx(math.log(1e5), rel=1e-6)


def test_nan_holds_the_record():
    values, indices = rl.tensor([1, 1, math.nan, 5]).cummax(0)
    assert (values.isnan().tolist(), indices.tolist()) == ([False, False, True, True], [0, 1, 2, 2])


def test_masked_scores_get_no_gradient_from_logcumsumexp():
    x = rl.tensor([-math.inf, -math.inf, 0, 0], requires_grad=True)
    x.logcumsumexp(0)[2:].sum().backward()
    assert x.grad.tolist() == pytest.approx([0, 0, 1.5, 0.5])


def test_the_gradient_of_a_product_survives_its_underflow():
    x = rl.tensor([1e-30, 1e-30], requires_grad=True)
    x.prod().backward()
    assert rl.equal(x.grad, x)
