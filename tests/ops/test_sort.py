import math

import numpy as np
import pytest

import rushlight as rl


@pytest.mark.parametrize("dtype", [rl.float16, rl.bfloat16, rl.float32])
def test_nan_is_the_largest_and_ties_keep_their_order(dtype):
    x = rl.tensor([1, math.nan, 1, 2], dtype=dtype)
    assert (x.argsort().tolist(), x.argsort(descending=True).tolist()) == ([0, 2, 3, 1], [1, 3, 0, 2])
    assert (x.topk(2).indices.tolist(), x.topk(3, largest=False).indices.tolist()) == ([1, 3], [0, 2, 3])
    assert (x.median(0).indices.item(), x.nanmedian().item(), x.kthvalue(3).values.item()) == (1, 1, 2)
    assert (x.quantile(0).isnan().item(), x.nanquantile(0.75).item()) == (True, 1.5)


def test_integers_at_the_ends_of_their_range():
    assert rl.tensor([0, -128, 127], dtype=rl.int8).sort(descending=True).values.tolist() == [127, 0, -128]
    assert rl.tensor([0, 255, 1], dtype=rl.uint8).topk(2).values.tolist() == [255, 1]


def test_equal_medians_share_the_gradient():
    x = rl.tensor([2.0, 1, 2, math.nan], requires_grad=True)
    x.nanmedian().backward()
    assert x.grad.tolist() == [0.5, 0, 0.5, 0]


def test_every_nan_is_distinct():
    assert rl.tensor([math.nan, 1, math.nan, 1]).unique(return_counts=True)[1].tolist() == [2, 1, 1]


@pytest.mark.parametrize("high", [50, 1 << 31, 1 << 40])
def test_long_rows_of_int64_sort_stably(high):
    x = np.random.default_rng(0).integers(-high, high, (2, 1000))
    np.testing.assert_array_equal(rl.from_numpy(x).argsort().numpy(), x.argsort(kind="stable"))
    np.testing.assert_array_equal(rl.from_numpy(x).argsort(descending=True).numpy(), (-x).argsort(kind="stable"))
