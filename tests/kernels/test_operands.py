"""Kernels check nothing, so their callers must: odd layouts, mixed dtypes, and operands that merely broadcast."""

import itertools
import math

import numpy as np
import pytest

import rushlight as torch
from rushlight import kernels, nn
from rushlight.autograd import forward_ad
from rushlight.func import functional_call
from rushlight.nn import functional as F

POSITIONS = torch.tensor([3, 0, 3, -1, 1])
LSTM, LSTM_CELL = nn.LSTM(5, 9), nn.LSTMCell(5, 9)


def recurrent(module):
    def call(x, hidden, cell, weight):
        name = "weight_hh_l0" if module is LSTM else "weight_hh"
        return functional_call(module, {name: weight}, (x, (hidden, cell)))[0]

    return call


CALLS = {
    "mul": (torch.mul, (3, 20), (3, 20)),
    "gelu": (lambda x, y: F.gelu(x) + y, (3, 20), (3, 20)),
    "where": (lambda c, x, y: torch.where(c > 0, x, y), (3, 20), (3, 20), (20,)),
    "addcmul": (torch.addcmul, (3, 20), (3, 20), (20,)),
    "softmax": (lambda x, y: x.softmax(-1) * y, (3, 20), (3, 20)),
    "sums": (lambda x: x.sum(0).sum(0) + x.var((0, 2)).sum() + x.cumsum(-1).logsumexp(-1).sum(), (2, 3, 20)),
    "topk": (lambda x: x.topk(2).values, (3, 20)),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, (20,), w, b), (3, 20), (20,), (20,)),
    "rms_norm": (lambda x, w: F.rms_norm(x, (20,), w), (3, 20), (20,)),
    "batch_norm": (lambda x, w, b: F.batch_norm(x, None, None, w, b, True), (2, 3, 20), (3,), (3,)),
    "batch_norm of one": (lambda x, w, b: F.batch_norm(x, None, None, w, b, True), (1, 1, 20), (1,), (1,)),
    "frozen": (lambda x, m, w: F.batch_norm(x, m.detach(), m.detach().abs() + 1, w), (2, 3, 20), (3,), (3,)),
    "group_norm": (lambda x, w, b: F.group_norm(x, 2, w, b), (2, 4, 20), (4,), (4,)),
    "instance_norm": (lambda x, w, b: F.instance_norm(x, None, None, w, b), (2, 3, 20), (3,), (3,)),
    "matmul": (torch.matmul, (2, 17, 18), (2, 18, 19)),
    "linear": (F.linear, (17, 18), (19, 18), (19,)),
    "linear with one bias": (F.linear, (17, 18), (19, 18), (1,)),
    "linear to few": (F.linear, (40, 18), (5, 18), (5,)),
    "conv": (lambda x, w, b: F.conv2d(x, w, b, padding=1), (2, 4, 5, 6), (4, 4, 3, 2), (4,)),
    "depthwise": (lambda x, w, b: F.conv1d(x, w, b, 2, groups=3), (2, 3, 40), (3, 1, 3), (3,)),
    "transposed": (lambda x, w, b: F.conv_transpose1d(x, w, b, 2), (2, 4, 9), (4, 5, 3), (5,)),
    "max_pool": (lambda x: F.max_pool2d(x, 3, 2, 1), (2, 7, 20)),
    "attention": (F.scaled_dot_product_attention, (2, 9, 4), (2, 17, 4), (2, 17, 3), (9, 17)),
    "put rows": (lambda x, rows: x.index_put((POSITIONS,), rows, True), (4, 20), (5, 20)),
    "put one row": (lambda x, rows: x.index_put((POSITIONS,), rows, True), (4, 20), (20,)),
    "put a column": (lambda x, rows: x.index_put((POSITIONS,), rows, True), (4, 20), (5, 1)),
    "lstm": (recurrent(LSTM), (3, 2, 5), (1, 2, 9), (1, 2, 9), (36, 9)),
    "lstm cell": (recurrent(LSTM_CELL), (2, 5), (2, 9), (2, 9), (36, 9)),
}
calls = pytest.mark.parametrize(("function", "shapes"), [(f, shapes) for f, *shapes in CALLS.values()], ids=CALLS)


def numbers(shape, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).normal(size=shape).astype(np.float32))


def operands(shapes):
    return [numbers(shape, seed) for seed, shape in enumerate(shapes)]


def outcome(function, inputs):
    """The result with and without a graph, the gradients and a tangent; or the error."""
    try:
        with torch.no_grad():
            plain = function(*inputs)
        leaves = [x.detach().requires_grad_() for x in inputs]
        result = function(*leaves)
        grads = torch.autograd.grad(result, leaves, numbers(result.shape).to(result.dtype), materialize_grads=True)
        tangents = tuple(numbers(x.shape, 9).to(x.dtype) for x in inputs)
        return [plain, result, *grads, torch.func.jvp(function, tuple(inputs), tangents)[1]]
    except (RuntimeError, ValueError) as error:
        return str(error)


@pytest.fixture
def agree(monkeypatch):
    """Hold the outcome on the kernels against NumPy's, and return it."""

    def check(function, inputs, tolerance=2e-4):
        monkeypatch.setattr(kernels, "threshold", math.inf)
        expected = outcome(function, inputs)
        monkeypatch.setattr(kernels, "threshold", 0.1)
        found = outcome(function, inputs)
        if isinstance(expected, str) or isinstance(found, str):
            assert found == expected
        else:
            torch.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance, equal_nan=True)
        return found

    return check


def unaligned(x):
    memory = b"\0" + x.numpy().tobytes()  # read-only too
    return torch.frombuffer(memory, dtype=x.dtype, offset=1).view(x.shape)


LAYOUTS = [
    lambda x: x.permute(*reversed(range(x.ndim))).contiguous().permute(*reversed(range(x.ndim))),
    lambda x: torch.stack([x, x], -1)[..., 1],
    lambda x: torch.cat([x, x], -1)[..., 1 : 1 + x.shape[-1]],
    lambda x: x[:1].expand(x.shape),
    unaligned,
]


@calls
def test_any_layout(agree, function, shapes):
    for layout, place in itertools.product(LAYOUTS, range(len(shapes))):
        inputs = operands(shapes)
        inputs[place] = layout(inputs[place])
        assert isinstance(agree(function, inputs), list)


@calls
def test_one_operand_of_another_dtype(agree, function, shapes):
    for dtype, place in itertools.product([torch.float64, torch.float16], range(len(shapes))):
        inputs = operands(shapes)
        inputs[place] = inputs[place].to(dtype)
        agree(function, inputs, 1e-2)


@calls
def test_one_operand_under_vmap(agree, function, shapes):
    for place, examples in itertools.product(range(len(shapes)), [1, 3]):
        inputs = operands(shapes)
        inputs[place] = numbers((examples, *shapes[place]), 7)
        mapped = torch.vmap(function, tuple(0 if i == place else None for i in range(len(shapes))))
        assert isinstance(agree(mapped, inputs), list)


def test_half_input_with_parameters_of_any_dtype(agree):
    for dtype in torch.float16, torch.float32, torch.float64:
        x, weight = numbers((3, 20)).half(), numbers(20).to(dtype)
        agree(lambda x, weight: F.layer_norm(x, (20,), weight, weight), [x, weight], 1e-2)


@pytest.mark.parametrize("rows", [1, 8, 40])
def test_lstm_refuses_weights_of_another_size(on_kernels, rows):
    with torch.no_grad(), pytest.raises(RuntimeError, match="expected weight_ih of shape"):
        functional_call(nn.LSTM(5, 9, bias=False), {"weight_ih_l0": numbers((rows, 5))}, numbers((3, 2, 5)))


@calls
def test_a_tangent_for_one_operand(monkeypatch, function, shapes):
    inputs = operands(shapes)
    for place, dtype in itertools.product(range(len(shapes)), [torch.float32, torch.float64]):
        tangents = []
        for threshold in math.inf, 0.1:
            monkeypatch.setattr(kernels, "threshold", threshold)
            with forward_ad.dual_level():
                dual = forward_ad.make_dual(inputs[place], numbers(shapes[place], 9).to(dtype))
                result = function(*inputs[:place], dual, *inputs[place + 1 :])
                tangents.append(forward_ad.unpack_dual(result).tangent)
        torch.testing.assert_close(*tangents, rtol=2e-4, atol=2e-4)
