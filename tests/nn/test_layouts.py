"""Programs call `view` on what a layer returns, so its layout matters."""

import itertools

import pytest

import rushlight as torch
from rushlight import nn
from rushlight.nn import functional as F
from rushlight.testing import assert_close

ROW_MAJOR = [
    nn.LayerNorm(4), nn.RMSNorm(4), nn.GroupNorm(2, 4), nn.BatchNorm1d(4), nn.BatchNorm1d(4).eval(),
    nn.InstanceNorm1d(4), nn.Upsample(4), nn.LogSigmoid(), nn.TransformerEncoderLayer(4, 2, 8, dropout=0),
]  # fmt: skip


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("layer", ROW_MAJOR, ids=lambda layer: type(layer).__name__)
def test_any_layout_gives_a_row_major_result(layer):
    for order in itertools.permutations(range(3)):
        x = torch.randn(4, 4, 4).permute(order)
        assert layer(x).is_contiguous()
        assert_close(layer(x), layer(x.contiguous()))


def test_one_hot_is_row_major():
    assert F.one_hot(torch.arange(6).view(2, 3).T).is_contiguous()


@pytest.mark.parametrize("layer", [nn.BatchNorm2d(3).eval(), nn.Upsample(4)])
def test_channels_last_stays(layer):
    x = torch.randn(2, 3, 4, 4).to(memory_format=torch.channels_last)
    assert layer(x).stride() == x.stride()


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_attention_is_laid_out_like_its_query(order):
    x = torch.randn(2, 3, 5, 4).permute(*order, 3)
    out = F.scaled_dot_product_attention(x, x, x)
    assert out.stride() == x.stride()
    assert_close(out, (x @ x.mT / 2).softmax(-1) @ x)
