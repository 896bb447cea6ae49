"""Every pair of dtypes, ranks and Python numbers gives PyTorch's dtype, values or exception."""

import itertools

import pytest

from tests.oracle.twins import DTYPES, Twins

VECTORS = [f"torch.tensor([1, 2, 3]).to(torch.{dtype})" for dtype in DTYPES]
TENSORS = VECTORS + [f"torch.tensor(2).to(torch.{dtype})" for dtype in DTYPES]
NUMBERS = ["True", "2", "-1", "300", "2.5", "-1.5", "nan", "np.float64(2.5)", "np.int8(2)"]
PUT = "def put(x, key, value):\n    x = x.clone()\n    x[key] = value\n    return x"


def disagreements(expression, *pairings):
    twins = Twins("mask = torch.tensor([True, False, True])", PUT)
    for a, b in itertools.chain.from_iterable(itertools.product(*pairing) for pairing in pairings):
        twins.run(f"a, b = {a}, {b}")
        problem = twins.disagreement(expression)
        if problem and "ComplexHalf" not in problem and "complex32" not in problem:  # a dtype that we lack
            yield a, b, problem


@pytest.mark.parametrize(
    "expression",
    [
        *[f"a {operator} b" for operator in ("+", "-", "*", "/", "//", "%", "**", "&", "|", "<<", "==")],
        "torch.where(mask, a, b)",
        "torch.result_type(a, b)",
        "torch.add(a, b, alpha=2)",
        "torch.div(a, b, rounding_mode='trunc')",
    ],
)
def test_tensors_and_numbers(expression):
    assert list(disagreements(expression, (TENSORS, [*TENSORS, *NUMBERS, "2j"]), (NUMBERS, TENSORS))) == []


def test_order_differs_only_where_pytorch_wraps_a_number_around():
    found = disagreements("a < b", (TENSORS, [*TENSORS, *NUMBERS, "2j"]), (NUMBERS, TENSORS))
    assert all("-1" in (a, b) and "uint8" in a + b for a, b, _ in found)


@pytest.mark.parametrize(
    "expression",
    [
        *[f"a.clone().{name}_(b)" for name in ("add", "sub", "mul", "div", "remainder", "fill", "eq")],
        *[f"put(a, {key}, b)" for key in ("0", "...", "mask")],
        "a.masked_fill(mask, b)",
        "torch.full((2,), b, dtype=a.dtype)",
    ],
)
def test_writes(expression):
    assert list(disagreements(expression, (VECTORS, [*TENSORS, *NUMBERS, "2j", "1e5", "2**40"]))) == []


@pytest.mark.parametrize(
    "expression",
    [
        "a.to(b.dtype)",
        "a.clone().copy_(b)",
        "torch.cat([a, b])",
        "torch.max(a, b)",
        "a @ b",
        "torch.equal(a, b)",
        "torch.add(a, a, out=b)",
        "torch.eq(a, a, out=b)",
        "torch.sum(a, 0, out=b)",
        "torch.can_cast(a.dtype, b.dtype)",
    ],
)
def test_two_tensors(expression):
    assert list(disagreements(expression, (TENSORS, TENSORS))) == []
