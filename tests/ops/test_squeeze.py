"""squeeze and unsqueeze, held against arithmetic on shapes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rushlight as torch
from tests.strategies import assert_identical, strided


def distinct_dims(ndim):
    return st.lists(st.integers(-ndim, ndim - 1), unique_by=lambda dim: dim % ndim) if ndim else st.just([])


@given(st.data(), strided())
def test_listed_dims_of_size_one_go(data, case):
    ndim = len(case.shape)
    dims = data.draw(st.none() | distinct_dims(ndim))
    listed = range(ndim) if dims is None else [dim % ndim for dim in dims]
    kept = [dim for dim in range(ndim) if dim not in listed or case.shape[dim] != 1]
    expected = case.array().reshape([case.shape[dim] for dim in kept])
    for spelling in [None] if dims is None else [dims, tuple(dims)]:
        x = case.tensor()
        view, copy = x.squeeze(spelling), torch.squeeze_copy(x, spelling)
        assert view is not x
        assert (x.shape, view.data_ptr()) == (case.shape, x.data_ptr())
        assert x.squeeze_(spelling) is x
        for result in (view, copy, x):
            assert_identical(result, expected)
        assert copy.is_contiguous()
        assert not np.shares_memory(copy.numpy(), case.storage)


def test_every_way_to_name_dims():
    x = torch.zeros(2, 1, 2, 1, 2)
    for dims in [(1, 2, 3), [3, 1], torch.Size([1, 3]), (np.int64(1), np.int8(-2)), None]:
        assert x.squeeze(dims).shape == x.squeeze(dim=dims).shape == x.squeeze(axis=dims).shape == (2, 2, 2)
    assert x.squeeze().shape == x.squeeze(1, 3).shape == x.clone().squeeze_(1, 2, 3).shape == (2, 2, 2)
    for dim in (1, -4, np.int32(1), torch.tensor(1)):
        assert torch.squeeze(x, dim).shape == (2, 2, 1, 2)
    assert x.squeeze(()).shape == x.squeeze([]).shape == x.squeeze(0).shape == x.shape


@pytest.mark.parametrize("dim", [None, 0, 1, ()])
def test_the_result_is_a_view(dim):
    x = torch.zeros(1, 2)
    view = x.squeeze(dim)
    assert view._base is x
    view.fill_(3)
    assert x.tolist() == [[3, 3]]
    assert x._version == view._version == 1


def test_squeeze_in_place_leaves_earlier_views_alone():
    x = torch.zeros(1, 2)
    view = x.T
    x.squeeze_()[1] = 5
    assert (x.tolist(), view.tolist()) == ([0, 5], [[0], [5]])


@pytest.mark.parametrize("name", ["squeeze", "squeeze_"])
@pytest.mark.parametrize(
    ("error", "message", "dims"),
    [
        (RuntimeError, "multiple times", [(0, 0), (0, -3), [1, 1], (1, -2)]),
        (IndexError, r"\[-3, 2\]", [3, -4, (0, 3), [-4], 64, 2**32, -(2**31), (2**32,), 2**63 - 1]),
        (TypeError, "must be an int", [0.0, True, (True,), "0", (0, None), ((0,),)]),
    ],
)
def test_bad_dims_change_nothing(name, error, message, dims):
    x = torch.zeros(1, 2, 1)
    for dim in dims:
        with pytest.raises(error, match=message):
            getattr(x, name)(dim)
    assert (x.shape, x._version) == ((1, 2, 1), 0)


def test_bad_calls():
    with pytest.raises(TypeError, match="same argument"):
        torch.zeros(1).squeeze(0, axis=0)
    for operator in (torch.squeeze, torch.squeeze_copy, torch.unsqueeze):
        with pytest.raises(TypeError, match="must be a Tensor"):
            operator(np.zeros(1), 0)


def test_a_tensor_without_dims_accepts_0_and_minus_1():
    x = torch.tensor(4)
    assert [x.squeeze(dim).tolist() for dim in (0, -1, (0,), [-1], None)] == [4] * 5
    with pytest.raises(IndexError, match=r"\[-1, 0\]"):
        x.squeeze(1)
    with pytest.raises(RuntimeError, match="multiple times"):
        x.squeeze((0, -1))


def test_squeeze_copy_into_out():
    out = torch.empty(0, dtype=torch.int64)
    assert torch.squeeze_copy(torch.tensor([[1, 2]]), 0, out=out) is out
    assert out.tolist() == [1, 2]
    with pytest.raises(RuntimeError, match="float32"):
        torch.squeeze_copy(torch.ones(1, 2), out=out)


@given(st.data(), strided(), st.integers(0, 3))
def test_unsqueeze_takes_positions_in_the_result(data, case, count):
    ndim = len(case.shape) + count
    positions = data.draw(st.permutations(range(ndim)))[:count]
    dims = tuple(dim - ndim * data.draw(st.booleans()) for dim in positions)
    sizes = iter(case.shape)
    result = case.tensor().unsqueeze(dims)
    assert_identical(result, case.array().reshape([1 if dim in positions else next(sizes) for dim in range(ndim)]))
    assert result.data_ptr() == case.tensor().data_ptr()
    assert result.squeeze(dims).shape == case.shape


def test_unsqueeze_checks_its_dims():
    x = torch.zeros(2)
    with pytest.raises(IndexError, match=r"\[-2, 1\]"):
        x.unsqueeze(2)
    with pytest.raises(RuntimeError, match="multiple times"):
        x.unsqueeze((0, -3))
    with pytest.raises(RuntimeError, match="65 dims"):
        x.unsqueeze(tuple(range(64)))
