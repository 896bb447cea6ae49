"""`export` replays a model without its Python."""

import copy
import functools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import rushlight as torch
from rushlight import nn
from rushlight.export import Dim, export
from rushlight.nn import functional as F


class Lambda(nn.Module):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, *args, **kwargs):
        return self.function(*self.layers, *args, **kwargs)


def norm(channels, kind=nn.BatchNorm2d, **options):
    layer = kind(channels, **options)
    for x in (*layer.parameters(), layer.running_mean, layer.running_var):
        x.data.uniform_(0.5, 2)
    return layer


def residual(first, second, x):
    y = second(first(x))
    y += x
    return y.relu_()


def convolution(inputs, outputs, **options):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, **options), norm(outputs), nn.ReLU(inplace=True))


MODELS = {
    "residual": (lambda: Lambda(residual, convolution(24, 24, padding=1), nn.Conv2d(24, 24, 1)), (2, 24, 17, 19)),
    "grouped": (lambda: nn.Sequential(convolution(32, 40, groups=4, stride=2), nn.MaxPool2d(2)), (3, 32, 21, 21)),
    "depthwise": (lambda: convolution(32, 32, groups=32, bias=False), (2, 32, 20, 20)),
    "wide": (lambda: nn.Sequential(convolution(64, 70, padding=(2, 1)), nn.Conv2d(70, 64, 3)), (3, 64, 9, 12)),
    "wide and large": (lambda: nn.Conv2d(64, 64, 3, bias=False), (2, 64, 75, 70)),
    "a norm that cannot fold": (
        lambda: Lambda(lambda a, b, x: b(y := a(x)) + y, nn.Conv2d(8, 8, 3), norm(8, affine=False)), (2, 8, 20, 20),
    ),
    "linear": (
        lambda: nn.Sequential(nn.Linear(90, 130), norm(130, nn.BatchNorm1d), nn.GELU(), nn.Linear(130, 37), nn.SiLU()),
        (101, 90),
    ),
    "few rows": (lambda: nn.Sequential(nn.Linear(200, 300), nn.Tanh()), (33, 200)),
    "transformer": (lambda: nn.TransformerEncoderLayer(64, 4, 128, batch_first=True, norm_first=True), (3, 50, 64)),
    "LSTM": (lambda: nn.LSTM(32, 64, 2), (20, 8, 32)),
}  # fmt: skip


@pytest.mark.parametrize(("make", "shape"), MODELS.values(), ids=MODELS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_models(make, shape, dtype):
    torch.manual_seed(0)
    model, x = make().eval().to(dtype), torch.randn(shape, dtype=dtype)
    found, tolerance = export(model, (torch.zeros_like(x),)).module()(x), 1e-5 if dtype is torch.float32 else 0.03
    with torch.no_grad():
        torch.testing.assert_close(found, model(x), rtol=tolerance, atol=tolerance)


def test_a_layer_with_its_norm_and_activation_is_one_stage(capsys, monkeypatch):
    monkeypatch.setenv("RUSHLIGHT_EXPLAIN", "1")
    export(convolution(16, 32).eval(), (torch.ones(1, 16, 30, 30),))
    text = capsys.readouterr().err
    assert "stages: 1," in text and "normalize" not in text


def test_it_needs_neither_the_model_nor_its_weights():
    calls, shift = [], torch.ones(8, 4)
    model = Lambda(lambda layer, x: calls.append(1) or layer(x) + shift[: len(x)], nn.Linear(4, 4))
    x = torch.randn(5, 4)
    expected, program = model(x).detach(), export(model, (x,), dynamic_shapes=[{0: Dim("batch")}])
    saved = copy.deepcopy(model.state_dict())
    model.layers[0].weight.data.zero_(), shift.zero_(), calls.clear()
    torch.testing.assert_close(program.module()(x), expected)
    assert not calls
    for _ in range(2):
        torch.testing.assert_close(program.module()(x[:3]), expected[:3])
    assert len(calls) == 1
    torch.testing.assert_close((program.state_dict, program.module().state_dict()), (saved, saved))


def test_threads_share_it_and_its_plans_are_bounded():
    model = nn.Sequential(nn.Linear(128, 128), norm(128, nn.BatchNorm1d), nn.ReLU()).eval()
    program = export(model, (torch.ones(70, 128),), dynamic_shapes={"input": {0: Dim.AUTO}})
    batches = [torch.randn(70 + size % 20, 128) for size in range(60)]
    with ThreadPoolExecutor(4) as pool, torch.no_grad():
        torch.testing.assert_close([*pool.map(program.module(), batches)], [*map(model, batches)])
    assert len(program._plans) == 16 and len(program._constants.derived) == 3  # the weight, its panels and the bias


def test_structures_and_results_that_are_no_new_tensors():
    def function(pair, *, by, extra):
        return {"same": pair[0], "twice": [y := pair[1]["x"] * by, y], "constant": torch.ones(2), "text": extra}

    x = torch.arange(3.0)
    replay = export(Lambda(function), ([x, {"x": x}],), {"by": 2, "extra": "a"}).module()
    for _ in range(2):
        found = replay([x + 1, {"x": x}], extra="a", by=2)
        assert found.pop("text") == "a"
        expected = {"same": x + 1, "twice": [x * 2] * 2, "constant": torch.ones(2)}
        torch.testing.assert_close(found, expected)
        found["constant"].zero_()


BATCH = Dim("batch", max=8)


@pytest.mark.parametrize(
    ("call", "error", "match"),
    [
        (lambda f, x, y: f(x[:, :2], y, 2), AssertionError, r"dim 1 of args\[0\] is 2, but it was exported as 3"),
        (lambda f, x, y: f(x[0], y, 2), AssertionError, "has the shape"),
        (lambda f, x, y: f(x[:1], y, 2), AssertionError, "batch is 1 elsewhere"),
        (lambda f, x, y: f(x.repeat(5, 1), y, 2), AssertionError, "from 0 to 8"),
        (lambda f, x, y: f(x, y[1:], 2), AssertionError, "cannot be that"),
        (lambda f, x, y: f(x.double(), y, 2), RuntimeError, "float64"),
        (lambda f, x, y: f(x, y, 3), AssertionError, "exported as 2"),
        (lambda f, x, y: f(x, y), ValueError, "arranged"),
        (lambda f, x, y: f(x, y, by=2), ValueError, "keywords"),
        (lambda f, x, y: f(x.requires_grad_(), y, 2), RuntimeError, "inference"),
        (lambda f, x, y: torch.func.jvp(lambda x: f(x, y, 2), (x,), (x,)), RuntimeError, "transform"),
        (lambda f, x, y: f.train(), NotImplementedError, "inference"),
    ],
)
def test_other_inputs_are_refused(call, error, match):
    x, y, marks = torch.ones(2, 3), torch.ones(5), [{0: BATCH}, [2 * BATCH + 1], None]
    replay = export(Lambda(lambda x, y, by: x.sum() + y * by), (x, y, 2), dynamic_shapes=marks).module()
    assert replay(x[:1], y[:3], 2).tolist() == [5] * 3
    with pytest.raises(error, match=match):
        call(replay, x, y)


@pytest.mark.parametrize(
    ("model", "match"),
    [
        (Lambda(lambda x: x if x.sum() > 0 else -x), "depend on the input"),
        (Lambda(lambda x: x.numpy()), "depend on the input"),
        (Lambda(lambda x: x[x > 0]), "depends on the input"),
        (Lambda(lambda x: Lambda), "output is a type"),
        (nn.BatchNorm1d(3), "eval"),
        (Lambda(lambda norm, x: setattr(norm, "running_mean", x[0]), nn.BatchNorm1d(3)), "outlives"),
        (Lambda(lambda layer, x: setattr(layer.bias, "data", layer.bias + 1), nn.Linear(3, 3)), "outlives"),
        (Lambda(lambda x: x.unsqueeze_(0)), "reshapes an input"),
    ],
)
def test_what_cannot_be_replayed_is_refused(model, match):
    state = copy.deepcopy(model.state_dict())
    with pytest.raises(RuntimeError, match=match):
        export(model, (torch.ones(2, 3),))
    torch.testing.assert_close(model.state_dict(), state)
    assert not torch.compiler.is_exporting()


def test_a_branch_on_weights_or_shapes_is_no_error():
    def function(layer, x):
        assert torch.compiler.is_exporting() and torch.compiler.is_compiling()
        return x * 2 if layer.weight.abs().sum() > 0 and len(x) > 2 else x

    replay = export(Lambda(function, nn.Linear(2, 2)), (torch.ones(3),), dynamic_shapes=[[Dim.DYNAMIC]]).module()
    assert replay(torch.ones(3)).tolist() == [2] * 3 and replay(torch.ones(2)).tolist() == [1] * 2


@pytest.mark.parametrize("index", [-1, 10])
def test_an_operator_still_checks_values(index):
    replay = export(Lambda(lambda layer, x: F.relu(layer(x)), nn.Embedding(10, 4)), (torch.tensor([1]),)).module()
    with pytest.raises(IndexError, match="embedding"):
        replay(torch.tensor([index]))


class Closures(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.dropout, self.lock = nn.Linear(4, 4), nn.Dropout(), threading.Lock()
        self.head = lambda x: self.dropout(self.layer(x))
        self.layer.register_forward_hook(lambda layer, inputs, output: setattr(self, "features", output))

    def forward(self, x):
        return self.head(x) + self.features


def test_a_new_size_knows_nothing_of_what_happened_since():
    model, x = Closures().eval(), torch.randn(5, 4)
    expected, replay = model(x).detach(), export(model, (x,), dynamic_shapes=[[Dim.AUTO, None]]).module()
    model.train().layer.weight.data.zero_()
    with torch.autocast("cpu"):
        torch.testing.assert_close(copy.deepcopy(replay)(x[:3]), expected[:3])
    assert model.features.shape == (5, 4) and next(replay.parameters()).any()


def test_inputs_keep_their_layout_and_may_be_written_to():
    images = torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    flat = Lambda(lambda x: (x * 2).permute(0, 2, 3, 1).view(-1))
    assert torch.equal(export(flat, (images,)).module()(images), flat(images))
    a, b = torch.ones(2, 3), torch.ones(2, 3)
    replay = export(Lambda(lambda x, y: x.add_(1) * y), (a, b)).module()
    assert replay(a, b[0].expand(2, 3)).tolist() == a.tolist() == [[2] * 3] * 2
    with pytest.raises(RuntimeError, match="shares memory"):
        replay(a, a)


def test_a_constant_that_the_model_keeps_is_an_ordinary_tensor():
    table = functools.cache(lambda: torch.arange(3.0) * 2)
    replay = export(Lambda(lambda x: x + table()), (torch.ones(3),)).module()
    assert table()[1:].zero_().tolist() == [0, 0] and replay(torch.ones(3)).tolist() == [1, 3, 5]
