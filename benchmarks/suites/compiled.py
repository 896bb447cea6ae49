"""Chains that `compile` should fuse, beside PyTorch's compiler, which needs g++."""

from collections.abc import Callable
from functools import partial
from types import ModuleType

from .case import Call, Case, for_libraries
from .data import normal


def chain(name: str, function: Callable[..., object], *shapes: tuple[int, ...]) -> Case:
    def build(torch: ModuleType) -> Call:
        tensors = [torch.from_numpy(normal(*shape, seed=seed)) for seed, shape in enumerate(shapes)]
        return partial(torch.compile(function), *tensors)

    return Case(name, for_libraries(build))


def gelu(x):
    return 0.5 * x * (1 + (0.7978845608 * (x + 0.044715 * x * x * x)).tanh())


def rms_norm(x, weight):
    return x * (x.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt() * weight


def rotary(x, cos, sin):
    a, b = x.chunk(2, -1)
    return a * cos - b * sin, b * cos + a * sin


def causal_softmax(scores):
    allowed = scores.new_ones(scores.shape[-2:]).tril() > 0
    return (scores / 8).masked_fill(~allowed, -1e9).softmax(-1)


def heat_step(u):
    return u[1:-1, 1:-1] + 0.1 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1])


def standardised_columns(x):
    centred = x - x.mean(0)
    return centred / (centred.square().mean(0) + 1e-5).sqrt()


def huber_loss(x, y):
    distance = (x - y).abs()
    return (0.5 * distance * distance).where(distance < 1, distance - 0.5).mean()


def overlaps(a, b):
    low, high = a[:, None, :2].maximum(b[:, :2]), (a[:, None, :2] + 1).minimum(b[:, :2] + b[:, 2:].abs())
    sides = (high - low).clamp(min=0)
    return sides[..., 0] * sides[..., 1]


def gaussian_density(x, centres):
    return (-(x[:, None] - centres).square().sum(-1) / 2).exp().mean(1)


def lstm_cell(gates, cell):
    i, f, g, o = gates.chunk(4, 1)
    cell = f.sigmoid() * cell + i.sigmoid() * g.tanh()
    return o.sigmoid() * cell.tanh(), cell


def moments(grad, mean, square):
    mean, square = 0.9 * mean + 0.1 * grad, 0.999 * square.abs() + 0.001 * grad * grad
    return mean / (square.sqrt() + 1e-8), mean, square


CASES = [
    chain("GELU, spelled out", gelu, (8, 512, 1024)),
    chain("RMS norm, spelled out", rms_norm, (8, 512, 1024), (1024,)),
    chain("rotary embedding", rotary, (8, 12, 512, 64), (512, 32), (512, 32)),
    chain("causal softmax", causal_softmax, (4, 8, 384, 384)),
    chain("heat equation", heat_step, (2000, 2000)),
    chain("pairwise distances", lambda a, b: (a[:, None] - b).abs().sum(-1), (400, 64), (500, 64)),
    chain("NaNs above the diagonal", lambda x: x.log().squeeze((0, 2)).triu(1).isnan().sum(-1), (1, 16, 1, 500, 500)),
    chain("standardised columns", standardised_columns, (8000, 500)),
    chain("Huber loss", huber_loss, (2000, 2000), (2000, 2000)),
    chain("overlaps of boxes", overlaps, (1500, 4), (1500, 4)),
    chain("Gaussian density in 3-d", gaussian_density, (2000, 3), (1000, 3)),
    chain("LSTM cell", lstm_cell, (1024, 2048), (1024, 512)),
    chain("Adam's moments", moments, *[(1500, 1500)] * 3),
    chain("log-sum-exp of an outer sum", lambda a, b: (a[:, None] + b).logsumexp(-1), (300, 100), (200, 100)),
    chain("gated, transposed", lambda x, y: x.mT.sigmoid() * y + 1, (1500, 2000), (2000, 1500)),
]
