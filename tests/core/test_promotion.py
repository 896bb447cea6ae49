import itertools
import operator

import numpy as np
import pytest

import rushlight as rl
from rushlight.core.promotion import common_dtype

DTYPES = [rl.bool, rl.uint8, rl.int8, rl.int16, rl.int32, rl.int64, rl.float16, rl.bfloat16, rl.float32, rl.float64]
DTYPES += [rl.complex64, rl.complex128]


def test_promotion_does_not_depend_on_order():
    for a, b, c in itertools.product(DTYPES, repeat=3):
        assert rl.promote_types(a, b) is rl.promote_types(b, a)
        assert rl.promote_types(rl.promote_types(a, b), c) is rl.promote_types(a, rl.promote_types(b, c))


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (rl.uint8, rl.int8, rl.int16),
        (rl.int64, rl.float16, rl.float16),
        (rl.int64, rl.float32, rl.float32),
        (rl.float16, rl.bfloat16, rl.float32),
        (rl.float64, rl.complex64, rl.complex128),
        (rl.bool, rl.uint8, rl.uint8),
        (rl.uint32, rl.float16, rl.float16),
    ],
)
def test_tensors_with_dims(a, b, expected):
    assert (rl.ones(2, dtype=a) + rl.ones(2, dtype=b)).dtype is expected


def test_wide_unsigned_types_do_not_mix_with_other_integers():
    with pytest.raises(RuntimeError, match="no common dtype"):
        rl.ones(2, dtype=rl.uint32) + rl.ones(2, dtype=rl.int64)


@pytest.mark.parametrize(
    ("dtype", "weak", "expected"),
    [
        (rl.float32, rl.tensor(1.0, dtype=rl.float64), rl.float32),
        (rl.float32, np.float64(1), rl.float32),
        (rl.int8, rl.tensor(1), rl.int8),
        (rl.int8, rl.tensor(1.0, dtype=rl.float64), rl.float64),
        (rl.int64, 2.5, rl.float32),
        (rl.bool, 1, rl.int64),
        (rl.bool, np.True_, rl.bool),
        (rl.float64, 1j, rl.complex128),
    ],
)
def test_numbers_and_0d_tensors_only_lift_the_category(dtype, weak, expected):
    x = rl.ones(2, dtype=dtype)
    assert (x * weak).dtype is (weak * x).dtype is rl.result_type(x, weak) is expected


def test_integer_operands_wrap_around():
    x = rl.tensor([1, 44], dtype=rl.uint8)
    assert (x + 300).tolist() == [45, 88]
    with pytest.raises(OverflowError):
        x + 2**64


@pytest.mark.parametrize("dtype", [rl.uint8, rl.int8, rl.int32, rl.int64, rl.uint64], ids=str)
@pytest.mark.parametrize("number", [300, -1, -212, 2**32 + 44, 2**63 + 44, -(2**63)])
def test_comparisons_do_not_wrap_around(dtype, number):
    values = [rl.iinfo(dtype).min, 44, rl.iinfo(dtype).max]
    x = rl.tensor(values, dtype=dtype)
    for other in [number, rl.tensor(number)] if number < 2**63 else [number]:
        for compare in operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge:
            assert compare(x, other).tolist() == [compare(value, number) for value in values]
        assert (other in x) == (number in values)


def test_searches_do_not_wrap_around():
    x = rl.tensor([44, 200], dtype=rl.uint8)
    assert rl.isin(x, 300).tolist() == [False, False]
    assert [rl.searchsorted(x, 300).item(), rl.bucketize(-1, x).item()] == [2, 0]


def test_an_exponent_does_not_wrap_around():
    with pytest.raises(RuntimeError, match="200"):
        rl.tensor([3], dtype=rl.int8) ** 200


def test_comparisons_promote_first():
    assert (rl.tensor([2**24 + 1]) == rl.tensor([2.0**24])).item() is True


def test_a_number_keeps_its_precision_beside_a_half_tensor():
    assert (rl.tensor([0.001], dtype=rl.float16) * 1e5).item() == pytest.approx(100, rel=1e-3)


def test_half_scores_can_be_masked_with_a_huge_number():
    scores, mask = rl.ones(2, dtype=rl.float16), rl.tensor([True, False])
    assert rl.where(mask, -1e9, scores).tolist() == [-rl.inf, 1]
    scores[mask] = -1e9
    assert scores.tolist() == [-rl.inf, 1]


def test_float64_rounds_to_float16_once():
    just_above_a_tie = rl.tensor([1 + 2**-11 + 2**-30], dtype=rl.float64)
    assert just_above_a_tie.half().item() == 1 + 2**-10


@pytest.mark.parametrize(
    ("dtype", "number"),
    [(rl.uint8, 256), (rl.uint8, -1.5), (rl.int64, rl.nan), (rl.float32, 1e40), (rl.float32, 1j), (rl.cfloat, 1e40)],
)
def test_a_stored_number_must_fit(dtype, number):
    x = rl.zeros(2, dtype=dtype)
    for store in (x.fill_, lambda n: x.__setitem__(0, n), lambda n: rl.full((2,), n, dtype=dtype)):
        with pytest.raises(RuntimeError, match="overflow"):
            store(number)
    assert x.tolist() == [0, 0]


@pytest.mark.parametrize("kind", [np.bool_, np.uint8, np.int64, np.float16, np.float32, np.float64, np.complex64])
def test_a_numpy_scalar_promotes_as_the_python_number_does(kind):
    for others in (), (rl.ones(2, dtype=rl.int8),):
        assert common_dtype(kind(1), *others) is common_dtype(kind(1).item(), *others)
    assert rl.logspace(kind(0), kind(1), 2).tolist() == [1, 10]
