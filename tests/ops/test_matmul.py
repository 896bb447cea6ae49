import numpy as np
import pytest

import rushlight as torch


@pytest.mark.parametrize(("m", "k", "n"), [(10, 16, 8191), (3001, 30, 7), (1, 300_000, 2), (70, 71, 72)])
@pytest.mark.parametrize("dtype", [np.float64, np.int64, np.complex128])
def test_a_product_in_strips(m, k, n, dtype):
    rng = np.random.default_rng(0)
    x, y = rng.integers(-9, 9, (m, k)).astype(dtype), rng.integers(-9, 9, (n, k)).astype(dtype).T
    np.testing.assert_array_equal((torch.from_numpy(x) @ torch.from_numpy(y)).numpy(), x @ y, strict=True)


def test_large_integer_products_are_exact_and_wrap_around():
    rng = np.random.default_rng(0)
    for dtype, high in (np.uint8, 255), (np.int32, 1 << 20), (np.int64, 1 << 23), (np.int64, 1 << 40):
        x = rng.integers(-high * (dtype != np.uint8), high, (70, 70), dtype)
        np.testing.assert_array_equal((torch.from_numpy(x) @ torch.from_numpy(x)).numpy(), x @ x, strict=True)
