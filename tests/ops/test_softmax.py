import math

import pytest

import rushlight as rl


def test_large_scores_do_not_overflow():
    x = rl.tensor([1e4, 0, -math.inf])
    assert x.softmax(0).tolist() == [1, 0, 0]
    assert x.log_softmax(0).tolist() == [0, -1e4, -math.inf]
    assert x.logsumexp(0).item() == 1e4


def test_logsumexp_of_infinities_and_of_nothing():
    assert rl.tensor([[math.inf, 0], [-math.inf, -math.inf]]).logsumexp(1).tolist() == [math.inf, -math.inf]
    assert rl.ones(0).logsumexp(0).item() == -math.inf


@pytest.mark.parametrize("dtype", [rl.float16, rl.float32])
def test_a_long_slice_is_normalised_accurately(dtype):
    assert rl.zeros(8192, 2, dtype=dtype).softmax(0).unique().tolist() == [1 / 8192]
