"""Each operation, between real ranks."""

import functools
import itertools
import math
import operator
import tracemalloc
from datetime import timedelta

import pytest

import rushlight as torch
import rushlight.distributed as dist
from rushlight.distributed import ReduceOp, _work
from tests.distributed.jobs import on_ranks

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INTEGERS = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
DTYPES = [*FLOATS, *INTEGERS, torch.complex64]
LAYOUTS = [torch.clone, lambda x: x.T.contiguous().T, lambda x: x.repeat_interleave(2, 1)[:, ::2]]
CASES = [(dtype, layout) for dtype in DTYPES for layout in LAYOUTS]
RULES = {
    ReduceOp.SUM: (operator.add, DTYPES),
    ReduceOp.AVG: (lambda a, b: (a + b) / 2, [*FLOATS, torch.complex64]),
    ReduceOp.PRODUCT: (operator.mul, DTYPES),
    ReduceOp.MIN: (torch.minimum, FLOATS + INTEGERS),
    ReduceOp.MAX: (torch.maximum, FLOATS + INTEGERS),
    ReduceOp.BAND: (operator.and_, INTEGERS),
    ReduceOp.BOR: (operator.or_, INTEGERS),
    ReduceOp.BXOR: (operator.xor, INTEGERS),
}
same = functools.partial(torch.testing.assert_close, rtol=0, atol=0)


def sample(seed, dtype=torch.float32):
    return torch.randint(5, (4, 3), generator=torch.Generator().manual_seed(seed)).to(dtype)


@on_ranks(2)
def test_reductions(rank):
    for op, (rule, dtypes) in RULES.items():
        for dtype, layout in [case for case in CASES if case[0] in dtypes]:
            mine, expected = sample(rank, dtype), rule(sample(0, dtype), sample(1, dtype))
            dist.all_reduce(x := layout(mine), op)
            same(x, expected)
            dist.reduce(x := layout(mine), 1, op)
            same(x, expected if rank == 1 else mine)
            dist.reduce_scatter_tensor(part := layout(mine[:2]), layout(mine), op)
            same(part, expected.chunk(2)[rank])
            dist.reduce_scatter(part := layout(mine.split([1, 3])[rank]), layout(mine).split([1, 3]), op)
            same(part, expected.split([1, 3])[rank])


def check_reductions(each, op, expected, check=same):
    """Every reducing collective, where rank `i` holds the vector `each[i]`."""
    rank, ranks = dist.get_rank(), len(each)
    dist.all_reduce(x := each[rank].clone(), op)
    check(x, expected)
    for root in range(ranks):
        dist.reduce(x := each[rank].clone(), root, op)
        check(x, expected if rank == root else each[rank])
    dist.reduce_scatter(x := torch.empty_like(expected), [each[rank]] * ranks, op)
    check(x, expected)
    whole = each[rank].repeat(ranks)
    dist.reduce_scatter_single(x := whole.chunk(ranks)[rank], whole, op)
    check(x, expected)


@on_ranks(3)
def test_nan_wins_min_and_max_and_the_zeros_have_an_order(rank):
    def same_with_signs(found, expected):
        same(found, expected, equal_nan=True)
        same(found.signbit()[expected == 0], expected.signbit()[expected == 0])

    specials = [math.nan, -math.nan, -math.inf, -2.0, -1.0, -0.0, 0.0, 1.0, math.inf]
    triples = list(itertools.product(specials, repeat=3))
    for (op, pick), dtype in itertools.product({ReduceOp.MIN: min, ReduceOp.MAX: max}.items(), FLOATS):
        best = [pick(triple, key=lambda x: (x, math.copysign(1, x))) for triple in triples]
        expected = torch.tensor(
            [math.nan if any(map(math.isnan, t)) else x for t, x in zip(triples, best)], dtype=dtype
        )
        each = torch.tensor(triples, dtype=dtype).T
        for part in slice(None), slice(7, 8), slice(71, 72):  # MPI has other algorithms for short messages
            check_reductions(each[:, part], op, expected[part], same_with_signs)


@on_ranks(2)
def test_reductions_over_the_whole_range_of_each_integer(rank):
    bits = torch.randint(256, (2, 512), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    for dtype in [*INTEGERS[1:], torch.uint16, torch.uint32, torch.uint64]:
        each = bits.view(dtype)
        for op in [op for op in ReduceOp if op is not ReduceOp.AVG]:
            check_reductions(each, op, RULES[op][0](*each))


@on_ranks(3)
def test_moves(rank):
    for dtype, layout in CASES:
        each = [sample(seed, dtype) for seed in range(3)]
        mine, blank = layout(each[rank]), torch.zeros(4, 3, dtype=dtype)
        dist.broadcast(x := layout(each[rank]), 1)
        same(x, each[1])
        dist.all_gather(found := [layout(blank) for _ in each], mine)
        same(found, each)
        dist.all_gather_into_tensor(whole := layout(blank.repeat(3, 1)), mine)
        same(whole, torch.cat(each))
        dist.gather(mine, found := [layout(blank) for _ in each] if rank == 2 else None, dst=2)
        same(found, each if rank == 2 else None)
        dist.scatter(x := layout(blank), [layout(x) for x in each] if rank == 0 else None)
        same(x, each[rank])
        dist.all_to_all(found := [layout(blank) for _ in each], [sample(3 * rank + to, dtype) for to in range(3)])
        same(found, [sample(3 * source + rank, dtype) for source in range(3)])


@on_ranks(2)
def test_scalars_empty_uneven_and_overlapping_tensors(rank):
    dist.all_reduce(x := torch.tensor(rank + 1.0))
    same(x, torch.tensor(3.0))
    dist.all_reduce(torch.empty(0, 2))
    dist.all_gather(found := [torch.ones(0), torch.zeros(2)], torch.ones(1).expand(2 * rank))
    same(found, [torch.ones(0), torch.ones(2)])
    x = torch.arange(4) + 10 * rank
    dist.all_to_all_single(part := x.new_zeros(2 + 4 * rank), x, [1 + 2 * rank] * 2, [1, 3])
    assert part.tolist() == [[0, 10], [1, 2, 3, 11, 12, 13]][rank]
    dist.all_to_all_single(x, x)
    assert x.tolist() == [[0, 1, 10, 11], [2, 3, 12, 13]][rank]
    dist.all_gather_single(x, x.chunk(2)[rank])
    assert x.tolist() == [0, 1, 12, 13]


@on_ranks(2)
def test_contiguous_tensors_are_not_copied(rank):
    x, found = torch.ones(1 << 20), [torch.zeros(1 << 20), torch.zeros(1 << 20)]
    tracemalloc.start()
    dist.all_reduce(x)
    dist.broadcast(x, 0)
    dist.all_gather(found, x)
    (dist.send if rank else dist.recv)(x, 1 - rank)
    assert tracemalloc.get_traced_memory()[1] < x.nbytes // 4
    same(found, [torch.full_like(x, 2)] * 2)


@on_ranks(2)
def test_messages(rank):
    for dtype, layout in CASES:
        x = layout(sample(rank, dtype))
        if rank:
            dist.send(x, 0)
        else:
            assert dist.recv(x) == 1
        same(x, sample(1, dtype))
    sends = [dist.isend(sample(rank + tag), 1 - rank, tag=tag) for tag in (0, 7)]
    dist.all_gather([torch.zeros(4, 3), torch.zeros(4, 3)], torch.ones(4, 3))  # must not take those for its own
    for tag in (7, 0):
        dist.irecv(x := torch.zeros(4, 3), 1 - rank, tag=tag).wait()
        same(x, sample(1 - rank + tag))
    assert all(work.wait() for work in sends)


@on_ranks(2)
def test_asynchronous_work_and_barrier(rank):
    x = torch.ones(3, dtype=torch.float16)
    if rank:
        dist.recv(torch.zeros(1), 0)
    works = [dist.all_reduce(x, async_op=True), dist.barrier(async_op=True)]
    if not rank:
        assert not any(work.is_completed() for work in works)
        with pytest.raises(dist.DistBackendError, match="barrier: timed out"):
            works[1].wait(timedelta(seconds=0.1))
        dist.send(torch.zeros(1), 1)
    assert all(work.wait() and work.is_completed() for work in works)
    assert works[0].result()[0] is x and x.tolist() == [2, 2, 2]


@on_ranks(2)
def test_a_write_is_seen_by_autograd(rank):
    for layout in LAYOUTS:
        weight = layout(sample(rank)).requires_grad_()
        loss = (weight * weight).sum()
        dist.all_reduce(weight)
        same(weight.detach(), sample(0) + sample(1))
        with pytest.raises(RuntimeError, match="modified by an inplace"):
            loss.backward()


@on_ranks(2)
def test_objects(rank):
    each = [{"text": "a" * 100_000}, (None, 2.5)]
    dist.all_gather_object(found := [None, None], each[rank])
    assert found == each
    dist.gather_object(each[rank], found := [None, None] if rank else None, dst=1)
    assert found == (each if rank else None)
    dist.broadcast_object_list(found := [sample(rank), rank], src=1)
    same(found, [sample(1), 1])
    dist.scatter_object_list(found := [None], None if rank else each)
    assert found == [each[rank]]
    if rank:
        dist.send_object_list(each, 0)
    else:
        found = [None, None]
        assert dist.recv_object_list(found) == 1 and found == each


@on_ranks(3)
def test_groups(rank):
    group, x = dist.new_group([2, 1]), torch.tensor([rank])
    if rank == 0:
        assert (group, dist.get_rank(group), dist.get_world_size(group)) == (dist.GroupMember.NON_GROUP_MEMBER, -1, -1)
        with pytest.warns(UserWarning, match="not in the group"):
            dist.all_reduce(x, group=group)
    else:
        assert (dist.get_rank(group), group.size(), dist.get_process_group_ranks(group)) == (rank - 1, 2, [1, 2])
        assert (dist.get_global_rank(group, 0), dist.get_group_rank(group, 2)) == (1, 1)
        dist.broadcast(x, src=1, group=group)
        dist.all_reduce(x, group=group)
        dist.destroy_process_group(group)
        with pytest.raises(ValueError, match="no live group"):
            dist.barrier(group)
    assert x.item() == (2 if rank else 0)
    dist.destroy_process_group()
    assert not dist.is_initialized()
    dist.init_process_group("mpi", "tcp://localhost:1", rank=rank, world_size=3)
    dist.all_reduce(x, group=dist.group.WORLD)
    assert (x.item(), dist.get_backend()) == (4, "mpi")


@on_ranks(2)
def test_bad_arguments_change_nothing(rank):
    x = torch.ones(2)
    for kind, message, call in [
        (ValueError, "already", dist.init_process_group),
        (ValueError, "src is 2", lambda: dist.broadcast(x, 2)),
        (ValueError, "neither dst", lambda: dist.reduce(x)),
        (ValueError, "both src", lambda: dist.broadcast(x, 0, group_src=0)),
        (ValueError, "has 1 elements", lambda: dist.all_gather([x], x)),
        (ValueError, "int64", lambda: dist.all_gather([x, x.long()], x)),
        (ValueError, "distinct", lambda: dist.new_group([0, 0])),
        (ValueError, "itself", lambda: dist.send(x, rank)),
        (TypeError, "ReduceOp", lambda: dist.all_reduce(x, "sum")),
        (TypeError, "list", lambda: dist.all_reduce([x])),
        (RuntimeError, "BAND", lambda: dist.all_reduce(x, ReduceOp.BAND)),
        (RuntimeError, "AVG", lambda: dist.all_reduce(x.long(), ReduceOp.AVG)),
        (RuntimeError, "single memory location", lambda: dist.all_reduce(x.expand(2, 2))),
        (RuntimeError, "2 times", lambda: dist.all_gather_single(torch.ones(3), x)),
        (RuntimeError, "tag is -1", lambda: dist.isend(x, 0, tag=-1)),
        (NotImplementedError, "sparse", lambda: dist.all_reduce(x.to_sparse())),
    ]:
        with pytest.raises(kind, match=message):
            call()
    assert x._version == 0
    dist.all_reduce(x)
    assert x.tolist() == [2, 2]
    for size in (1, 3):
        if rank:
            dist.send(x, 0)
        else:
            with pytest.raises(dist.DistBackendError, match="agree on sizes"):
                dist.recv(torch.ones(size), 1)


@on_ranks(3)
def test_a_batch_of_messages_around_a_ring(rank):
    got = torch.empty(1)
    ring = [
        dist.P2POp(dist.isend, torch.tensor([rank + 0.5]), (rank + 1) % 3),
        dist.P2POp(dist.irecv, got, (rank - 1) % 3),
    ]
    assert [work.wait() for work in dist.batch_isend_irecv(ring)] == [True, True]
    assert got.item() == (rank - 1) % 3 + 0.5
    with pytest.raises(ValueError, match="pass isend or irecv"):
        dist.P2POp(dist.send, got, 0)


@on_ranks(3)
def test_a_monitored_barrier_names_who_is_late(rank):
    dist.monitored_barrier()
    everyone = dist.new_group()
    if rank == 0:
        with pytest.raises(dist.DistBackendError, match=r"have not come: \[1, 2\]"):
            dist.monitored_barrier(everyone, 0.1, wait_all_ranks=True)
    dist.barrier()
    if rank:
        dist.gather(torch.ones(1, dtype=torch.bool), group=everyone)  # a timeout cancels nothing


class Counting:
    """A communicator that, like one of MPI 3, refuses a count that is too large, here one past the lowered limit."""

    def __init__(self, comm):
        self.comm = comm

    def __getattr__(self, name):
        def call(*args):
            counts = [x[1] if isinstance(x, tuple) else getattr(x, "nbytes", 0) for x in args]
            assert max(counts, default=0) <= _work._PIECE, name
            return getattr(self.comm, name)(*args)

        return call


def lower_the_limit():
    _work._PIECE, dist.group.WORLD._comm = 20, Counting(dist.group.WORLD._comm)


@on_ranks(2)
def test_reductions_messages_and_objects_past_what_mpi_can_count(rank):
    lower_the_limit()
    for test in test_reductions, test_scalars_empty_uneven_and_overlapping_tensors, test_messages, test_objects:
        test.on_each_rank(rank)
    for sent, room in (40, 60), (60, 40), (41, 20), (20, 41):
        if rank:
            dist.send(torch.ones(sent, dtype=torch.uint8), 0)
        else:
            with pytest.raises(dist.DistBackendError, match="agree on sizes"):
                dist.recv(torch.ones(room, dtype=torch.uint8), 1)


@on_ranks(3)
def test_moves_past_what_mpi_can_count(rank):
    lower_the_limit()
    test_moves.on_each_rank(rank)
