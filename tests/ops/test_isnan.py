"""isnan and its relatives, held against `cmath`."""

import cmath
import tracemalloc

import numpy as np
import pytest
from hypothesis import given

import rushlight as torch
from tests.strategies import COMPLEXES, DTYPES, FLOATS, assert_identical, layouts, numpy_dtype, random_values, strided


def reference(array, test=cmath.isnan):
    return np.array([test(value) for value in array.ravel().tolist()], bool).reshape(array.shape)


@given(strided())
def test_any_layout(path, case):
    x, array = case.tensor(), case.array()
    assert_identical(x.isnan(), reference(array))
    assert_identical(x.isinf(), reference(array, cmath.isinf))
    assert_identical(x.isfinite(), reference(array, cmath.isfinite))
    assert x.hasnan() is bool(reference(array).any())


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_and_layout(path, dtype):
    original = random_values((3, 37, 131), dtype)
    expected = reference(original)
    for layout, array in layouts(original).items():
        assert_identical(torch.from_numpy(array).isnan(), expected, layout)


@pytest.mark.parametrize("size", [1, 63, 64, 65, 127, 128, 129, 16383, 16385, 16384 + 65])
def test_ragged_ends(path, size):
    array = random_values((size,), "float32", density=1)
    assert_identical(torch.from_numpy(array).isnan(), reference(array))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_half_precision_pattern(path, dtype):
    array = np.arange(1 << 16, dtype=np.uint16).view(numpy_dtype(dtype))
    x, expected = torch.from_numpy(array), reference(array)
    assert_identical(x.isnan(), expected)
    assert x.hasnan()
    assert not torch.from_numpy(array[~expected]).hasnan()


@pytest.mark.parametrize(("dtype", "bits"), [(np.float32, np.uint32), (np.float64, np.uint64)])
def test_the_patterns_next_to_infinity(path, dtype, bits):
    infinities = np.array([np.inf, -np.inf] * 40, dtype).view(bits)
    for patterns, is_nan in [(infinities - 1, False), (infinities, False), (infinities + 1, True)]:
        x = torch.from_numpy(patterns.view(dtype))
        assert x.isnan().tolist() == [is_nan] * 80
        assert x.hasnan() is is_nan


@pytest.mark.parametrize("dtype", [torch.int32, torch.float32, torch.complex64])
def test_the_result_keeps_the_dim_order(path, dtype):
    x = torch.zeros(2, 3, 8, dtype=dtype).permute(2, 0, 1)
    assert x.isnan().stride() == (1, 24, 8)
    assert x[::2].isnan().stride() == (1, 12, 4)


@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES)
def test_hasnan_finds_a_lone_nan_anywhere(path, dtype):
    nan = complex(0, np.nan) if dtype in COMPLEXES else np.nan
    for layout, array in layouts(np.full((2, 67, 257), np.inf, numpy_dtype(dtype))).items():
        x = torch.from_numpy(array)
        assert not torch.hasnan(x), layout
        for cell in [(0, 0, 0), (0, 63, 193), (1, 0, 255), (1, 66, 256)]:
            array[cell] = nan
            assert torch.hasnan(x), (layout, cell)
            array[cell] = 0


def test_hasnan_ignores_cells_outside_the_view(path):
    x = torch.full((100, 200), torch.nan)
    for view in (x[::2, ::2], x[1:-1, 1:-1]):
        assert not view.zero_().hasnan()


def test_hasnan_allocates_no_mask(path):
    x = torch.zeros(1024, 2048)[:, :1024]
    x.hasnan()  # compiling allocates
    tracemalloc.start()
    try:
        assert not x.hasnan()
        assert tracemalloc.get_traced_memory()[1] < x.numel() // 4
    finally:
        tracemalloc.stop()


def test_hasnan_of_a_vastly_expanded_tensor(path):
    assert torch.tensor([0, torch.nan]).expand(2**55, 2).hasnan()


def test_the_most_dims(path):
    x = torch.tensor([0, complex(0, torch.nan)]).reshape((1,) * 63 + (2,))
    assert x.isnan().shape == x.shape
    assert x.isnan().flatten().tolist() == [False, True]
    assert x.hasnan()


def test_out(path):
    x, base = torch.tensor([torch.nan, 0]), torch.ones(4, dtype=torch.bool)
    out = base[1::2]
    assert torch.isnan(x, out=out) is out
    assert base.tolist() == [True, True, True, False]
    assert torch.isnan(x, out=torch.empty(0, dtype=torch.bool)).tolist() == [True, False]
    with pytest.raises(RuntimeError, match="float32"):
        torch.isnan(x, out=torch.zeros(2))


def test_isclose_matches_nan_only_on_request():
    x, y = torch.tensor([torch.nan, torch.inf, torch.inf, 1]), torch.tensor([torch.nan, torch.inf, 1, 1 + 1e-6])
    assert x.isclose(y).tolist() == [False, True, False, True]
    assert x.isclose(y, equal_nan=True).tolist() == [True, True, False, True]


@pytest.mark.parametrize("operator", [torch.isnan, torch.hasnan, torch.isinf, torch.isfinite])
def test_the_input_must_be_a_tensor(operator):
    with pytest.raises(TypeError, match=f"{operator.__name__}: input must be a Tensor"):
        operator(1.0)
