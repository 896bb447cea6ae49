import copy
import io
import pickle

import numpy as np
import pytest

import rushlight as torch
from rushlight import nn

Linear, quantize_dynamic = torch.ao.nn.quantized.dynamic.Linear, torch.ao.quantization.quantize_dynamic
default_dynamic_qconfig = torch.ao.quantization.default_dynamic_qconfig
per_channel_dynamic_qconfig = torch.ao.quantization.per_channel_dynamic_qconfig


def model():
    return nn.Sequential(nn.Linear(8, 6), nn.LayerNorm(6), nn.Sequential(nn.Linear(6, 5, bias=False), nn.Linear(5, 3)))


def quantized_names(net):
    return [name for name, each in net.named_modules() if isinstance(each, Linear)]


@pytest.mark.parametrize(("dtype", "bias"), [(torch.float32, True), (torch.bfloat16, False), (torch.float16, True)])
@pytest.mark.parametrize(
    ("batch", "k", "n"),
    [((), 67, 9), ((2,), 5, 3), ((7,), 130, 21), ((1,), 4500, 61), ((9, 9), 601, 147), ((70,), 3, 17), ((0,), 4, 2)],
)
def test_the_product(path, dtype, bias, batch, k, n):
    layer = Linear.from_float(nn.Linear(k, n, bias, dtype=dtype))
    for x in torch.randn(*batch, k).to(dtype), torch.randn(*batch, 2 * k).to(dtype)[..., ::2]:
        expected = x.double() @ layer.weight().dequantize().double().T + (layer.bias() if bias else 0)
        rtol = torch.finfo(dtype).eps  # and the kernel for few rows rounds them to 16 bits
        torch.testing.assert_close(layer(x), expected.to(dtype), rtol=rtol, atol=2e-4)


def test_extreme_rows(path):
    source = nn.Linear(20000, 2, bias=False)
    nn.init.constant_(source.weight, -1)
    layer, x = Linear.from_float(source), torch.tensor([1, 0, 1e-20, 1e30, 1, 1])[:, None].repeat(1, 20000)
    x[4, 7], x[5, 7] = np.nan, np.inf
    expected = x[:4].double() @ layer.weight().dequantize().double().T
    torch.testing.assert_close(layer(x)[:4].double(), expected, rtol=1e-3, atol=0)
    assert not layer(x)[4:].isfinite().any()


def test_each_weight_is_within_half_a_step_of_its_row():
    source = nn.Linear(50, 4).requires_grad_(False)
    source.weight *= torch.tensor([0, 1e-12, 1, 1e12])[:, None]
    error = (Linear.from_float(source).weight().dequantize() - source.weight).abs().amax(1)
    assert (error <= source.weight.abs().amax(1) / 254.9).all()


@pytest.mark.parametrize(
    ("spec", "names"),
    [
        (None, ["0", "2.0", "2.1"]),
        ({"2"}, ["2.0", "2.1"]),
        ({nn.Linear: per_channel_dynamic_qconfig, "2.0": None}, ["0", "2.1"]),
        ({"": default_dynamic_qconfig, "2": None}, ["0"]),
    ],
)
def test_choosing_layers(spec, names):
    net = model()
    assert quantized_names(torch.quantization.quantize_dynamic(net, spec)) == names
    assert net.training and not quantized_names(net)
    assert quantize_dynamic(net, spec, inplace=True) is net
    assert not net.training and quantized_names(net) == names


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"qconfig_spec": {nn.Linear, nn.LayerNorm}}, NotImplementedError),
        ({"qconfig_spec": {"0", "9"}}, ValueError),
        ({"dtype": torch.float16}, NotImplementedError),
        ({"mapping": {nn.Linear: nn.Identity}}, NotImplementedError),
        ({}, ValueError),
    ],
)
def test_a_refusal_changes_nothing(arguments, error):
    net = model()
    net[2][1].weight.data[0, 0] = np.nan
    with pytest.raises(error, match="quantize_dynamic" if arguments else "nan"):
        quantize_dynamic(net, inplace=True, **arguments)
    assert net.training and not quantized_names(net)


@pytest.mark.parametrize("x", [torch.ones(2, 5), torch.ones(4, dtype=torch.float64), torch.tensor(1.0)])
def test_bad_inputs(x):
    with pytest.raises(RuntimeError, match="DynamicQuantizedLinear"):
        Linear(4, 2)(x)


def test_shared_layers_and_hooks_stay():
    shared = nn.Linear(3, 3)
    shared.register_forward_hook(lambda module, args, out: out * 0 + 7)
    net = quantize_dynamic(nn.Sequential(shared, shared))
    assert net[0] is net[1] and net(torch.ones(3)).tolist() == [7, 7, 7]


def test_gradients_and_vmap():
    layer, x = Linear.from_float(nn.Linear(4, 3)), torch.randn(2, 4, requires_grad=True)
    layer(x).sum().backward()
    torch.testing.assert_close(x.grad, layer.weight().dequantize().sum(0).expand(2, 4))
    torch.testing.assert_close(torch.vmap(layer)(x), layer(x))


def reloaded(obj, weights_only):
    torch.save(obj, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=weights_only)


def test_copies():
    net, other, x = quantize_dynamic(model()), quantize_dynamic(model()), torch.randn(2, 8)
    other.load_state_dict(reloaded(net.state_dict(), True))
    for each in other, copy.deepcopy(net), pickle.loads(pickle.dumps(net)), reloaded(net, False):
        assert torch.equal(each(x), net(x))
    assert b"_quantization" not in pickle.dumps((net, default_dynamic_qconfig))


def test_a_state_that_does_not_fit():
    with pytest.raises(RuntimeError, match=r"shape \[2, 4\]"):
        Linear(4, 2).load_state_dict(Linear(4, 3).state_dict())
    with pytest.raises(RuntimeError, match="Missing"):
        Linear(4, 2).load_state_dict(nn.Linear(4, 2).state_dict())


def test_a_bias_whose_data_was_replaced_is_not_misread():
    layer = torch.nn.quantized.dynamic.Linear.from_float(nn.Linear(512, 512))
    layer.bias().data = torch.ones(512).half()
    assert layer(torch.zeros(1, 512)).eq(1).all()
    layer.bias().data = torch.ones(2)
    with pytest.raises(ValueError, match="broadcast"):
        layer(torch.zeros(1, 512))
