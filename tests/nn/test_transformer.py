"""Multi-head attention and the transformer."""

import pytest

import rushlight as torch
from rushlight import nn
from rushlight.testing import assert_close


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_attention_follows_its_formula():
    layer, x = nn.MultiheadAttention(4, 2), torch.randn(3, 4)
    q, k, v = (x @ layer.in_proj_weight.T).view(3, 3, 2, 2).permute(1, 2, 0, 3)
    weights = (q @ k.mT / 2**0.5).softmax(-1)
    expected = layer.out_proj(torch.cat(list(weights @ v), 1))
    for key, value in (x, x), (x.clone(),) * 2, (x.clone(), x.clone()):
        assert_close(layer(x, key, value), (expected, weights.mean(0)))
        assert_close(layer(x, key, value, need_weights=False)[0], expected)


def test_padding_is_invisible():
    layer, x = nn.TransformerEncoderLayer(4, 2, 8, 0.0, batch_first=True), torch.randn(1, 5, 4)
    assert_close(layer(x, src_key_padding_mask=torch.arange(5)[None] > 2)[:, :3], layer(x[:, :3]))


@pytest.mark.parametrize("is_causal", [None, False, True])
def test_a_causal_mask_hides_the_future(is_causal):
    model, source, x = nn.Transformer(4, 2, 1, 2, 8, 0.0), torch.randn(3, 2, 4), torch.randn(5, 2, 4)
    mask = model.generate_square_subsequent_mask(5)
    whole = model(source, x, tgt_mask=mask, tgt_is_causal=is_causal)
    assert_close(whole[:2], model(source, x[:2], tgt_mask=mask[:2, :2].isinf()))


def test_derivatives_and_vmap():
    layer = nn.TransformerEncoderLayer(4, 2, 4, 0.0, "gelu").double()
    x = torch.randn(2, 2, 4, dtype=torch.double, requires_grad=True)
    assert torch.autograd.gradcheck(layer, x, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(layer, x)
    assert_close(torch.vmap(layer, 1, 1)(x), layer(x))


def test_wrong_inputs_are_named():
    layer, x = nn.MultiheadAttention(4, 2), torch.ones(3, 2, 4)
    with pytest.raises(AssertionError, match=r"MultiheadAttention.*\(L, N, 4\).*\[3, 2, 2\]"):
        layer(x[..., :2], x, x)
    with pytest.raises(RuntimeError, match=r"attn_mask.*\[3, 3\].*\[2, 2\]"):
        layer(x, x, x, attn_mask=torch.zeros(2, 2))
    with pytest.raises(RuntimeError, match="is_causal"):
        layer(x, x, x, is_causal=True)


@pytest.mark.parametrize("batch_first", [False, True])
def test_a_causal_mask_of_the_wrong_size_is_refused(batch_first):
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, batch_first=batch_first), 1)
    x = torch.ones(5, 3, 4) if batch_first else torch.ones(3, 5, 4)
    with pytest.raises(RuntimeError, match="attn_mask"):
        encoder(x, nn.Transformer.generate_square_subsequent_mask(5))


def test_what_programs_import_from_the_files():
    from rushlight.nn.modules.activation import MultiheadAttention
    from rushlight.nn.modules.transformer import _get_activation_fn, _get_clones

    assert (MultiheadAttention, _get_activation_fn("gelu")) == (nn.MultiheadAttention, nn.functional.gelu)
    assert len(list(_get_clones(nn.Linear(1, 1), 3).parameters())) == 6
