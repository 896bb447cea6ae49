"""The float8 dtypes store and convert numbers. An operator either gives the right answer for them, or refuses."""

import numpy as np
import pytest

import rushlight as torch
from rushlight.func.trees import leaves, map_leaves
from tests.table import ROWS, realise

NAN, INF = torch.nan, torch.inf
EDGES = [1e9, -1e9, INF, NAN, 500, 0, -1, 0.75]
CONVERTED = {
    torch.float8_e4m3fn: [448, -448, 448, NAN, 448, 0, -1, 0.75],
    torch.float8_e4m3fnuz: [NAN, NAN, NAN, NAN, NAN, 0, -1, 0.75],
    torch.float8_e5m2: [INF, -INF, INF, NAN, 512, 0, -1, 0.75],
    torch.float8_e5m2fnuz: [NAN, NAN, NAN, NAN, 512, 0, -1, 0.75],
    torch.float8_e8m0fnu: [2**30, 2**30, NAN, NAN, 512, 2**-127, 1, 1],
}


@pytest.mark.parametrize("dtype", CONVERTED, ids=str)
def test_edges(dtype, path):
    expected = np.float32(CONVERTED[dtype])
    for x in torch.tensor(EDGES).to(dtype), torch.tensor(EDGES, dtype=dtype), torch.tensor(EDGES).double().to(dtype):
        np.testing.assert_array_equal(x.float().numpy(), expected)
        assert x.isnan().tolist() == np.isnan(expected).tolist()
        assert x.hasnan()
        assert x.nonzero()[:, 0].tolist() == expected.nonzero()[0].tolist()
        assert x.count_nonzero() == np.count_nonzero(expected)


@pytest.mark.parametrize("dtype", CONVERTED, ids=str)
def test_limits_are_those_of_the_bits(dtype):
    numbers = torch.arange(256).byte().view(dtype).double()
    finite, limits = numbers[numbers.isfinite()], torch.finfo(dtype)
    assert (limits.min, limits.max, limits.eps) == (finite.min(), finite.max(), finite[finite > 1].min() - 1)


def test_gradients_flow_through_conversions():
    x = torch.ones(2, requires_grad=True)
    (x.to(torch.float8_e5m2).float() * 3).sum().backward()
    assert x.grad.tolist() == [3, 3]


def test_no_promotion():
    with pytest.raises(RuntimeError, match="no common dtype"):
        torch.ones(2).to(torch.float8_e5m2) + torch.ones(2)


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2], ids=str)
@pytest.mark.parametrize(
    "row", [row for row in ROWS if not row.random and row.name != "nextafter"], ids=lambda row: row.name
)
def test_an_operator_is_right_or_refuses(row, dtype):
    def run(sample, to):
        def converted(x):
            x = torch.from_numpy(x) if isinstance(x, np.ndarray) else x
            return x.to(dtype).to(to) if isinstance(x, torch.Tensor) and x.dtype is torch.float64 else x

        args, kwargs = map_leaves(converted, realise(sample))
        return leaves((row.call or row.operator)(*args, **kwargs))

    for sample in row.samples:
        try:
            found = run(sample, dtype)
        except (RuntimeError, TypeError, ValueError):
            continue
        for a, b in zip(found, run(sample, torch.float32)):
            if isinstance(a, torch.Tensor) and a.shape == b.shape:
                np.testing.assert_allclose(a.cdouble().numpy(), b.to(a.dtype).cdouble().numpy(), 1e-5, 1e-6)
