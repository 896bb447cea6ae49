"""The copy between layouts, held against NumPy's."""

import itertools

import pytest
from hypothesis import given

from rushlight import kernels
from tests.strategies import assert_identical, random_values, shapes, strided


@given(strided(shapes(min_side=1, max_side=12), ["uint8", "float32"]))
def test_any_layout(case):
    result = kernels.copy.contiguous(case.array())
    assert_identical(result, case.array())
    assert result.flags.c_contiguous


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_transposes_with_ragged_tiles(dtype):
    for shape in [*itertools.product([16, 17, 65, 259], repeat=2), (8195, 17)]:
        array = random_values(shape, dtype, density=1).T
        assert_identical(kernels.copy.contiguous(array), array, shape)
