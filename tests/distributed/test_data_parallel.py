"""DistributedDataParallel, held against one process that sees the whole batch."""

import copy
import re
from pathlib import Path

import pytest

import rushlight as torch
import rushlight.distributed as dist
from rushlight import nn
from rushlight.distributed.utils import _sync_module_states
from rushlight.nn.parallel import DistributedDataParallel
from rushlight.testing import assert_close
from rushlight.utils.data import DataLoader, DistributedSampler
from tests.distributed.jobs import RUN, launch, on_ranks


def network(seed):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 2))


def batch(seed):
    return torch.randn(8, 4, generator=torch.Generator().manual_seed(seed))


def grads(module):
    return [parameter.grad for parameter in module.parameters()]


def on_all_ranks(value):
    dist.all_gather_object(found := [None, None], value)
    return found


@on_ranks(2)
def test_two_half_batches_train_as_one_whole(rank):
    for options in [{}, {"bucket_cap_mb": 1e-4}, {"gradient_as_bucket_view": True}]:
        whole, halves = network(0), DistributedDataParallel(network(rank), **options)
        for model, rows in [(whole, slice(None)), (halves, slice(rank, None, 2))]:
            optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
            for step in range(6):
                optimizer.zero_grad(set_to_none=step % 2 == 0)
                model(batch(step)[rows]).square().mean().backward()
                optimizer.step()
        assert not whole[0].weight.equal(network(0)[0].weight)
        assert_close(halves.module.state_dict(), whole.state_dict())
        assert_close(*on_all_ranks(halves.state_dict()), rtol=0, atol=0)


@on_ranks(2)
def test_no_sync_accumulates_locally(rank):
    alone, whole, model = network(0), network(0), DistributedDataParallel(network(0))
    with model.no_sync():
        model(batch(rank)).sum().backward()
    alone(batch(rank)).sum().backward()
    assert_close(grads(model), grads(alone))
    model(batch(2 + rank)).sum().backward()
    (whole(torch.cat([batch(seed) for seed in range(4)])).sum() / 2).backward()
    assert_close(grads(model), grads(whole))


class Branches(nn.ModuleList):
    def forward(self, x, branch):
        return {"y": x * 2 if branch is None else self[branch](x)}


@on_ranks(2)
def test_unused_parameters(rank):
    for branches in [(0, 1), (0, None)]:
        whole = Branches(network(seed) for seed in range(3))
        model = DistributedDataParallel(copy.deepcopy(whole), find_unused_parameters=True)
        model(batch(rank).requires_grad_(), branches[rank])["y"].sum().backward()
        sum(whole(batch(seed), branch)["y"].sum() / 2 for seed, branch in enumerate(branches)).backward()
        assert grads(model)[-1] is None
        assert_close(grads(model), grads(whole))


class Opaque(nn.Linear):
    def forward(self, x):
        y = super().forward(x)
        return lambda: y


@on_ranks(2)
def test_what_starts_an_average(rank):
    whole, model = network(0), DistributedDataParallel(network(0))
    for loss in [model(batch(rank)).sum(), model(batch(2 + rank)).sum()]:
        loss.backward()
    (whole(torch.cat([batch(seed) for seed in range(4)])).sum() / 2).backward()
    assert_close(grads(model), grads(whole))
    if rank == 0:  # none of these may wait for the other rank
        model.module(batch(0)).sum().backward()
        torch.autograd.grad(model(batch(0)).sum(), list(model.parameters()))
    for other in (model := DistributedDataParallel(Opaque(4, 1)), copy.deepcopy(model)):
        other(batch(rank))().sum().backward()
        assert_close(other.module.weight.grad[0], (batch(0) + batch(1)).sum(0) / 2)


@on_ranks(2)
def test_buffers(rank):
    for options, start, later in [
        ({}, 0, 0),
        ({"forward_sync_buffers": False}, 0, rank),
        ({"broadcast_buffers": False}, rank, rank),
    ]:
        norm = nn.BatchNorm1d(4).eval()
        norm.running_mean.fill_(rank)
        model = DistributedDataParallel(norm, **options)
        assert norm.running_mean.tolist() == [start] * 4
        norm.running_mean.fill_(rank)
        (model(batch(0)) + model(batch(1))).sum().backward()
        assert norm.running_mean.tolist() == [later] * 4


@on_ranks(2)
def test_half_precision(rank):
    model = DistributedDataParallel(nn.Linear(1, 1, dtype=torch.float16))
    model(torch.full((1, 1), 40_000 + 8000 * rank, dtype=torch.float16)).sum().backward()
    assert model.module.weight.grad.item() == 44_000  # although the sum is too large for float16


@on_ranks(2)
def test_refusals(rank):
    with pytest.raises(RuntimeError, match=r"rank 1 has torch.float32 \[2, 4\] where"):
        DistributedDataParallel(nn.Linear(4, 1 + rank))
    with pytest.raises(RuntimeError, match="requires grad"):
        DistributedDataParallel(nn.Tanh())
    with pytest.raises(ValueError, match="device_ids"):
        DistributedDataParallel(network(0), device_ids=[rank])
    with pytest.raises(NotImplementedError, match="device_mesh"):
        DistributedDataParallel(network(0), device_mesh=object())


@on_ranks(2)
def test_the_sampler_asks_the_group(rank):
    sampler = DistributedSampler(range(10))
    assert (sampler.rank, sampler.num_replicas) == (rank, 2)
    first, second = on_all_ranks(torch.cat(list(DataLoader(range(10), 2, sampler=sampler, num_workers=1))).tolist())
    assert len(first) == 5 and sorted(first + second) == list(range(10))


def test_the_example_learns_the_same_on_one_rank_and_on_two():
    example = Path(__file__).parents[2] / "docs" / "examples" / "data_parallel.py"
    jobs = [launch(*RUN, example, ranks=ranks) for ranks in (None, 2)]
    assert [job.returncode for job in jobs] == [0, 0], [job.stderr for job in jobs]
    alone, together = ([float(loss) for loss in re.findall(r"loss (\S+)", job.stdout)] for job in jobs)
    assert together == pytest.approx(alone, abs=2e-4) and alone[-1] < alone[0] / 2


@on_ranks(2)
def test_a_trainer_may_ask_for_the_averaging_itself(rank):
    whole, model = network(0), DistributedDataParallel(network(0), static_graph=True)
    loss = model.module(batch(rank)).sum()
    assert model.reducer._rebuild_buckets() is False
    model.reducer.prepare_for_backward([])
    loss.backward()
    model.reducer._delay_all_reduce()
    (whole(torch.cat([batch(0), batch(1)])).sum() / 2).backward()
    assert_close(grads(model), grads(whole))
    assert model._get_ddp_logging_data()["rank"] == rank
    assert dist.Backend.default_device_backend_map["cpu"] == dist.get_backend()


@on_ranks(2)
def test_a_module_is_synchronized_without_a_wrapper(rank):
    model = network(rank)
    model.register_buffer("count", torch.tensor(rank))
    _sync_module_states(model, dist.group.WORLD, 16, 1, {"0.bias"}, broadcast_buffers=False)
    assert model[0].weight.equal(network(1)[0].weight) and model[0].bias.equal(network(rank)[0].bias)
    assert model.count == rank
    _sync_module_states(model, dist.group.WORLD, 16, 1, ())
    assert model.count == 1
