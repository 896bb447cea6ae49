import math

import numpy as np
import pytest

import rushlight as torch
from rushlight.testing import assert_allclose, assert_close, make_tensor

ONES = torch.ones(2, 2)


@pytest.mark.parametrize(
    ("actual", "expected", "options", "report"),
    [
        (ONES, ONES + 1e-4, {"rtol": 1e-3, "atol": 0}, "4 of 4 elements"),
        (ONES, ONES.double(), {"check_dtype": False}, "dtypes differ"),
        (ONES * math.nan, ONES * math.nan, {"equal_nan": True}, "nan"),
        (torch.tensor(1), torch.tensor(2), {"rtol": 0, "atol": 1}, "got 1, expected 2"),
        (np.ones(2), np.ones(2) + 1e-6, {"rtol": 0, "atol": 1e-5}, "2 of 2 elements"),
        (1, 1.0, {"check_dtype": False}, "dtypes differ"),
        ({"a": [1j, 2.0]}, {"a": (1j, 2.1)}, {"rtol": 0.1, "atol": 0}, r"item \['a'\]\[1\]"),
    ],
)
def test_an_option_forgives_what_the_default_reports(actual, expected, options, report):
    assert_close(actual, expected, **options)
    with pytest.raises(AssertionError, match=report):
        assert_close(actual, expected)


@pytest.mark.parametrize(
    ("actual", "expected", "report"),
    [
        (ONES, ONES[0], "shapes differ"),
        (ONES, ONES.T, "strides differ"),
        ([ONES], [ONES, ONES], "lengths differ"),
        ({"a": 1}, {"b": 1}, "keys differ"),
        (True, False, "1 of 1"),
        (torch.tensor(2**60), torch.tensor(2**60 + 1), "1 of 1"),
        (ONES, torch.tensor([[1.0, 1], [3, 2]]), r"absolute difference is 2, at \(1, 0\)"),
    ],
)
def test_reports(actual, expected, report):
    with pytest.raises(AssertionError, match=report):
        assert_close(actual, expected, check_stride=True)


def test_default_tolerances_follow_the_dtype():
    assert_close(ONES.half(), (ONES + 1e-3).half())
    assert_close(ONES.clone().requires_grad_(), ONES + 1e-6)
    with pytest.raises(AssertionError):
        assert_close(ONES.double(), ONES.double() + 1e-6)


def test_msg_replaces_or_rewrites_the_report():
    with pytest.raises(AssertionError, match=r"^mine$"):
        assert_close(1, 2, msg="mine")
    with pytest.raises(AssertionError, match=r"^step 3: 1 of 1"):
        assert_close(1, 2, msg=lambda report: f"step 3: {report}")


def test_misuse_is_no_assertion():
    with pytest.raises(ValueError, match="both or neither"):
        assert_close(ONES, ONES, rtol=0.1)
    for pair in (ONES, ONES.numpy()), (torch.tensor(1.0), 1.0), ("a", "a"), (True, 1):
        with pytest.raises(TypeError, match="cannot compare"):
            assert_close(*pair)


def test_assert_allclose_converts_and_is_looser():
    with pytest.warns(FutureWarning):
        assert_allclose(torch.tensor([1.00005, math.nan]), [1, math.nan])
    with pytest.warns(FutureWarning), pytest.raises(AssertionError):
        assert_allclose(torch.tensor([1.001]), [1])


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int64, torch.float16, torch.complex64])
def test_make_tensor(dtype):
    x = make_tensor(20, 30, dtype=dtype, device="cpu", noncontiguous=True, exclude_zero=True)
    assert (x.shape, x.stride(), x.dtype) == ((20, 30), (60, 2), dtype)
    assert (x != 0).all() and (x.real.double().abs() <= 9).all()
    assert make_tensor((), dtype=dtype, device="cpu").shape == ()
    with pytest.raises(ValueError, match="low below high"):
        make_tensor(3, dtype=dtype, device="cpu", low=2, high=1)


@pytest.mark.parametrize(
    "convert", [torch.Tensor.to_sparse, lambda x: torch.quantize_per_tensor(x, 0.5, 0, torch.quint8)]
)
def test_sparse_and_quantized_tensors_compare_by_their_values(convert):
    torch.testing.assert_close(convert(torch.eye(2)), convert(torch.eye(2)))
    with pytest.raises(AssertionError, match="2 of 4"):
        torch.testing.assert_close(convert(torch.eye(2)), convert(torch.ones(2, 2)))
