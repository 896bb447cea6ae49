"""What the table of operators cannot say about the layers: state, chance, blocks and errors."""

import copy
import math

import numpy as np
import pytest

import rushlight as torch
from rushlight import nn
from rushlight.nn import functional as F
from rushlight.nn.functional import _attention
from rushlight.ops import convolution
from rushlight.testing import assert_close


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def with_gradients(function, shapes):
    torch.manual_seed(0)
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    output = function(*inputs)
    return output, *torch.autograd.grad(output, inputs, torch.randn_like(output))


@pytest.mark.parametrize("convolve", [F.conv2d, F.conv_transpose2d])
def test_convolution_in_several_blocks(monkeypatch, convolve):
    def run():
        return with_gradients(
            lambda x, w: convolve(x, w, stride=(2, 1), padding=1, groups=2), [(2, 2, 41, 70), (2, 1, 3, 2)]
        )

    whole = run()
    monkeypatch.setattr(convolution, "_SCRATCH_BYTES", 1)
    assert_close(run(), whole)


@pytest.mark.parametrize("options", [{}, {"is_causal": True}, {"attn_mask": torch.ones(7, 5).bool().triu(-2)}])
def test_attention_in_several_blocks(monkeypatch, options):
    def run():
        shapes = [(2, 7, 3), (2, 5, 3), (2, 5, 2)]
        return with_gradients(lambda *qkv: F.scaled_dot_product_attention(*qkv, **options), shapes)

    whole = run()
    monkeypatch.setattr(_attention, "_SCORES_PER_BLOCK", 1)
    monkeypatch.setattr(_attention, "_LEAST_QUERIES", 2)
    assert_close(run(), whole)


@pytest.mark.parametrize("scale", [np.float64(0.5), np.int64(2), torch.tensor(0.25)])
@pytest.mark.parametrize("dropout_p", [0, 1])
def test_any_real_number_scales_attention(scale, dropout_p):
    x = torch.randn(2, 4, 3, requires_grad=True)
    assert_close(*[F.scaled_dot_product_attention(x, x, x, None, dropout_p, scale=s) for s in (scale, float(scale))])
    with pytest.raises(TypeError, match="scale"):
        F.scaled_dot_product_attention(x, x, x, scale="0.5")


def test_attention_on_an_empty_batch_of_keys():
    query, key, value = torch.ones(1, 2, 40, 32), torch.ones(0, 2, 200, 32), torch.ones(1, 2, 200, 32)
    assert F.scaled_dot_product_attention(query, key, value).shape == (0, 2, 40, 32)


@pytest.mark.parametrize("kind", [nn.ReLU, nn.SiLU, nn.ELU, nn.LeakyReLU, nn.Hardswish, nn.Mish, nn.ReLU6])
def test_an_in_place_activation_has_the_same_gradient(kind):
    assert_close(with_gradients(lambda x: kind(inplace=True)(x * 1), [9]), with_gradients(kind(), [9]))
    assert kind(inplace=True)(x := torch.ones(1)) is x


def test_relu_stops_a_gradient_that_is_not_finite():
    x = torch.tensor([-1.0, 0.0, 1.0], requires_grad=True)
    x.relu().backward(torch.tensor([math.nan, math.inf, 2.0]))
    assert x.grad.tolist() == [0, 0, 2]


def test_batch_norm_keeps_running_statistics():
    norm, batches = nn.BatchNorm1d(2, momentum=None), torch.randn(3, 8, 2)
    for batch in batches:
        norm(batch)
    with pytest.raises(ValueError, match="more than 1 value"):
        norm(batches[0, :1])
    norm.eval()(batches[0])
    assert norm.num_batches_tracked == 3
    assert_close((norm.running_mean, norm.running_var), (batches.mean((0, 1)), batches.var(1).mean(0)))


def test_only_an_old_state_may_lack_the_batch_count():
    state = nn.BatchNorm2d(2).state_dict()
    del state["num_batches_tracked"]
    assert nn.BatchNorm2d(2).load_state_dict(dict(state)) == ([], [])
    with pytest.raises(RuntimeError, match="num_batches_tracked"):
        nn.BatchNorm2d(2).load_state_dict(state)


def test_cross_map_norm_sees_only_neighbouring_channels():
    x = torch.randn(1, 6, 2, 2)
    assert_close(nn.CrossMapLRN2d(3, 0.5)(x), F.local_response_norm(x, 3, 0.5))


def test_embedding_options_shape_the_gradient():
    table = nn.Embedding(3, 1, padding_idx=0, scale_grad_by_freq=True)
    table(torch.tensor([0, 1, 1, 2])).backward(torch.tensor([[1.0], [2.0], [4.0], [8.0]]))
    assert table.weight[0] == 0 and table.weight.grad.flatten().tolist() == [0, 3, 8]


def test_max_norm_shrinks_only_the_rows_in_use():
    table = nn.Embedding.from_pretrained(torch.tensor([[3.0, 4.0], [6.0, 8.0]]), max_norm=1)
    table(torch.tensor([0, 0]))
    assert_close(table.weight, torch.tensor([[0.6, 0.8], [6, 8]]))


def test_a_lazy_model_keeps_its_parameter_objects():
    model = nn.Sequential(nn.LazyConv1d(4, 3), nn.LazyBatchNorm1d(), nn.Flatten(), nn.LazyLinear(2)).double()
    blank, parameters = copy.deepcopy(model), list(model.parameters())
    with pytest.raises(ValueError, match="call its module once"):
        parameters[0] + 1
    x = torch.randn(2, 3, 5).double()
    model(x).sum().backward()
    assert all(type(each) is nn.Parameter and each.grad is not None for each in parameters)
    blank.load_state_dict(model.state_dict())
    assert_close(blank(x), model(x))
    assert repr(blank) == repr(model) and type(model[3]) is nn.Linear and model[3].in_features == 12


@pytest.mark.parametrize(
    ("layer", "x", "message"),
    [
        (nn.Linear(3, 2), torch.ones(4), r"linear.*\[2, 3\].*\[4\]"),
        (nn.Linear(3, 2), torch.ones(3).double(), "linear.*float32.*float64"),
        (nn.Conv2d(3, 2, 1), torch.ones(1, 4, 2, 2), "conv2d.*3 channels.*got 4"),
        (nn.BatchNorm2d(3), torch.ones(2, 3), r"BatchNorm2d.*4 dims.*\[2, 3\]"),
        (nn.LayerNorm(3), torch.ones(2, 4), r"layer_norm.*\[3\].*\[2, 4\]"),
        (nn.Embedding(3, 2), torch.tensor([3]), "embedding.*index 3.*size 3"),
        (nn.Embedding(3, 2), torch.tensor([-1]), "embedding.*index -1"),
        (nn.Embedding(3, 2), torch.ones(1), "embedding.*int64.*float32"),
        (nn.ReflectionPad1d(3), torch.ones(1, 3), "reflect.*3 cells.*at most 2"),
        (nn.PReLU(3), torch.ones(2, 2), r"prelu.*\[2, 2\].*\[3\]"),
    ],
)
def test_an_error_says_what_was_expected_and_what_came(layer, x, message):
    with pytest.raises((RuntimeError, ValueError), match=message):
        layer(x)


@pytest.mark.parametrize(("low", "high"), [(-1, 1), (1, 1.5)])
def test_trunc_normal_has_the_right_mean_within_its_bounds(low, high):
    draws, grid = nn.init.trunc_normal_(torch.empty(4000), a=low, b=high), np.linspace(low, high, 999)
    assert low <= draws.min() and draws.max() <= high
    assert draws.mean().item() == pytest.approx(
        np.average(grid, weights=np.exp(-(grid**2) / 2)), abs=0.03 * (high - low)
    )


def test_orthogonal_and_dirac_preserve_their_input():
    weight = nn.init.orthogonal_(nn.Parameter(torch.empty(2, 5)))
    assert_close(weight @ weight.T, torch.eye(2))
    x = torch.randn(4, 5)
    assert_close(F.conv1d(x, nn.init.dirac_(torch.empty(4, 2, 3), 2), padding=1, groups=2), x)


def test_a_subclass_asks_for_its_output_padding():
    layer, x = nn.ConvTranspose1d(1, 1, 3, stride=2), torch.ones(1, 1, 3)
    assert layer._output_padding(x, [8], layer.stride, layer.padding, layer.kernel_size, 1, layer.dilation) == (1,)


def test_resetting_goes_by_the_shape_of_the_weight():
    torch.manual_seed(0)
    layer = nn.Linear(1, 8)
    layer.weight = nn.Parameter(torch.ones(8, 100))
    layer.reset_parameters()
    assert layer.weight.abs().max() <= 0.1
    assert not nn.Linear(0, 2).bias.any()


def test_a_lazy_layer_draws_what_the_plain_one_does():
    torch.manual_seed(0)
    plain, x = nn.ConvTranspose1d(2, 4, 2), torch.ones(2, 3)
    torch.manual_seed(0)
    assert nn.LazyConvTranspose1d(4, 2)(x).equal(plain(x))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_rms_norm_takes_a_weight_of_any_precision(dtype):
    x = torch.tensor([1.0, 2.0])
    torch.testing.assert_close(nn.RMSNorm(2, dtype=dtype)(x), x / 2.5**0.5)


def test_arguments_that_are_tensors_or_arrays():
    x, masks = torch.ones(1, 4, 4), []
    for p in 0.5, torch.tensor(0.5):
        torch.manual_seed(0)
        masks.append(nn.functional.dropout(x, p))
    assert masks[0].equal(masks[1])
    assert nn.functional.adaptive_avg_pool2d(x, torch.tensor([2, 1]).numpy()).shape == (1, 2, 1)
