import math
import textwrap
from types import SimpleNamespace

import pytest

import rushlight as torch
from rushlight.core import dispatch


@pytest.fixture(autouse=True)
def restore_defaults():
    yield
    torch.set_printoptions(profile="default")
    torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    ("values", "dtype", "text"),
    [
        (3, None, "tensor(3)"),
        ([1, -20], None, "tensor([  1, -20])"),
        ([True, False], None, "tensor([ True, False])"),
        ([2**64 - 1], torch.uint64, "tensor([18446744073709551615], dtype=torch.uint64)"),
        ([1.0, -0.0, 30.0], None, "tensor([ 1., -0., 30.])"),
        ([0.5, 12.25], None, "tensor([ 0.5000, 12.2500])"),
        ([1.0, 1000.0], None, "tensor([   1., 1000.])"),
        ([1.0, 1001.0], None, "tensor([1.0000e+00, 1.0010e+03])"),
        ([2e8], None, "tensor([2.0000e+08])"),
        ([1e-5, 0.0], None, "tensor([1.0000e-05, 0.0000e+00])"),
        ([math.nan, -math.inf, 0.5], None, "tensor([   nan,   -inf, 0.5000])"),
        ([math.nan, math.inf, 0.0], None, "tensor([nan, inf, 0.])"),
        ([1 + 0.5j, -2 - 1j], None, "tensor([ 1.+0.5000j, -2.-1.0000j])"),
        ([1.5], torch.bfloat16, "tensor([1.5000], dtype=torch.bfloat16)"),
        ([], None, "tensor([])"),
        ([], torch.int64, "tensor([], dtype=torch.int64)"),
        ([[], []], None, "tensor([], size=(2, 0))"),
    ],
)
def test_one_line(values, dtype, text):
    x = torch.tensor(values, dtype=dtype)
    assert repr(x) == str(x) == text


def test_blank_lines_part_matrices():
    assert repr(torch.arange(4).view(2, 2, 1)) == "tensor([[[0],\n         [1]],\n\n        [[2],\n         [3]]])"


def test_rows_and_notes_wrap():
    torch.set_printoptions(linewidth=24)
    assert repr(torch.arange(7, dtype=torch.int8)) == textwrap.dedent("""\
        tensor([0, 1, 2, 3, 4,
                5, 6],
               dtype=torch.int8)""")


def test_a_huge_tensor_is_read_only_at_its_edges():
    torch.set_printoptions(edgeitems=1)
    assert repr(torch.ones(1).expand(10**9, 10**9)) == textwrap.dedent("""\
        tensor([[1.,  ..., 1.],
                ...,
                [1.,  ..., 1.]])""")


def test_hidden_elements_have_no_say_in_the_format():
    x = torch.ones(1001)
    x[500] = 1e-9
    assert repr(x) == "tensor([1., 1., 1.,  ..., 1., 1., 1.])"


def test_no_edge_items():
    torch.set_printoptions(edgeitems=0)
    assert repr(torch.ones(40, 40)) == "tensor([...], size=(40, 40))"


def test_the_default_dtype_goes_without_saying():
    torch.set_default_dtype(torch.float64)
    assert repr(torch.tensor(1.0)) == "tensor(1.)"
    assert repr(torch.tensor(1j)) == "tensor(0.+1.j)"
    assert repr(torch.tensor(1.0).float()) == "tensor(1., dtype=torch.float32)"


def test_options_stay_until_a_profile_but_sci_mode_does_not():
    x = torch.tensor([0.5])
    torch.set_printoptions(precision=1, sci_mode=True)
    assert repr(x) == "tensor([5.0e-01])"
    torch.set_printoptions(linewidth=100)
    assert repr(x) == "tensor([0.5])"
    torch.set_printoptions(profile="short")
    assert repr(x) == "tensor([0.50])"


@pytest.mark.parametrize("options", [{"profile": "full"}, {"threshold": math.inf}, {"threshold": math.nan}])
def test_everything_can_be_shown_on_one_line(options):
    torch.set_printoptions(linewidth=math.inf, **options)
    assert repr(torch.zeros(2000, dtype=torch.int64)) == f"tensor({[0] * 2000})"


@pytest.mark.parametrize(
    ("options", "error"),
    [({"profile": "long"}, ValueError), ({"edgeitems": -1}, ValueError), ({"linewidth": "wide"}, TypeError)],
)
def test_a_bad_option_changes_nothing(options, error):
    with pytest.raises(error, match="set_printoptions"):
        torch.set_printoptions(precision=1, **options)
    assert repr(torch.tensor(0.5)) == "tensor(0.5000)"


def test_gradient_notes(monkeypatch):
    x = torch.ones(1, dtype=torch.float64)
    monkeypatch.setattr(torch.Tensor, "requires_grad", True)
    assert repr(x) == "tensor([1.], dtype=torch.float64, requires_grad=True)"
    monkeypatch.setattr(torch.Tensor, "grad_fn", SimpleNamespace(name=lambda: "MulBackward0"))
    assert repr(x) == "tensor([1.], dtype=torch.float64, grad_fn=<MulBackward0>)"


def test_a_tensor_whose_values_cannot_be_read(monkeypatch):
    def refuse(x, name):
        raise RuntimeError(name)

    monkeypatch.setattr(dispatch, "values", refuse)
    assert repr(torch.ones(2, 3)) == "tensor(<batched>, size=(2, 3), dtype=torch.float32)"
