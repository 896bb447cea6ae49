"""Each kernel that computes, against its NumPy twin: on ragged sizes, odd strides, NaN and infinity."""

import functools
import itertools
import math

import numpy as np
import pytest

import rushlight as torch
from rushlight import kernels, nn
from rushlight.kernels import memo
from rushlight.kernels.native import jobs, strided
from rushlight.nn import functional as F

SPECIAL = [0.0, -0.0, math.nan, math.inf, -math.inf, 1e-42, 88.7, 89.0, -88.0, -103.0, -105.0, 1e30, -1e30]


def numbers(*shape, special=False):
    rng = np.random.default_rng([len(shape), *shape])
    values = rng.normal(0, 2, shape).astype(np.float32)
    if special:
        values.reshape(-1)[rng.choice(values.size, min(values.size // 9, 26), replace=False)] = np.resize(
            SPECIAL, min(values.size // 9, 26)
        )
    return torch.from_numpy(values)


@pytest.fixture
def twins(monkeypatch, set_threads):
    """Hold a function's results and gradients on the kernels against NumPy's, and against a run on one thread."""
    launches, plan = [], jobs.launcher
    monkeypatch.setattr(jobs, "launcher", lambda *args: launches.append(args) or plan(*args))

    def run(threshold, threads, function, inputs, gradients):
        monkeypatch.setattr(kernels, "threshold", threshold)
        set_threads(threads)
        leaves = [x.detach().requires_grad_(gradients) for x in inputs]
        result = function(*leaves)
        grads = torch.autograd.grad(result, leaves, numbers(*result.shape) * 0.5 + 0.1) if gradients else ()
        return [x.detach().numpy() for x in (result, *grads)]

    def check(function, *inputs, gradients=True, tolerance=2e-5):
        memo.forget()
        strided.launch.cache_clear()
        launches.clear()
        expected, found, again = (run(*how, function, inputs, gradients) for how in [(math.inf, 1), (0.1, 3), (0.1, 1)])
        assert launches
        for want, got, second in zip(expected, found, again, strict=True):
            scale = np.median(np.abs(want[np.isfinite(want)].astype(float))) if np.isfinite(want).any() else 0
            np.testing.assert_allclose(got, want, tolerance, tolerance * (scale + 0.1), strict=True)
            np.testing.assert_array_equal(got, second)

    return check


@pytest.mark.parametrize(
    "function",
    [
        torch.exp,
        torch.sigmoid,
        torch.tanh,
        F.relu,
        F.leaky_relu,
        F.relu6,
        F.hardswish,
        lambda x: x**3,
        lambda x: x.abs().rsqrt(),
        F.silu,
        F.gelu,
        F.softplus,
        lambda x: F.softplus(x, 2, 3),
        F.logsigmoid,
        F.mish,
        lambda x: F.binary_cross_entropy_with_logits(x, torch.full_like(x, 0.25), reduction="none"),
        lambda x: F.gelu(x, approximate="tanh"),
    ],
)
def test_elementwise(twins, function):
    for x in numbers(1), numbers(17), numbers(3, 9001), numbers(40, 35).T, numbers(5, 70)[:, 3:40]:
        twins(function, x)
    twins(function, torch.tensor(SPECIAL), gradients=False)


@pytest.mark.parametrize("function", [torch.exp, torch.sigmoid, torch.tanh, F.softplus, F.logsigmoid])
def test_elementary_functions_are_within_a_few_roundings(on_kernels, function):
    x = torch.cat([torch.linspace(-87, 87, 20001), torch.logspace(-30, 1, 5000), -torch.logspace(-30, 1, 5000)])
    np.testing.assert_allclose(function(x).numpy(), function(x.double()).numpy(), 3.6e-7)


@pytest.mark.parametrize(
    "function",
    [
        torch.add,
        torch.sub,
        torch.mul,
        torch.div,
        lambda x, y: torch.where(x > y, x, y),
        lambda x, y: x.addcmul(y, x),
        lambda x, y: x.lerp(y, 0.3) + x.lerp(y, 0.9) + x.lerp(x.flip(1), y),
        lambda x, y: F.smooth_l1_loss(x, y.expand_as(x), reduction="none", beta=0.7),
        lambda x, y: F.mse_loss(x, y.expand_as(x), reduction="none"),
        lambda x, y: x.clamp(y) + x.clamp(-1, 1) + x.clamp(y, x.flip(1)),
    ],
)
def test_arithmetic_gives_numpys_bits(twins, function):
    x = numbers(4, 5, 37, special=True)
    for y in x.flip(0), numbers(37), numbers(5, 1), torch.tensor(2.5), numbers(4, 1, 37, special=True):
        twins(function, x, y, gradients=False, tolerance=0)


@pytest.mark.parametrize("function", [torch.neg, torch.abs, torch.sign, torch.round, torch.square, torch.sqrt])
def test_simple_functions_give_numpys_bits(twins, function):
    for x in numbers(3, 9001, special=True), numbers(40, 35).T, torch.arange(-4, 4, 0.5), numbers(99).half():
        twins(function, x, gradients=False, tolerance=0)
    twins(lambda x: 1 / function(x), torch.tensor(SPECIAL), gradients=False, tolerance=0)  # shows the sign of a zero


@pytest.mark.parametrize("dim", [0, 1, 2])
def test_gradients_that_are_carried_back_along_a_dim(twins, dim):
    x = numbers(9, 1, 70) * 0.1 + 1
    x[2, 0, 5] = 0
    twins(lambda x: x.cumprod(dim) + x.logcumsumexp(dim), x, tolerance=1e-4)


@pytest.mark.parametrize("shape", [(4096,), (3, 4099), (2, 70, 129)])
def test_the_sum_of_everything(twins, shape):
    twins(lambda x: x.sum(tuple(range(x.ndim)), True), numbers(*shape) + 1, tolerance=1e-6)
    twins(torch.sum, numbers(*shape, special=True), gradients=False)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_types_give_numpys_bits(monkeypatch, dtype):
    every = torch.arange(-(1 << 15), 1 << 15).short().view(dtype)
    between = torch.from_numpy(np.random.default_rng(0).integers(0, 1 << 20, 1 << 16, np.uint32) << 12).view(
        torch.float32
    )

    def results(threshold):
        monkeypatch.setattr(kernels, "threshold", threshold)
        halves = between[3:].to(dtype), every + every.flip(0), every[5:] * 0.3, every.view(256, 256).T / every[:256]
        return [every.float().numpy(), *[x.view(torch.int16).masked_fill(x != x, -1).numpy() for x in halves]]

    for got, want in zip(results(1), results(math.inf), strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("function", [torch.softmax, torch.log_softmax, torch.logsumexp, torch.cumsum])
@pytest.mark.parametrize("shape", [(1, 1), (7, 15), (3, 16), (2, 3, 33), (3, 2100)])
def test_along_rows(twins, function, shape):
    twins(lambda x: function(x, -1), numbers(*shape), tolerance=1e-4)
    twins(lambda x: function(x, -1), numbers(30, *shape, special=True), gradients=False)
    twins(lambda x: function(x, -1), torch.full(shape, -math.inf), gradients=False)


@pytest.mark.parametrize(
    ("shape", "dims"), [((131, 37), 0), ((3, 70, 17), 1), ((5, 2050), 1), ((4, 3, 5, 7), (0, 2, 3)), ((2, 4101, 3), 1)]
)
def test_sums_and_variances(twins, shape, dims):
    for special in False, True:
        x = numbers(*shape, special=special)
        twins(lambda x: x.sum(dims), x.masked_fill(x == -1e30, 0), gradients=False)  # or it would cancel with 1e30
        twins(
            lambda x: x.var(dims, keepdim=True), numbers(*shape, special=special).clamp(-99, 99) + 1000, tolerance=2e-4
        )


def test_equal_elements_have_no_variance(on_kernels):
    assert torch.full((2, 5000), 0.1).var(1).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("norm", "sizes"),
    [
        (lambda x, w, b: F.layer_norm(x, (21,), w, b), (21,)),
        (lambda x, w, b: F.layer_norm(x, (6, 21), w, b), (6, 21)),
        (lambda x, w, b: F.rms_norm(x, (21,), w) + b, (21,)),
        (lambda x, w, b: F.batch_norm(x, None, None, w, b, True), (6,)),
        (lambda x, w, b: F.batch_norm(x.view(-1, 6, 3).repeat(521 // len(x) + 1, 1, 1), None, None, w, b, True), (6,)),
        (lambda x, w, b: F.instance_norm(x, None, None, w, b), (6,)),
        (lambda x, w, b: F.group_norm(x, 2, w, b), (6,)),
    ],
)
@pytest.mark.parametrize("examples", [1, 23])
def test_norms(twins, norm, sizes, examples):
    x, weight = numbers(examples, 6, 21), numbers(*sizes)
    twins(norm, x + 5, weight, weight.flip(0), tolerance=1e-4)
    x[0, 0, 0], x[-1, -1, -1] = math.nan, math.inf
    twins(norm, x, weight, weight.flip(0), gradients=False)


@pytest.mark.parametrize(
    ("m", "k", "n"),
    [
        (13, 1, 17),
        (200, 300, 70),
        (20, 33, 130),
        (50, 20, 5),
        (5, 40, 33),
        (1, 77, 9),
        (4, 70, 1),
        (3, 4, 5),
        (33, 700, 301),
        (1, 75, 1100),
        (11, 131, 70),
        (40, 1500, 130),
    ],
)
def test_products(twins, m, k, n):
    twins(F.linear, numbers(m, k), numbers(n, k), numbers(n))
    for dtype, tolerance in (torch.float64, 1e-12), (torch.bfloat16, 1e-2), (torch.float16, 2e-3):
        twins(F.linear, *[numbers(*shape).to(dtype) for shape in [(m, k), (n, k), (n,)]], tolerance=tolerance)
    for dtype, tolerance in (torch.float32, 1e-4), (torch.bfloat16, 1e-2):
        twins(torch.addmm, *[numbers(*shape).to(dtype) for shape in [(n,), (m, k), (k, n)]], tolerance=tolerance)
    twins(torch.matmul, numbers(2, 1, k, m).mT, numbers(3, k, 2 * n)[..., ::2])
    twins(
        torch.matmul,
        numbers(m, k, special=True).clamp(-99, math.inf).nan_to_num(math.nan, 99),
        numbers(k, n),
        gradients=False,
    )


@pytest.mark.parametrize(
    ("x", "w", "options"),
    [
        ((2, 3, 9, 10), (5, 3, 3, 2), {"padding": 1}),
        ((3, 4, 19, 17), (70, 2, 3, 3), {"stride": 2, "groups": 2, "dilation": (1, 2)}),
        ((1, 40, 6, 5), (20, 40, 3, 3), {"padding": "same"}),
        ((2, 3, 7, 37), (3, 1, 3, 3), {"groups": 3, "padding": 1}),
        ((2, 3, 7, 37), (3, 1, 2, 5), {"groups": 3, "stride": 2}),
        ((2, 3, 5, 5), (6, 1, 3, 3), {"groups": 3, "stride": (1, 3)}),
        ((2, 3, 301), (3, 1, 4), {"groups": 3, "dilation": 2}),
        ((2, 3, 7, 7), (3, 1, 5, 5), {"groups": 3, "stride": 2, "padding": 2}),
        ((1, 2, 3, 4, 9), (2, 1, 3, 2, 3), {"groups": 2, "padding": (1, 0, 2)}),
        ((1, 2, 190, 190), (2, 1, 3, 3), {"groups": 2, "padding": 1}),
        ((2, 9, 7, 7), (20, 9, 1, 1), {}),
        ((2, 70, 9, 9), (3, 70, 1, 1), {}),
        ((2, 70, 3), (1, 70, 1), {}),
        ((3, 70, 1, 1), (20, 70, 1, 1), {}),
        ((2, 4, 50), (4, 4, 4), {"padding": 5}),
        ((2, 4, 50), (4, 4, 4), {"stride": 3}),
        ((1, 64, 20001), (4, 64, 5), {"stride": 2}),
        ((1, 2, 5, 5, 6), (8, 2, 2, 2, 3), {"stride": 2}),
        ((1, 2, 4, 5, 6), (8, 2, 2, 2, 3), {}),
    ],
)
def test_convolution(twins, x, w, options):
    convolve = getattr(F, f"conv{len(x) - 2}d")
    twins(lambda *args: convolve(*args, **options), numbers(*x), numbers(*w), numbers(w[0]))
    for dtype, tolerance in (torch.float64, 1e-12), (torch.bfloat16, 1e-2):
        operands = [numbers(*shape).to(dtype) for shape in (x, w, w[:1])]
        twins(lambda *args: convolve(*args, **options), *operands, tolerance=tolerance)
    channels_last = numbers(*x).movedim(1, -1).contiguous().movedim(-1, 1)
    twins(lambda *args: convolve(*args, **options), channels_last, numbers(*w), numbers(w[0]), gradients=False)
    poisoned = numbers(*x)
    poisoned.view(-1)[7] = math.nan
    twins(lambda *args: convolve(*args, **options), poisoned, numbers(*w), gradients=False)


@pytest.mark.parametrize(("stride", "padding", "ceil"), list(itertools.product([1, 2], [0, 1], [False, True])))
def test_max_pool(twins, stride, padding, ceil):
    for x in numbers(2, 3, 8, 36, special=True), numbers(2, 6, 9).round(), torch.full((1, 4, 4), -math.inf):
        twins(lambda x: F.max_pool2d(x, 3, stride, padding, ceil_mode=ceil), x, tolerance=0)


@pytest.mark.parametrize("options", [{}, {"is_causal": True}, {"attn_mask": numbers(19, 1) > 0}])
def test_attention(twins, options):
    twins(
        lambda *qkv: F.scaled_dot_product_attention(*qkv, **options),
        numbers(2, 19, 5),
        numbers(2, 23, 5),
        numbers(2, 23, 7),
        tolerance=1e-4,
    )


def test_index_add(twins):
    positions = torch.tensor([3, 0, 3, 1, 3])
    twins(
        lambda x, rows: x.index_add(0, positions, rows),
        numbers(4, 19),
        numbers(5, 19, special=True),
        gradients=False,
        tolerance=0,
    )
    with pytest.raises(IndexError, match="out of bounds"):
        numbers(4, 19).index_put((positions + 1,), numbers(5, 19), accumulate=True)


@pytest.mark.parametrize(
    ("queries", "keys", "widths"), [(1, 201, (64, 64)), (3, 7, (5, 19)), (37, 200, (18, 33)), (100, 97, (3, 1))]
)
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.float64, 1e-12), (torch.bfloat16, 1e-2)]
)
def test_attention_without_scores(twins, queries, keys, widths, dtype, tolerance):
    shapes = (2, queries, 6, widths[0]), (2, keys, 2, widths[0]), (1, keys, 3, widths[1])
    operands = [numbers(*shape).to(dtype).transpose(1, 2) for shape in shapes]
    masks = numbers(queries, keys) > 0, numbers(2, 1, 1, keys).to(dtype), numbers(6, queries, 1) > 0
    for options in {"scale": -0.1}, {"is_causal": True}, *[{"attn_mask": mask} for mask in masks]:
        attend = functools.partial(F.scaled_dot_product_attention, enable_gqa=True, **options)
        twins(attend, *operands, gradients=False, tolerance=tolerance)


@pytest.mark.parametrize("is_causal", [False, True])
def test_attention_that_saves_no_scores_has_the_same_derivatives(monkeypatch, is_causal):
    def derivatives():
        x, shared, bias = (numbers(*shape).double().requires_grad_() for shape in [(4, 150, 5), (2, 150, 5), (150,)])
        out = F.scaled_dot_product_attention(x, shared, shared, bias, is_causal=is_causal, enable_gqa=True)
        plain = torch.autograd.grad(out.sin().sum(), (x, shared, bias), retain_graph=True)
        first = torch.autograd.grad(out.sin().sum(), (x, shared, bias), create_graph=True)
        return [*plain, *torch.autograd.grad(sum(each.square().sum() for each in first), (x, shared, bias))]

    expected = derivatives()
    monkeypatch.setattr("rushlight.nn.functional._attention._MOST_SAVED", 0)
    monkeypatch.setattr("rushlight.nn.functional._attention._SCORES_PER_BLOCK", 1)
    torch.testing.assert_close(derivatives(), expected)


@pytest.mark.parametrize(("batch", "size"), [(1, 3), (7, 21)])
def test_lstm(twins, batch, size):
    torch.manual_seed(0)
    lstm, x = nn.LSTM(5, size, 2, bidirectional=True), numbers(6, batch, 5)

    def everything(x):
        output, state = lstm(x)
        return torch.cat([each.flatten() for each in (output, *state)])

    twins(everything, x)
    x[3, 0, :2] = torch.tensor([math.nan, math.inf])
    twins(torch.no_grad(everything), x, gradients=False)


@pytest.mark.parametrize(("optimizer", "decay"), [("Adam", 0), ("Adam", 0.1), ("AdamW", 0.1)])
def test_adam_gives_numpys_bits(twins, optimizer, decay):
    def train(start):
        weights = start.clone().requires_grad_()
        stepper = getattr(torch.optim, optimizer)([weights], 0.1, weight_decay=decay)
        for step in range(3):
            weights.grad = start * step + 1
            stepper.step()
        return weights

    twins(train, numbers(70, 131, special=True).T, gradients=False, tolerance=0)
