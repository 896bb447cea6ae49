"""Under one seed a layer has PyTorch's weights, keys, repr and outputs, and it crosses over in a pickle."""

import numpy as np
import pytest
import torch

import rushlight

IMAGES = (2, 4, 6, 6)
ACTIVATIONS = """ReLU ReLU6 SELU SiLU Mish ELU CELU GELU GLU LeakyReLU RReLU PReLU Hardtanh Hardsigmoid Hardswish
Hardshrink Softshrink Softplus Softsign Softmax2d Sigmoid LogSigmoid Tanh Tanhshrink"""
LAYERS = [
    *[f"{name}()" for name in ACTIVATIONS.split()],
    "ReLU6(True)", "LeakyReLU(0.2, True)", "Threshold(0.1, 2)", "GELU('tanh')", "Softmax(1)", "Softmin(1)",
    "LogSoftmax(1)", "Linear(6, 3)", "Linear(6, 3, bias=False)", "Identity()", "Flatten()", "Unflatten(1, (2, 2))",
    "Conv2d(4, 2, 3)", "Conv2d(4, 2, (3, 2), 2, 1, 2, 2, False, 'reflect')", "Conv3d(2, 2, 2)",
    "Conv2d(4, 2, 2, padding='same', padding_mode='circular')", "ConvTranspose2d(4, 6, 3, 2, 1, 1, 2)",
    "MaxPool2d(2)", "AvgPool2d(3, 2, 1)", "LPPool2d(2, 2)", "AdaptiveAvgPool2d((4, None))", "AdaptiveMaxPool3d(3)",
    "FractionalMaxPool2d(2, output_ratio=0.5)", "FractionalMaxPool3d(2, (2, 3, 4))", "BatchNorm2d(4)",
    "BatchNorm2d(4, momentum=None, bias=False)", "InstanceNorm2d(4)", "InstanceNorm3d(2, 0.1, 0.2, True, True)",
    "LayerNorm(6)", "GroupNorm(2, 4)", "RMSNorm((6, 6))", "LocalResponseNorm(2, 0.5)", "CrossMapLRN2d(8, 0.5)",
    "Dropout(0.3)", "Dropout2d()", "Dropout3d()", "AlphaDropout()", "FeatureAlphaDropout()", "ZeroPad2d(1)",
    "ConstantPad1d((1, -2), 3.0)", "ReflectionPad2d((2, -1, 0, 3))", "ReplicationPad3d(2)", "CircularPad2d(2)",
    "LazyLinear(3)", "LazyConv2d(2, 3)", "LazyConvTranspose2d(2, 3)", "LazyBatchNorm2d()", "LazyInstanceNorm2d()",
    "Sequential(nn.Linear(6, 2), nn.Sequential(nn.ReLU()))",
]  # fmt: skip
UNCALLED = [
    "Bilinear(2, 3, 4)", "Embedding(5, 4, -1, 2.0)", "EmbeddingBag(5, 4, padding_idx=1)", "AvgPool1d(2)",
    "MaxUnpool2d(2)", "Conv1d(2, 3, 2)", "ModuleList([nn.ReLU(), nn.ReLU(), nn.Linear(1, 1)])", "ModuleList()",
    "ModuleDict({'b': nn.ReLU(), 'a': nn.Linear(1, 1)})", "ParameterList([lib.randn(2, 3), lib.randn(1)])",
    "ParameterDict({'b': lib.randn(2, 3), 'a': lib.randn(1)})",
]  # fmt: skip
FILLS = [
    "uniform_(w, -1)", "normal_(w, 1, 2)", "trunc_normal_(w)", "trunc_normal_(w, 0, 1, 1, 1.5)", "xavier_uniform_(w)",
    "xavier_normal_(w, 2)", "kaiming_uniform_(w, 5**0.5)", "kaiming_normal_(w, mode='fan_out', nonlinearity='relu')",
    "orthogonal_(w)", "orthogonal_(w[0].T, 2)", "sparse_(w[0], 0.3)", "dirac_(w, 2)", "eye_(w[0])", "constant_(w, 3)",
]  # fmt: skip


def build(lib, source):
    lib.manual_seed(0)
    return eval(f"nn.{source}", {"nn": lib.nn, "lib": lib, "w": lib.zeros(4, 6, 5)})


def assert_same(ours, theirs):
    np.testing.assert_allclose(ours.detach().numpy(), theirs.detach().numpy(), 1e-5, 1e-6, strict=True)


def assert_alike(ours, theirs):
    assert repr(ours) == repr(theirs) and list(ours.state_dict()) == list(theirs.state_dict())
    for pair in zip(ours.state_dict().values(), theirs.state_dict().values()):
        assert_same(*pair)


def output(lib, layer):
    lib.manual_seed(1)
    return layer(lib.randn(IMAGES))


@pytest.mark.parametrize("source", LAYERS + UNCALLED)
def test_layer(source):
    ours, theirs = build(rushlight, source), build(torch, source)
    assert repr(ours) == repr(theirs)
    for training in (True, False) if source in LAYERS else ():
        assert_same(output(rushlight, ours.train(training)), output(torch, theirs.train(training)))
    assert_alike(ours, theirs)


@pytest.mark.parametrize("source", [each for each in LAYERS + UNCALLED if not each.startswith("Lazy")])
@pytest.mark.parametrize(("writer", "reader"), [(torch, rushlight), (rushlight, torch)], ids=["in", "out"])
def test_a_pickled_layer_crosses_over(tmp_path, source, writer, reader):
    writer.save(layer := build(writer, source), tmp_path / "layer.pt")
    loaded = reader.load(tmp_path / "layer.pt", weights_only=False)
    assert_alike(loaded, layer)
    if source in LAYERS:
        assert_same(output(reader, loaded), output(writer, layer))


@pytest.mark.parametrize("source", FILLS)
def test_init(source):
    assert_same(build(rushlight, f"init.{source}"), build(torch, f"init.{source}"))
