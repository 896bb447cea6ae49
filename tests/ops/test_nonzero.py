"""nonzero and its relatives, held against a loop over Python numbers."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rushlight as torch
from tests.strategies import DTYPES, assert_identical, layouts, numpy_dtype, random_values, shapes, strided


def reference(array):
    cells = itertools.product(*map(range, array.shape))
    hits = [cell for cell, value in zip(cells, array.ravel().tolist()) if value != 0]
    return np.array(hits, np.int64).reshape(len(hits), array.ndim)


@given(strided())
def test_any_layout(path, case):
    x, expected = case.tensor(), reference(case.array())
    assert_identical(x.nonzero(), expected)
    assert x.nonzero().T.is_contiguous()
    assert_identical(torch.argwhere(x), expected)
    assert_identical(torch.count_nonzero(x), np.int64(len(expected)))


@given(strided(shapes(min_dims=1)))
def test_as_tuple(path, case):
    x, expected = case.tensor(), reference(case.array())
    for vectors in (x.nonzero(as_tuple=True), torch.where(x)):
        assert type(vectors) is tuple
        assert_identical(np.stack(vectors, 1), expected)
        assert all(vector.is_contiguous() for vector in vectors)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_and_layout(path, dtype):
    original = random_values((3, 37, 67), dtype)
    expected = reference(original)
    for layout, array in layouts(original).items():
        assert_identical(torch.from_numpy(array).nonzero(), expected, layout)
        assert torch.from_numpy(array).count_nonzero() == len(expected)


@pytest.mark.parametrize("density", [0, 0.001, 0.5, 1])
@pytest.mark.parametrize(
    "shape",
    [(63,), (64,), (65,), (256,), (257,), (4097,), (3, 4095), (3, 4096), (3, 4097), (4099, 3), (2,) * 13, (70001, 1)],
)
def test_ragged_ends_and_carries(path, shape, density):
    array = random_values(shape, "float32", density=density)
    assert_identical(torch.from_numpy(array).nonzero(), reference(array))


@pytest.mark.parametrize("size", [4, 300])
def test_what_counts_as_nonzero(path, size):
    def hits(values, dtype):
        return torch.tensor(values + [0] * size, dtype=dtype).nonzero()[:, 0].tolist()

    for dtype in (torch.float16, torch.bfloat16, torch.float32, torch.float64):
        subnormal = torch.finfo(dtype).tiny * torch.finfo(dtype).eps
        assert hits([0.0, -0.0, torch.nan, -torch.inf, subnormal, -subnormal], dtype) == [2, 3, 4, 5]
    assert hits([complex(-0.0, -0.0), 1j, 1, complex(0, torch.nan)], torch.complex64) == [1, 2, 3]
    assert hits([-(2**63), 0, 2**32], torch.int64) == [0, 2]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_half_precision_pattern(path, dtype):
    x = torch.from_numpy(np.arange(1 << 16, dtype=np.uint16).view(numpy_dtype(dtype)))
    assert x.nonzero()[:, 0].tolist() == [bits for bits in range(1 << 16) if bits not in (0, 0x8000)]


@pytest.mark.parametrize("repeats", [1, 100])
def test_bools_with_other_bytes_than_0_and_1(path, repeats):
    x = torch.tensor([2, 0, 255, 128] * repeats, dtype=torch.uint8)
    assert_identical(x.view(torch.bool).nonzero(), reference(x.numpy()))
    assert x.view(torch.bool).count_nonzero() == 3 * repeats


def test_no_dims_and_no_elements(path):
    assert (torch.tensor(5).nonzero().shape, torch.tensor(0).nonzero().shape) == ((1, 0), (0, 0))
    assert [vector.tolist() for vector in torch.tensor(5).nonzero(as_tuple=True)] == [[0]]
    assert [vector.tolist() for vector in torch.tensor(0).nonzero(as_tuple=True)] == [[]]
    empty = torch.ones(0, 2, 0, 5, 0)
    assert empty.nonzero().shape == (0, 5)
    assert [vector.shape for vector in empty.nonzero(as_tuple=True)] == [(0,)] * 5


def test_the_most_dims(path):
    x = torch.tensor([0, 1j]).reshape((1,) * 63 + (2,))
    assert x.nonzero().tolist() == [[0] * 63 + [1]]


def test_out_of_the_right_shape_keeps_its_strides(path):
    base = torch.full((2, 4), -1)
    out = base[:, ::2]
    assert torch.nonzero(torch.tensor([[0, 1], [1, 0]]), out=out) is out
    assert base.tolist() == [[0, -1, 1, -1], [1, -1, 0, -1]]


def test_out_of_another_shape_is_resized(path):
    out = torch.empty(0, dtype=torch.int64)
    torch.nonzero(torch.tensor([0, 3, 4]), out=out)
    assert out.tolist() == [[1], [2]]
    with pytest.warns(UserWarning, match="resized"):
        torch.nonzero(torch.tensor([3]), out=out)
    assert out.tolist() == [[0]]


def test_a_bad_out_is_left_alone():
    x = torch.full((3, 1), 7)
    for input, out, message in [
        (x, x, "overlap"),
        (x[:, 0], x, "overlap"),
        (torch.ones(3), x[:1].expand(3, 1), "single memory location"),
        (torch.ones(3), x.view(torch.float64), "float64"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            torch.nonzero(input, out=out)
    assert x.tolist() == [[7]] * 3


@pytest.mark.parametrize("error", [TypeError, RuntimeError])
def test_out_excludes_as_tuple(error):
    with pytest.raises(error, match="received an invalid combination of arguments"):
        torch.nonzero(torch.ones(1), out=torch.empty(0, dtype=torch.int64), as_tuple=True)


def test_arguments_of_the_wrong_type():
    for operator in (torch.nonzero, torch.argwhere, torch.count_nonzero, torch.is_nonzero):
        with pytest.raises(TypeError, match=f"{operator.__name__}: input must be a Tensor"):
            operator([1])
    with pytest.raises(TypeError, match="positional"):
        torch.ones(1).nonzero(True)
    with pytest.raises(TypeError, match="as_tuple"):
        torch.ones(1).nonzero(as_tuple=1)
    with pytest.raises(TypeError, match="out must be a Tensor"):
        torch.nonzero(torch.ones(1), out=[])


@given(strided(), st.integers(0, 12), st.integers(-2, 2))
def test_nonzero_static_pads_or_cuts(path, case, size, fill):
    hits = (reference(case.array()).tolist() + [[fill] * len(case.shape)] * size)[:size]
    result = torch.nonzero_static(case.tensor(), size=size, fill_value=fill)
    assert (result.shape, result.dtype, result.tolist()) == ((size, len(case.shape)), torch.int64, hits)
    assert result.is_contiguous()


def test_nonzero_static_forms():
    x = torch.tensor([[0, 1], [0, 0]])
    assert [vector.tolist() for vector in x.nonzero_static(size=2, as_tuple=True)] == [[0, -1], [1, -1]]
    assert [vector.tolist() for vector in x[0, 1].nonzero_static(size=2, as_tuple=True)] == [[0, -1]]
    out = torch.empty(0, dtype=torch.int64)
    assert torch.nonzero_static(x, size=1, out=out) is out
    assert out.tolist() == [[0, 1]]
    with pytest.raises(RuntimeError, match="size is -1"):
        x.nonzero_static(size=-1)
    with pytest.raises(RuntimeError, match="memory"):
        x.nonzero_static(size=2**62)


@given(st.data(), strided(shapes(min_dims=1)))
def test_count_nonzero_along_dims(data, case):
    dims = data.draw(st.lists(st.integers(-len(case.shape), -1), min_size=1, unique=True))
    marks = np.zeros(case.shape, np.int64)
    marks[*reference(case.array()).T] = 1
    assert_identical(case.tensor().count_nonzero(dims), marks.sum(tuple(dims)))


def test_is_nonzero():
    values = [[[2]], 0, -0.0, torch.nan, 1j]
    assert [torch.is_nonzero(torch.tensor(value)) for value in values] == [True, False, False, True, True]
    for size in (0, 2):
        with pytest.raises(RuntimeError, match="ambiguous"):
            torch.ones(size).is_nonzero()
