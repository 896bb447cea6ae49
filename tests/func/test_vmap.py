from typing import NamedTuple

import pytest

import rushlight as torch
from rushlight import vmap

X = torch.arange(24.0).view(2, 3, 4)


class Pair(NamedTuple):
    first: object
    second: object


def test_the_function_runs_once_and_sees_one_example():
    shapes = []
    result = vmap(lambda x: shapes.append(x.shape) or x.sum(0), in_dims=1, out_dims=-1)(X)
    assert shapes == [(2, 4)] and torch.equal(result, X.sum(0).T)


def test_trees():
    def f(pair, table, *, scale):
        return {"sum": pair.first + table["b"] * scale, "rest": [pair.second, "text"]}

    mapped = vmap(f, in_dims=(Pair(0, None), {"b": 1, "a": None}), out_dims={"sum": 1, "rest": [0, None]})
    result = mapped(Pair(X[0], torch.ones(1)), {"a": "unused", "b": X[1].T}, scale=2)
    assert torch.equal(result["sum"], (X[0] + 2 * X[1]).T)
    assert result["rest"][0].shape == (3, 1) and result["rest"][1] == "text"


def test_nesting():
    a, b = torch.arange(2.0), torch.arange(3.0)
    assert torch.equal(vmap(lambda x: vmap(lambda y: x * y)(b))(a), a[:, None] * b)


def test_an_empty_batch():
    assert vmap(lambda x: x.triu().sum(0))(X[:0]).shape == (0, 4)


@pytest.mark.parametrize("chunk_size", [None, 1, 2])
def test_randomness_and_chunks(chunk_size):
    def noisy(x):
        return torch.stack([x + torch.rand(4), torch.randn_like(x)])

    same, different = (
        vmap(noisy, randomness=r, chunk_size=chunk_size)(torch.zeros(3, 4)) for r in ("same", "different")
    )
    assert same.shape == different.shape == (3, 2, 4)
    assert (same == same[0]).all() and (different[1:] != different[0]).all()
    with pytest.raises(RuntimeError, match="randomness"):
        vmap(noisy, chunk_size=chunk_size)(torch.zeros(3, 4))


def test_in_place_operators_reach_the_argument():
    x = X.clone()
    vmap(lambda example: example[1:].triu_().add_(1), in_dims=2)(x)
    assert torch.equal(x[1], X[1] + 1) and torch.equal(x[0], X[0])


def test_the_mapped_dim_survives_squeeze():
    for squeeze in torch.squeeze, torch.Tensor.squeeze_, lambda x: x.squeeze_((0, 2)):
        assert vmap(squeeze)(torch.ones(1, 1, 3, 1)).shape == (1, 3)


def test_bincount_gives_all_examples_one_length():
    assert vmap(torch.bincount)(torch.tensor([[0, 0], [2, 1]])).tolist() == [[2, 0, 0], [0, 1, 1]]


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (torch.nonzero, "nonzero_static"),
        (lambda x: x[0].triu(), "2 dimensions"),
        (lambda x: x if x.sum() > 0 else -x, "branch"),
        (lambda x: torch.zeros(3, 4).add_(x), "shared tensor"),
        (lambda x: x.requires_grad_(), "transform"),
    ],
)
def test_refusals(f, message):
    with pytest.raises(RuntimeError, match=message):
        vmap(f)(X)


def test_backward_inside_is_refused():
    for batch in X, X[0, 0]:
        with pytest.raises(RuntimeError, match=r"func\.grad"):
            vmap(lambda x: x.sum().backward())(batch.clone().requires_grad_())


@pytest.mark.parametrize(
    "call",
    [
        lambda: vmap(torch.add)(X, X[0]),
        lambda: vmap(torch.add, in_dims=(0,))(X, X),
        lambda: vmap(torch.add)(X, 1),
        lambda: vmap(torch.neg, in_dims=3)(X),
        lambda: vmap(torch.neg, in_dims=None)(X),
        lambda: vmap(torch.neg, out_dims=None)(X),
        lambda: vmap(lambda x: 1)(X),
    ],
)
def test_bad_dims(call):
    with pytest.raises(ValueError, match="vmap"):
        call()


def test_an_escaped_tensor_says_so():
    escaped = []
    vmap(lambda x: escaped.append(x) or x)(X)
    with pytest.raises(RuntimeError, match="escaped"):
        escaped[0] + 1
