import pytest
from hypothesis import given
from hypothesis import strategies as st

import rushlight as torch

TYPES = [(torch.quint8, 0, 255), (torch.qint8, -128, 127), (torch.qint32, -(2**31), 2**31 - 1)]
VIEWS = [
    lambda t: t.squeeze((0, 2)),
    lambda t: t.unsqueeze((0, 2)),
    lambda t: t.permute(3, 1, 0, 2),
    lambda t: t[0, 1:, None, :, ::2],
    lambda t: t[:, 1],
    lambda t: t.transpose(1, -1).contiguous(),
    lambda t: t.view(1, 3, 4),
    lambda t: t.expand(2, 2, 3, 5, 4),
]


def per_channel(axis=1):
    x = torch.linspace(-3, 3, 12).view(1, 3, 1, 4)
    count = x.size(axis)
    return torch.quantize_per_channel(x, torch.linspace(0.1, 0.5, count), torch.arange(count), axis, torch.qint8)


@given(st.sampled_from(TYPES), st.lists(st.floats(-500, 500, width=32)), st.floats(0.01, 5), st.integers(0, 100))
def test_each_number_goes_to_the_nearest_step_in_range(kind, numbers, scale, zero_point):
    (dtype, low, high), x = kind, torch.tensor(numbers)
    q = torch.quantize_per_tensor(x, scale, zero_point, dtype)
    assert (q.dtype, q.q_scale(), q.q_zero_point(), q.is_quantized) == (dtype, scale, zero_point, True)
    assert torch.allclose(q.dequantize(), (q.int_repr().float() - zero_point) * scale)
    nearest = x.double().clamp((low - zero_point) * scale, (high - zero_point) * scale)
    assert ((q.dequantize() - nearest).abs() <= 0.51 * scale).all()


@pytest.mark.parametrize("view", VIEWS)
def test_views_commute_with_dequantize(view):
    for q in per_channel(), torch.quantize_per_tensor(per_channel().dequantize(), 0.1, 3, torch.quint8):
        assert torch.equal(view(q).dequantize(), view(q.dequantize()))


def test_squeeze_renumbers_the_channel_axis_and_keeps_names():
    q = per_channel(3).refine_names("N", "C", "H", "W").squeeze(("N", "H"))
    assert (q.q_per_channel_axis(), q.names, q.dequantize().names) == (1, ("C", "W"), ("C", "W"))
    assert torch.quantize_per_tensor(q.dequantize(), 1.0, 0, torch.qint8).names == ("C", "W")
    with pytest.raises(RuntimeError, match=r"squeeze.*channel axis"):
        per_channel(2).squeeze()


@pytest.mark.parametrize(
    ("name", "call"), [("exp", torch.exp), ("sum", torch.sum), ("mul", lambda q: q * q), ("numpy", lambda q: q.numpy())]
)
def test_other_operators_are_refused(name, call):
    with pytest.raises(RuntimeError, match=rf"{name}: .*quantized.*dequantize"):
        call(per_channel())


@pytest.mark.parametrize("arguments", [(0.0, 0, torch.qint8), (1.0, 200, torch.qint8), (1.0, 0, torch.int8)])
def test_bad_parameters(arguments):
    with pytest.raises(RuntimeError, match="quantize_per_tensor"):
        torch.quantize_per_tensor(torch.ones(1), *arguments)
