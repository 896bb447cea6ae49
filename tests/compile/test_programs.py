"""Random programs with views, writes, branches and gradients give eager's results, compiled or exported."""

import random

import numpy as np
import pytest

import rushlight as torch
from rushlight import kernels

MAPS = [
    torch.tanh, torch.abs, torch.neg, torch.clone, torch.relu, lambda x: x * 0.5 + 1, lambda x: x.clamp(-1, 1),
    lambda x: x.log().isnan() * x, lambda x: x.float().double(), lambda x: x.new_ones(x.shape) - x,
]  # fmt: skip
PAIRS = [torch.add, torch.mul, torch.sub, torch.maximum, lambda x, y: x.where(y > 0.1, y)]
ALONG = [
    torch.sum, torch.mean, torch.softmax, torch.cumsum, torch.amax, torch.logsumexp, lambda x, dim: x.flip(dim),
    lambda x, dim: x - x.mean(dim, True), lambda x, dim: torch.cat([x, -x], dim), lambda x, dim: x.sort(dim).values,
]  # fmt: skip
VIEWS = [
    lambda x, dim: x.transpose(0, dim), lambda x, dim: x.unsqueeze(dim), lambda x, dim: x.squeeze(dim),
    lambda x, dim: x.select(dim, -1), lambda x, dim: x.chunk(2, dim)[-1], lambda x, dim: x[..., ::2],
    lambda x, dim: x.flatten(), lambda x, dim: x[None].expand(2, *x.shape), lambda x, dim: x.detach(),
    lambda x, dim: x.unfold(dim, min(2, x.shape[dim]), 1), lambda x, dim: x.contiguous(),
]  # fmt: skip
MATRICES = [torch.triu, lambda x: x.tril(-1), lambda x: x @ x.mT, lambda x: x.diagonal(0, -2, -1)]
WRITES = [
    lambda x, y: x.add_(y), lambda x, y: x.copy_(y), lambda x, y: x.mul_(0.5), lambda x, y: x.relu_(),
    lambda x, y: x.zero_(), lambda x, y: x.masked_fill_(y > 0.1, 2), lambda x, y: x[..., :1].add_(1),
]  # fmt: skip


def step(rng, pool, reads_values):
    x = rng.choice(pool[-3:] if rng.random() < 0.7 else pool)
    y = rng.choice([y for y in pool if y.ndim <= x.ndim and y.shape == x.shape[x.ndim - y.ndim :]])
    kind = rng.choices(["map", "pair", "along", "view", "matrix", "write", "draw", "read"], [5, 5, 4, 6, 2, 4, 1, 1])[0]
    if kind == "pair":
        return rng.choice(PAIRS)(x, y)
    if kind in ("along", "view") and 0 < x.ndim < 5:
        return rng.choice(ALONG if kind == "along" else VIEWS)(x, rng.randrange(x.ndim))
    if kind == "matrix" and x.ndim > 1:
        return rng.choice(MATRICES)(x)
    if kind == "write" and x.ndim:
        return rng.choice(WRITES)(x, y * 1)
    if kind == "draw":
        return x + torch.rand(x.shape)
    if kind == "read" and reads_values:
        return x + 1 if x.sum() > 0.123 else x * len((x > 0.123).nonzero())
    return rng.choice(MAPS)(x)


def program(seed, inputs, reads_values=True):
    """The tensors that it has left, and the errors that it caught."""
    rng, errors, pool = random.Random(seed), [], [*inputs]
    for number in range(14):
        try:
            pool.append(step(rng, pool, reads_values))
        except RuntimeError as error:
            errors.append(f"{number}: {error}")
        if len(pool) > 3 and rng.random() < 0.6:
            del pool[rng.randrange(len(pool) - 1)]
    return pool, errors


def inputs(seed):
    torch.manual_seed(seed)
    return [torch.randn(shape, dtype=torch.float64) for shape in [(3, 9, 9), (9, 9), (9,)]]


def outcome(seed, wrap):
    given = inputs(seed)
    weights = [x.requires_grad_() for x in given[: seed % 3]]

    def gradients(pool):
        losses = [x.sum() for x in pool if x.requires_grad]
        try:
            return torch.autograd.grad(losses, weights, allow_unused=True) if losses else None
        except RuntimeError:  # a saved tensor has been written to
            return None

    def whole(*given):
        pool, errors = program(seed, given)
        return pool, errors, gradients(pool) if seed % 2 else None

    pool, errors, grads = wrap(whole)(*given)
    sharing = [[np.shares_memory(x._data, y._data) for y in (*pool, *given)] for x in pool]
    facts = errors, sharing, [(x.requires_grad, x._version, x.is_contiguous()) for x in pool]
    return (pool, given, grads if seed % 2 else gradients(pool), torch.rand(1)), facts


@pytest.mark.parametrize("seed", range(SEEDS := 60))
def test_compiled(seed, on_kernels):
    expected, facts = outcome(seed, lambda function: function)
    compiled = torch.compile(lambda function, *given: function(*given))
    for _ in range(2):  # the first call reads copies of its operands
        found = outcome(seed, lambda function: lambda *given: compiled(function, *given))
        torch.testing.assert_close(found[0], expected, equal_nan=True, rtol=1e-5, atol=1e-5)
        assert found[1] == facts


@pytest.mark.parametrize("seed", range(SEEDS // 2))
def test_exported(seed, monkeypatch):
    class Model(torch.nn.Module):
        def forward(self, *given):
            return program(seed, given, reads_values=False)[0]

    replay = torch.export.export(Model(), tuple(inputs(0))).module()
    monkeypatch.setattr(kernels, "threshold", float("inf"))
    found, expected = [(run(*(given := inputs(1))), given, torch.rand(1)) for run in (replay, Model())]
    torch.testing.assert_close(found, expected, equal_nan=True, rtol=1e-5, atol=1e-5)
