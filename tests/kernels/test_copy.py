"""The copy between layouts, held against NumPy's."""

import itertools

import numpy as np
import pytest
from hypothesis import given

import rushlight as torch
from rushlight.kernels.copy import contiguous
from tests.strategies import assert_identical, random_values, shapes, strided


@given(strided(shapes(min_side=1, max_side=12), ["uint8", "float32"]))
def test_any_layout(case):
    result = contiguous(case.array())
    assert_identical(result, case.array())
    assert result.flags.c_contiguous


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_transposes_with_ragged_tiles(dtype):
    for shape in [*itertools.product([16, 17, 65, 259], repeat=2), (8195, 17)]:
        array = random_values(shape, dtype, density=1).T
        assert_identical(contiguous(array), array, shape)


@pytest.mark.parametrize("dtype", ["?", "f2", "f4", "i8", "c16"])
@pytest.mark.parametrize("dim", [0, 1, -1])
def test_joining(on_kernels, dtype, dim):
    x = np.random.default_rng(0).integers(0, 3, (18, 18, 70)).astype(dtype)
    cube = x[..., :18]
    for arrays in (
        [x, x],
        [cube, cube.T, x[..., :36:2]],
        [x[:1, :1], x[:1, :1]],
        [x, x.take([1], dim), x.take([2, 0], dim)],
    ):
        joined = torch.cat([torch.from_numpy(each) for each in arrays], dim)
        np.testing.assert_array_equal(joined.numpy(), np.concatenate(arrays, dim), strict=True)
    stacked = torch.stack([torch.from_numpy(cube), torch.from_numpy(cube.T)], dim)
    np.testing.assert_array_equal(stacked.numpy(), np.stack([cube, cube.T], dim), strict=True)
