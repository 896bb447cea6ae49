"""In-place operators and `out=`."""

import numpy as np
import pytest

import rushlight as rl

REFUSED = {
    "float into int": (RuntimeError, lambda x: x.add_(0.5)),
    "true division": (RuntimeError, lambda x: x.div_(2)),
    "larger result": (RuntimeError, lambda x: x[0].add_(x.clone())),
    "no broadcast": (RuntimeError, lambda x: x.mul_(rl.tensor([2, 2]))),
    "shifted self": (RuntimeError, lambda x: x[1:].add_(x[:-1])),
    "transposed self": (RuntimeError, lambda x: x.add_(x.T)),
    "copy from shifted self": (RuntimeError, lambda x: x[1:].copy_(x[:-1])),
    "expanded": (RuntimeError, lambda x: x[0].expand(2, 3).add_(1)),
    "overlapping windows": (RuntimeError, lambda x: x.as_strided((3, 2), (1, 1)).neg_()),
    "a late zero divisor": (RuntimeError, lambda x: x.floor_divide_(rl.tensor([2, 2, 0]))),
    "a late bad index": (IndexError, lambda x: x.__setitem__([0, 1, 3], 0)),
    "too few values": (RuntimeError, lambda x: x.__setitem__(x > 2, rl.tensor([1, 2]))),
    "floats by index": (RuntimeError, lambda x: x.__setitem__([0], rl.ones(3))),
    "text": (TypeError, lambda x: x.add_("1")),
    "out in place": (TypeError, lambda x: x.add_(1, out=x)),
    "out of a lower category": (RuntimeError, lambda x: rl.mul(x, 0.5, out=x)),
    "out overlaps": (RuntimeError, lambda x: rl.add(x[1:], 1, out=x[:-1])),
    "out is a member": (RuntimeError, lambda x: rl.cat([x[:1], x[1:]], out=x)),
    "second out is wrong": (RuntimeError, lambda x: rl.max(x.clone(), 0, out=(x[0], rl.empty(3)))),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_refused_write_changes_nothing(case):
    error, call = REFUSED[case]
    x = rl.arange(9).view(3, 3)
    with pytest.raises(error):
        call(x)
    assert (x.tolist(), x._version) == ([[0, 1, 2], [3, 4, 5], [6, 7, 8]], 0)


WRITES = {
    "add_": lambda x: x.add_(1),
    "neg_": lambda x: x.neg_(),
    "fill_": lambda x: x.fill_(2),
    "copy_": lambda x: x.copy_(rl.zeros(2)),
    "slice": lambda x: x.__setitem__(slice(1), 2),
    "index": lambda x: x.__setitem__([0], 2),
    "mask": lambda x: x.__setitem__(x > 0, 2),
    "out": lambda x: rl.add(x, 1, out=x),
    "uniform_": lambda x: x.uniform_(2, 3),
}


@pytest.mark.parametrize("case", WRITES)
def test_a_write_counts_once(case):
    x = rl.ones(2)
    WRITES[case](x)
    assert x._version == 1
    assert x[0] != 1


def read_only(*values):
    array = np.array(values, np.float32)
    array.flags.writeable = False
    return array


@pytest.mark.parametrize("case", WRITES)
def test_a_write_moves_a_tensor_off_read_only_memory(case):
    x = rl.from_numpy(array := read_only(1, 1))
    assert np.shares_memory(x.numpy(), array)
    WRITES[case](x)
    assert x[0] != 1
    assert (array.tolist(), x._version) == ([1, 1], 1)


@pytest.mark.parametrize(
    "relative",
    [lambda x: x[1:], lambda x: x.detach(), lambda x: x.data, rl.nn.Parameter, lambda x: x[None].detach().T[1:]],
)
@pytest.mark.parametrize("through", [lambda x: x, lambda x: x[2], lambda x: x.detach(), lambda x: x.data])
def test_all_that_shares_read_only_memory_moves_together(relative, through):
    x = rl.from_numpy(array := read_only(1, 2, 3))
    other = relative(x)
    through(x).mul_(10)
    assert (x[-1], other[-1], array[-1]) == (30, 30, 3)


def test_a_parameter_over_read_only_bytes_trains():
    weight = rl.nn.Parameter(rl.frombuffer(data := read_only(1, 2).tobytes(), dtype=rl.float32))
    for _ in range(2):
        weight.square().sum().backward()
        rl.optim.SGD([weight], 0.25).step()
        weight.grad = None
    assert (weight.tolist(), data) == ([0.25, 0.5], read_only(1, 2).tobytes())


def test_in_place_keeps_the_object_and_its_dtype():
    x = same = rl.tensor([250, 1], dtype=rl.uint8)
    x += rl.tensor([10, 10])
    assert x is same
    assert (x.dtype, x.tolist()) == (rl.uint8, [4, 11])


def test_a_strided_overlap_reads_the_old_values():
    x = rl.arange(8)
    x[2::2] += x[:-2:2]
    assert x.tolist() == [0, 1, 2, 3, 6, 5, 10, 7]


def test_out_may_be_a_view_of_a_wider_dtype():
    table = rl.zeros(2, 2, dtype=rl.float64)
    column = table[:, 1]
    assert rl.add(rl.arange(2), 1, out=column) is column
    assert table.tolist() == [[0, 1], [0, 2]]


def test_out_is_resized_and_warns_unless_it_was_empty():
    out = rl.empty(0)
    rl.neg(rl.ones(2), out=out)
    assert out.tolist() == [-1, -1]
    with pytest.warns(UserWarning, match="resized"):
        rl.neg(rl.ones(3), out=out)
    assert out.tolist() == [-1, -1, -1]
