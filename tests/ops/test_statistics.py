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
