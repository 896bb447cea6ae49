"""Generated kernels against the NumPy functions that they were traced from."""

import functools
import importlib
import math
import random

import ml_dtypes
import numpy as np
import pytest

import rushlight as torch
from rushlight.core import replay
from rushlight.core.primitive import MAP, Primitive
from rushlight.kernels import generator, memo
from rushlight.kernels.generator import Generated, operations
from rushlight.kernels.native import machine
from rushlight.nn import functional as F

DTYPES = [np.dtype(each) for each in ("?", "u1", "i2", "i4", "i8", "f2", ml_dtypes.bfloat16, "f4", "f8")]
EDGES = [0.0, -0.0, 1, -1, 2, -3, 0.5, -2.5, 7, 31, 64, 1e-41, 1e-310, 3e38, 1e300, math.inf, -math.inf, math.nan]


@pytest.fixture
def traces(monkeypatch):
    """Those that become plans, from a cold start."""
    found, plan_for = [], generator.plan_for
    monkeypatch.setattr(generator, "plan_for", lambda trace, name: found.append(trace) or plan_for(trace, name))
    monkeypatch.setattr(replay, "_calls", {})
    memo.forget()
    return found


def in_kernel(function, *args):
    result = Generated(function, "test").attempt(*args)
    assert result is not None
    return result


def assert_same_bits(found, expected):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    bits = [np.where(x != x, 1, x.view(f"u{x.itemsize}")) for x in (found, np.asarray(expected))]
    np.testing.assert_array_equal(*bits)


def edges(dtype):
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        return np.array([info.min, info.max, 0, 1, -1, 2, -3, 7, 15, 31, 64]).astype(dtype)
    return np.array(EDGES).astype(dtype)


@pytest.mark.parametrize("dtype", [np.dtype(each) for each in ("?", "u1", "i8", "f4", "f8")], ids=str)
@np.errstate(all="ignore")
def test_exact_ufuncs_give_numpys_bits(on_kernels, dtype):
    x, y = (each.ravel() for each in np.meshgrid(edges(dtype), edges(dtype)))
    ufuncs = [getattr(np, name) for name in operations._EXACT if name != "where"]
    ufuncs = [each for each in ufuncs if any(types.startswith(dtype.char * each.nin + "-") for types in each.types)]

    def apply_all(x, y):
        return tuple(ufunc(*(x, y)[: ufunc.nin]) for ufunc in ufuncs)

    for ufunc, found, expected in zip(ufuncs, in_kernel(apply_all, x, y), apply_all(x, y), strict=True):
        is_nan = np.isnan(x) if ufunc is np.signbit else np.isnan(y) & (ufunc is np.copysign)
        assert_same_bits(found[~is_nan], expected[~is_nan])


@pytest.mark.parametrize("source", DTYPES, ids=str)
@np.errstate(all="ignore")
def test_casts_give_numpys_bits(on_kernels, source):
    ties = 1 + np.arange(-40, 40) * 2.0**-11 + 2.0**-40 * np.arange(-1, 2)[:, None]
    x = np.concatenate([edges(source), ties.ravel().astype(source)])
    for dtype, found in zip(DTYPES, in_kernel(lambda x: tuple(x.astype(each) for each in DTYPES), x)):
        is_defined = dtype.kind not in "iu" or source.kind in "biu" or (abs(x.astype(float)) < 100)
        expected = (x.astype(np.float32) if "E" in source.char + dtype.char else x).astype(dtype)
        assert_same_bits(found[is_defined], expected[is_defined])


def laid_out_at_random(draw, shape):
    """Whole numbers, with which every order of adding gives the same."""
    order, steps = draw.sample(range(len(shape)), len(shape)), [draw.choice([1, 1, 1, 2, 3]) for _ in shape]
    sizes = [1 if draw.random() < 0.1 else size for size in shape]
    whole = np.random.default_rng(draw.randrange(999)).integers(-9, 9, [sizes[d] * steps[d] for d in order])
    x = whole.astype(draw.choice(["i8", "f8", "f8"])).transpose(np.argsort(order))
    return np.broadcast_to(x[tuple(slice(None, None, step) for step in steps)], shape)


def overwritten(x, y, dims, positions):
    out = x.copy("K")
    out[..., ::2] = y[..., ::2] + out[..., ::-1][..., ::2]
    return out + x


def scattered(x, y, dims, positions):
    np.add.at(out := x.copy(), (*[slice(None)] * dims[0], positions % x.shape[dims[0]]), 1)
    return out


def put_along(x, y, dims, positions):
    np.put_along_axis(out := x.copy(), abs(y).astype(np.int64) % x.shape[dims[0]], y.astype(x.dtype), dims[0])
    return out


STEPS = [
    lambda x, y, dims, positions: x - y * 3,
    lambda x, y, dims, positions: np.where(x > y, x, y.min(dims, keepdims=True)),
    lambda x, y, dims, positions: x - x.sum(dims, keepdims=True),
    lambda x, y, dims, positions: x + np.expand_dims((x * y).max(dims) + 1, dims),
    lambda x, y, dims, positions: y + x.argmax(dims[0], keepdims=True),
    lambda x, y, dims, positions: np.add.accumulate(np.sign(x), dims[-1]),
    lambda x, y, dims, positions: np.flip(x, dims) + y,
    lambda x, y, dims, positions: np.take_along_axis(y, abs(x).astype(np.int64) % x.shape[dims[0]], dims[0]),
    lambda x, y, dims, positions: x + y.take(positions % x.shape[dims[0]], dims[0]).sum(dims[0], keepdims=True),
    overwritten,
    scattered,
    put_along,
]


@pytest.mark.parametrize("seed", range(60))
def test_random_programs(on_kernels, set_threads, seed):
    draw = random.Random(seed)
    shape = [draw.choice([1, 2, 3, 7, 16, 37]) for _ in range(draw.randint(1, 3))]
    shape[draw.randrange(len(shape))] = draw.choice([5, 70, 600, 200_000 // math.prod(shape)])
    steps = [
        (draw.choice(STEPS), tuple(sorted(draw.sample(range(len(shape)), draw.randint(1, len(shape)))))) for _ in "abc"
    ]
    last = draw.choice([(), steps[-1][1]])
    args = laid_out_at_random(draw, shape), laid_out_at_random(draw, shape), np.array([3, 0, 3, 1, 77])

    def program(x, y, positions):
        return functools.reduce(lambda x, step: step[0](x, y, step[1], positions) % 101, steps, x).sum(last)[...]

    set_threads(3)
    np.testing.assert_array_equal(in_kernel(program, *args), program(*args), strict=True)


def test_a_kernel_gives_way_where_the_function_would_take_another_path(on_kernels):
    halved = Generated(lambda x: x // 2 if (x >= 0).all() else x, "test").attempt
    assert halved(np.arange(40)).tolist() == [i // 2 for i in range(40)]
    assert halved(np.arange(40) - 1) is None


def test_a_bad_index_changes_nothing(on_kernels):
    x, positions = torch.zeros(50), torch.arange(51)
    with pytest.raises(IndexError, match="50"):
        x[positions] = torch.ones(51)
    assert not x.any()


def test_one_kernel_serves_every_size_and_number(on_kernels):
    def run(size, factor):
        x = torch.ones(size, size + 3)
        return F.layer_norm(F.leaky_relu(x, factor), [size + 3], eps=factor).mean(0) * size

    run(70, 0.3)
    before = len(machine._addresses)
    run(90, 0.7), run(131, 1e-5)
    assert len(machine._addresses) == before


def test_the_result_does_not_depend_on_the_threads(set_threads):
    x = torch.randn(1201, 997)
    results = []
    for threads in 1, 2, 5:
        set_threads(threads)
        results.append([x.sum(), x.var(0), x.T.softmax(1), x[:, :3].mean(0), x.cumsum(0)])
    assert all(map(torch.equal, results[0] * 2, results[1] + results[2]))


TINY = [
    lambda x: F.layer_norm(x, [13], x[0, 0], x[1, 0]),
    lambda x: x.softmax(1),
    lambda x: F.gelu(x) + F.silu(x) + x.lgamma(),
    lambda x: x.std((0, 2)),
    lambda x: x.mT.logsumexp(-1),
    lambda x: x.repeat(9, 3, 1).mean(1),
    lambda x: x.prod(-1),
    lambda x: F.avg_pool2d(x, 2),
    lambda x: x.gather(-1, x.abs().long()),
    lambda x: F.cross_entropy(x[0], x[1].argmax(-1)),
]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16], ids=str)
@pytest.mark.parametrize("function", TINY)
def test_a_hot_loop_of_tiny_calls_gets_kernels_and_keeps_its_bits(warming_up, traces, function, dtype):
    x = torch.randn(2, 5, 13).to(dtype)
    first = function(x)
    assert not traces
    for _ in range(100):
        last = function(x)
    assert any(traces) and torch.equal(first, last)


def test_a_backward_rule_of_several_maps_is_one_kernel(on_kernels, traces):
    x = torch.rand(100, requires_grad=True)
    y = x.asinh()
    traces.clear()
    (grad,) = torch.autograd.grad(y, x, x.detach())
    assert [len(trace.stages) for trace in traces] == [1]
    np.testing.assert_allclose(grad, (x / (1 + x * x).sqrt()).detach(), 1e-6)


def test_every_map_of_floats_can_be_traced():
    for module in ["activation", "clamp", "elementary", "erf", "fused", "gamma", "rounding", "trigonometry"]:
        importlib.import_module(f"rushlight.ops.{module}")
    maps = [each for each in Primitive.all if each.structure is MAP and set(each.parameters) <= set("xyz")]
    maps = [each for each in maps if each.name in dir(torch) and 2 in getattr(each, "takes", ())]
    x = np.ones(20, np.float32)
    left = {
        each.name for each in maps if not generator.trace_of(each._in_numpy, [x] * len(each.parameters), faithful=False)
    }
    assert len(maps) > 70 and left <= {"frexp", "i0", "igamma", "igammac", "nextafter"}


def test_a_hot_loop_may_slice_an_empty_batch(on_kernels):
    for _ in range(2):
        assert torch.nn.functional.glu(torch.ones(0, 2), 1).shape == (0, 1)
        assert torch.nn.functional.pad(torch.ones(0, 3, 3), (1, 2), "reflect").shape == (0, 3, 6)
