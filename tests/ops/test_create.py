from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import rushlight as rl


@pytest.mark.parametrize(
    ("data", "dtype", "values"),
    [
        ([], rl.float32, []),
        ([[], []], rl.float32, [[], []]),
        (True, rl.bool, True),
        ([True, 2], rl.int64, [1, 2]),
        ([(1, 2), [3, 4.5]], rl.float32, [[1, 2], [3, 4.5]]),
        ([1, 2j], rl.complex64, [1, 2j]),
        (range(2), rl.int64, [0, 1]),
        ([np.float64(0.1), 2.0], rl.float64, [0.1, 2]),
        ([np.arange(2, dtype=np.int8)], rl.int8, [[0, 1]]),
        ([rl.tensor(1), rl.tensor(2.5)], rl.float32, [1, 2.5]),
        (np.arange(3, dtype=">i4")[::-1], rl.int32, [2, 1, 0]),
    ],
)
def test_tensor_infers_the_dtype(data, dtype, values):
    x = rl.tensor(data)
    assert (x.dtype, x.tolist()) == (dtype, values)


@pytest.mark.parametrize(
    ("data", "dtype", "error"),
    [
        ([[1], []], None, ValueError),
        ("1", None, TypeError),
        ([None], None, RuntimeError),
        ([rl.ones(2)], None, ValueError),
        ([300], rl.uint8, RuntimeError),
        ([2j], rl.float32, TypeError),
    ],
)
def test_tensor_refuses(data, dtype, error):
    with pytest.raises(error, match=r"^tensor: "):
        rl.tensor(data, dtype=dtype)


def test_which_constructors_share_an_array():
    array = np.zeros((2, 4))[:, ::2]
    shared, copied = [rl.from_numpy(array), rl.as_tensor(array)], [rl.tensor(array), rl.as_tensor(array, rl.float32)]
    array += 1
    assert [x.sum().item() for x in shared + copied] == [4, 4, 0, 0]
    assert shared[0].stride() == (4, 2)


@pytest.mark.parametrize(
    ("array", "error"),
    [
        (np.arange(3)[::-1], ValueError),
        (np.zeros(2, ">f4"), ValueError),
        (np.array(["a"]), TypeError),
        ([1], TypeError),
    ],
)
def test_from_numpy_never_copies(array, error):
    with pytest.raises(error):
        rl.from_numpy(array)


def test_sizes_in_every_spelling():
    made = rl.zeros(2, 3), rl.ones((2, 3)), rl.empty(size=[2, 3]), rl.zeros(np.int8(2), rl.tensor(3)), rl.Tensor(2, 3)
    assert {x.shape for x in made} == {(2, 3)}


@pytest.mark.parametrize(
    ("sizes", "error"),
    [((), TypeError), ((2.0,), TypeError), ((True,), TypeError), ((-1,), RuntimeError), ((2**40,) * 2, RuntimeError)],
)
def test_a_bad_size(sizes, error):
    with pytest.raises(error, match=r"^zeros: "):
        rl.zeros(*sizes)


def test_pinned_memory_is_ordinary_memory():
    ones = rl.ones(2, pin_memory=True)
    assert ones.tolist() == rl.ones_like(ones, pin_memory=True).tolist() == rl.tensor([1, 1], pin_memory=True).tolist()


@pytest.mark.parametrize("option", [{"layout": "sparse"}, {"names": ["a", "b", "c"]}, {"dtpye": rl.int8}])
def test_no_option_is_ignored(option):
    with pytest.raises((TypeError, RuntimeError), match=next(iter(option))):
        rl.ones(2, **option)


def test_arange():
    assert rl.arange(2**62, 2**62 + 2).tolist() == [2**62, 2**62 + 1]
    assert rl.arange(5, 0, -2).tolist() == [5, 3, 1]
    assert rl.arange(0, 1, 0.1).tolist() == [np.float32(i * 0.1) for i in range(10)]
    for bounds in ((5, 0), (0, 1, 0), (0, rl.inf)):
        with pytest.raises(RuntimeError, match="does not lead"):
            rl.arange(*bounds)


def test_decimals_and_fractions_need_a_dtype():
    assert rl.tensor([Decimal("1.5"), Fraction(1, 4)], dtype=rl.float32).tolist() == [1.5, 0.25]
    with pytest.raises(RuntimeError, match="Decimal"):
        rl.tensor([Decimal(1)])
