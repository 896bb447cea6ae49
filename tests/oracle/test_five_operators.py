"""The five operators must give PyTorch's values, dtypes, strides and exception types."""

import itertools
import warnings

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import rushlight
from tests.strategies import DTYPES, shapes, strided

LIBRARIES = (rushlight, torch)
SHARED_DTYPES = [name for name in DTYPES if name not in ("uint16", "uint32", "uint64")]  # PyTorch lacks the kernels
TENSORS = strided(dtype=SHARED_DTYPES)
MATRICES = shapes(min_dims=2)
thorough = settings(max_examples=200)


def describe(result):
    """What a program can see of a result. A stride means nothing where it is never taken."""
    if isinstance(result, tuple):
        return [describe(item) for item in result]
    strides = [stride for stride, size in zip(result.stride(), result.shape) if size > 1 and result.numel()]
    return str(result.dtype), tuple(result.shape), strides, repr(result.tolist())


def agree(function, *cases):
    """`function(library, *tensors)` gives the same result, and leaves the same in memory, in both libraries."""
    outcomes = []
    for library in LIBRARIES:
        copies = [case.copy() for case in cases]
        result = function(library, *(copy.tensor(library) for copy in copies))
        outcomes.append((describe(result), [copy.storage.tobytes() for copy in copies]))
    assert outcomes[0] == outcomes[1]


@thorough
@given(TENSORS, st.integers(0, 9))
def test_nonzero(path, case, size):
    agree(lambda t, x: (t.nonzero(x), x.nonzero(as_tuple=True), t.argwhere(x), t.count_nonzero(x)), case)
    agree(lambda t, x: t.where(x != 0), case)
    agree(lambda t, x: t.nonzero(x, out=t.empty(0, dtype=t.int64)), case)
    agree(lambda t, x: t.nonzero_static(x, size=size, fill_value=-2), case)
    agree(lambda t, x: x.count_nonzero(-1).contiguous(), case)


@thorough
@given(strided())
def test_isnan(path, case):
    # An expanded dim has no place in the dim order, and PyTorch picks one by the strides of the dims of size 1.
    agree(lambda t, x: t.isnan(x).contiguous() if 0 in case.strides else t.isnan(x), case)


@thorough
@given(strided(dtype=SHARED_DTYPES, expanded=False))
def test_isinf_and_isfinite(case):
    agree(lambda t, x: (t.isinf(x), t.isfinite(x)), case)


def small_numbers(length, dtype, seed):
    return np.random.default_rng(seed).integers(0, 12, length).astype(dtype)


@given(st.data(), st.integers(0, 30), st.integers(0, 15))
def test_bincount(path, data, length, minlength):
    values = data.draw(strided((length,), ["uint8", "int8", "int16", "int32", "int64"], values=small_numbers))
    weights = data.draw(strided((length,), [d for d in SHARED_DTYPES if "complex" not in d], values=small_numbers))
    agree(lambda t, x, w: (t.bincount(x), x.bincount(minlength=minlength), x.bincount(w, minlength)), values, weights)


@thorough
@given(st.data(), TENSORS)
def test_squeeze(data, case):
    rank = len(case.shape) or 1
    dim = st.integers(-rank, rank - 1)
    args = data.draw(st.just(()) | st.tuples(dim | st.lists(dim, unique_by=lambda d: d % rank).map(tuple)))
    agree(lambda t, x: (t.squeeze(x, *args), t.squeeze_copy(x, *args), x.squeeze_(*args)), case)
    position = data.draw(st.integers(-len(case.shape) - 1, len(case.shape)))
    agree(lambda t, x: x.unsqueeze(position), case)


@pytest.mark.parametrize("name", ["triu", "tril"])
@thorough
@given(strided(MATRICES, SHARED_DTYPES), st.integers(-7, 7))
def test_triangles(path, name, case, diagonal):
    agree(lambda t, x: getattr(t, name)(x, diagonal), case)
    agree(lambda t, x: getattr(t, name)(x, diagonal, out=x.new_empty(0)), case)


@pytest.mark.parametrize("name", ["triu_", "tril_"])
@thorough
@given(strided(MATRICES, SHARED_DTYPES, expanded=False), st.integers(-7, 7))
def test_triangles_in_place(path, name, case, diagonal):
    agree(lambda t, x: getattr(x, name)(diagonal), case)


@pytest.mark.parametrize("name", ["triu_indices", "tril_indices"])
def test_triangle_indices(name):
    for args in itertools.product(range(5), range(5), range(-6, 7)):
        ours, theirs = (describe(getattr(t, name)(*args)) for t in LIBRARIES)
        assert ours == theirs, args


@settings(max_examples=10)
@given(strided((2, 191, 173), ["bool", "float32", "int64"]))
def test_inputs_that_take_the_kernels_by_themselves(case):
    for name in ("nonzero", "isnan", "triu", "tril"):
        assert np.array_equal(*(getattr(t, name)(case.tensor(t)).numpy() for t in LIBRARIES), equal_nan=True)


# In each, `x` is float32 of shape (2, 1, 3), and `n` is int64 of shape (3,).
CALLS = """
t.nonzero([1])
t.nonzero(x, True)
t.nonzero(x, as_tuple=1)
t.nonzero(x, as_tuple=None)
t.nonzero(x, out=n, as_tuple=True)
t.nonzero(x, out=None, as_tuple=True)
t.nonzero(x, out=t.empty(0))
t.nonzero(x, out=n)
t.nonzero(n, out=n)
t.nonzero(n, out=t.zeros(1, 1, dtype=t.int64).expand(2, 1))
t.nonzero_static(x)
t.nonzero_static(x, size=-1)
t.nonzero_static(x, size=1.0)
t.nonzero_static(x, size=1, fill_value=0.5)
t.nonzero_static(x, size=1, out=t.empty(0))
t.argwhere(1)
t.count_nonzero(x, 3)
t.count_nonzero(x, (0, 0))
t.count_nonzero(x, ())
t.count_nonzero(x, axis=(0, 2))
t.count_nonzero(n[0], 0)
t.is_nonzero(x)
t.is_nonzero(n[:0])
t.isnan(1.0)
t.isinf(None)
t.isfinite([1.0])
t.bincount([1])
t.bincount(-n)
t.bincount(n[0])
t.bincount(n[None])
t.bincount(n[:0][None])
t.bincount(n.float())
t.bincount(n.float()[:0])
t.bincount(x)
t.bincount(n, minlength=-1)
t.bincount(n[:0], minlength=-1)
t.bincount(n, minlength=1.0)
t.bincount(n, minlength=None)
t.bincount(n, minlength=n[2] + 5)
t.bincount(n, minlength=2**63)
t.bincount(n, n[:2])
t.bincount(n, n[:, None])
t.bincount(n, n[0])
t.bincount(n, [1, 2, 3])
t.bincount(n[:0], x, 2)
t.bincount(n + 2**50)
t.bincount(n + (2**63 - 3))
t.squeeze([1])
x.squeeze(3)
x.squeeze(-4)
x.squeeze((1, 3))
x.squeeze((1, 1))
x.squeeze((0, -3))
x.squeeze(1.0)
x.squeeze(True)
x.squeeze(2**63)
x.squeeze(0, 1)
x.squeeze(axis=1)
x.squeeze(n[1])
x.squeeze(1, dim=1)
x.squeeze_(3)
n[0].squeeze(1)
n[0].squeeze((0, -1))
x.unsqueeze(4)
x.unsqueeze(None)
t.squeeze_copy(x, 1, out=n)
t.triu([[1]])
t.triu(n)
t.tril(n[0])
n.triu_()
x.triu(1.0)
x.triu(True)
x.triu(None)
x.triu(n[1])
x.triu(n)
x.tril(2**63)
t.triu(x, out=n)
t.triu(x, out=t.zeros(2))
t.triu(x, out=x)
t.triu(x, out=[])
t.triu_indices(-1, 1)
t.tril_indices(1, -1)
t.triu_indices(2.0, 2)
t.triu_indices(2, 2, dtype=t.int32)
t.triu_indices(2, 2, dtype=t.bool)
t.triu_indices(row=2, col=3, offset=1, device="cpu", layout=t.strided)
"""


def outcome(call, t):
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        try:
            result = eval(call, {"t": t, "x": t.ones(2, 1, 3), "n": t.arange(3)})
        except Exception as error:
            return error
    return describe(result), [warning.category for warning in warned]


@pytest.mark.parametrize("call", CALLS.strip().splitlines())
def test_odd_calls_end_alike(call):
    ours, theirs = (outcome(call, t) for t in LIBRARIES)
    if isinstance(theirs, Exception):
        assert isinstance(ours, type(theirs)), theirs
    else:
        assert ours == theirs
