"""`distributed.nn`, held against the same maps written for one process that has the tensors of all ranks."""

import pytest

import rushlight as torch
import rushlight.distributed as dist
import rushlight.distributed.nn.functional as F
from rushlight.testing import assert_close
from tests.distributed.jobs import on_ranks

AVG = dist.ReduceOp.AVG


def room(*shape):
    return torch.empty(*shape, dtype=torch.float64)


CASES = [  # what rank r does with its x, and what it should get, given all of them
    (lambda x, r: F.broadcast(x, 1), lambda xs, r: xs[1]),
    (lambda x, r: F.reduce(x, 2), lambda xs, r: xs.sum(0) * (r == 2)),
    (lambda x, r: F.reduce(x, 0, AVG), lambda xs, r: xs.mean(0) * (r == 0)),
    (lambda x, r: F.all_reduce(x.T), lambda xs, r: xs.sum(0).T),
    (lambda x, r: F.all_reduce(x, AVG), lambda xs, r: xs.mean(0)),
    (lambda x, r: torch.stack(F.gather(x, 1)), lambda xs, r: xs * (r == 1)),
    (lambda x, r: F.scatter(x.unbind(), 2), lambda xs, r: xs[2, r]),
    (lambda x, r: torch.stack(F.all_gather(x)), lambda xs, r: xs),
    (lambda x, r: F.all_gather(x)[r - 1], lambda xs, r: xs[r - 1]),
    (lambda x, r: F.reduce_scatter(room(2), x.unbind()), lambda xs, r: xs.sum(0)[r]),
    (lambda x, r: F.reduce_scatter(room(2), x.unbind(), AVG), lambda xs, r: xs.mean(0)[r]),
    (lambda x, r: torch.stack(F.all_to_all([room(2) for _ in x], x.unbind())), lambda xs, r: xs[:, r]),
    (lambda x, r: F.all_to_all_single(room(3, 2), x), lambda xs, r: xs[:, r]),
    (
        lambda x, r: F.all_to_all_single(room(3 * r + 3), x.flatten(), [r + 1] * 3, [1, 2, 3]),
        lambda xs, r: xs.flatten(1).split([1, 2, 3], 1)[r].flatten(),
    ),
]


def derivatives(loss, x):
    (first,) = torch.autograd.grad(loss, x, create_graph=True)
    return first, *torch.autograd.grad(first.square().sum(), x)


@on_ranks(3)
def test_values_and_two_derivatives(rank):
    torch.manual_seed(0)
    xs = torch.randn(3, 3, 2, dtype=torch.float64, requires_grad=True)
    for collective, model in CASES:
        result = collective(x := xs[rank].detach().clone().requires_grad_(), rank)
        assert_close((result, x), (model(xs, rank), xs[rank]))
        expected = derivatives(sum((model(xs, r) + r).sin().sum() for r in range(3)), xs)
        assert_close(derivatives((result + rank).sin().sum(), x), [each[rank] for each in expected])


@on_ranks(3)
def test_a_subgroup_and_a_reduction_without_a_gradient(rank):
    x, pair = torch.tensor([float(rank)], requires_grad=True), dist.new_group([1, 2])
    if rank:
        (y := F.broadcast(x, 2, pair)).backward()
        assert (y.item(), x.grad.item()) == (2, 2 * (rank == 2))
    largest = F.all_reduce(x, dist.ReduceOp.MAX)
    assert largest.item() == 2
    with pytest.raises(NotImplementedError, match="MAX has no gradient"):
        largest.backward()
