import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rushlight as rl


@settings(max_examples=200)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 6)), max_size=3), st.integers(0, 13))
def test_as_strided_reads_the_storage_and_nothing_else(dims, offset):
    sizes, strides = [size for size, _ in dims], [stride for _, stride in dims]
    cells = [offset + sum(i * s for i, s in zip(at, strides)) for at in itertools.product(*map(range, sizes))]
    part = rl.arange(12)[4:6]
    if max(cells, default=0) < 12:
        assert part.as_strided(sizes, strides, offset).reshape(-1).tolist() == cells
    else:
        with pytest.raises(RuntimeError, match="out of bounds"):
            part.as_strided(sizes, strides, offset)


@pytest.mark.parametrize(
    "geometry",
    [((2,), (-1,), 3), ((2,), (1,), -1), ((2, 2), (1,), 0), ((5,), (2**62,), 0), ((2**40, 2**40), (0, 0), 0)],
)
def test_as_strided_refuses_nonsense(geometry):
    with pytest.raises(RuntimeError, match="as_strided"):
        rl.arange(6).as_strided(*geometry)


def test_resize_keeps_the_leading_elements():
    x = rl.arange(6)
    assert x.resize_(2, 2).tolist() == [[0, 1], [2, 3]]
    assert x.resize_(8)[:6].tolist() == list(range(6))


@pytest.mark.parametrize("held", [5, 24, 30])
def test_resize_lays_the_storage_out_in_a_memory_format(held):
    x = rl.arange(held).resize_(1, 2, 3, 4, memory_format=rl.channels_last)
    assert (x.stride()[1:], x.permute(0, 2, 3, 1).flatten()[:5].tolist()) == ((1, 8, 2), [0, 1, 2, 3, 4])
    assert rl.empty(0).resize_as_(x, memory_format=rl.preserve_format).stride() == x.stride()
    assert x.resize_as_(x, memory_format=rl.contiguous_format).is_contiguous()
