import pytest

import rushlight as rl


def test_equal_elements_have_no_spread_and_a_zero_gradient():
    x = rl.full((1001, 2), 0.1, requires_grad=True)
    spread = x.std(0)
    spread.sum().backward()
    assert (spread.tolist(), x.grad.any().item()) == ([0, 0], False)


def test_a_large_mean_costs_no_accuracy():
    assert (rl.tensor([1.0, 2.0, 3.0]) + 1e7).var().item() == 1
    assert rl.tensor([-3e4, 0, 3e4], dtype=rl.float16).std().item() == 3e4


@pytest.mark.parametrize("measure", [rl.var, rl.std, rl.cov])
def test_one_element_warns(measure):
    with pytest.warns(UserWarning, match="degrees of freedom") as caught:
        assert measure(rl.ones(1)).isnan()
    assert [warning.filename for warning in caught] == [__file__]


def test_a_bool_in_place_of_dim_means_unbiased():
    assert rl.tensor([1.0, 3.0]).var(False).item() == 1
    with pytest.raises(TypeError, match="one tuple"):
        rl.ones(2, 3).var(0, 1)


@pytest.mark.parametrize("dtype", [rl.bfloat16, rl.float32, rl.complex64])
@pytest.mark.parametrize("length", [5, 40_000])
@pytest.mark.parametrize("dim", [0, 1])
def test_a_deviation_whose_square_leaves_float32(dtype, length, dim):
    x = (rl.linspace(-1, 1, length) * rl.tensor([[1e20], [1], [1e-25], [0], [3e38]])).to(dtype)
    x = x.movedim(1, dim).contiguous()
    expected = x.to(rl.complex128).std(dim).to(dtype.to_real())
    rl.testing.assert_close(x.std(dim), expected, rtol=1e-5, atol=0)
    rl.testing.assert_close(rl.std_mean(x, dim, keepdim=True)[0].squeeze(dim), expected, rtol=1e-5, atol=0)


@pytest.mark.parametrize("scale", [1e20, 1e-25])
def test_the_gradient_of_a_deviation_does_not_depend_on_the_scale(scale):
    x = rl.tensor([-scale, 0, scale], requires_grad=True)
    x.std().backward()
    assert x.grad.tolist() == pytest.approx([-0.5, 0, 0.5])


def test_a_variance_whose_sum_of_squares_leaves_float32():
    assert rl.tensor([-1e19, 1e19]).repeat(50).var(correction=0).item() == pytest.approx(1e38)


def test_histc_over_a_range_that_float32_cannot_measure():
    assert rl.tensor([-3e38, 0, 1e20, 3e38]).histc(3).tolist() == [1, 2, 1]
