"""A seed gives PyTorch's numbers, and leaves the stream where PyTorch leaves it."""

import itertools

import pytest

from tests.oracle.twins import FLOATS, Twins


@pytest.mark.parametrize(
    "draw",
    [
        "torch.rand(n, dtype=dtype)",
        "torch.randn(n, dtype=dtype)",
        "torch.empty(n, 2, dtype=dtype).T.normal_(1, 2)",
        "torch.empty(n, 2, dtype=dtype).T.uniform_(-1, 2)",
        "torch.randn_like(torch.empty(n, 2, dtype=dtype))",
        "torch.randint(-5, 2**n, (n,))",
        "torch.randperm(n)",
    ],
)
def test_same_numbers(draw):
    for dtype, n in itertools.product([*FLOATS, "complex64", "complex128"], (0, 1, 5, 15, 16, 17, 40)):
        twins = Twins(f"n, dtype = {n}, torch.{dtype}", "torch.manual_seed(n)")
        assert twins.disagreement(f"{draw}, torch.rand(2)") is None, (dtype, n)
