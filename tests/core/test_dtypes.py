import copy
import pickle

import ml_dtypes
import numpy as np
import pytest

import rushlight as rl

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


@pytest.mark.parametrize("name", ["bool", *INTEGERS, "float16", "bfloat16", "float32", "float64", "complex64"])
def test_a_dtype_exists_once(name):
    dtype = getattr(rl, name)
    x = rl.ones(2, dtype=dtype)
    assert x.dtype is pickle.loads(pickle.dumps(dtype)) is copy.deepcopy(dtype) is dtype
    assert (repr(dtype), x.numpy().dtype.name, x.numpy().itemsize) == (f"torch.{name}", name, dtype.itemsize)


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float32", "float64"])
def test_finfo(name):
    ours, expected = rl.finfo(getattr(rl, name)), ml_dtypes.finfo(np.dtype(name))
    for field in ("bits", "eps", "max", "min", "tiny", "smallest_normal"):
        assert getattr(ours, field) == float(getattr(expected, field)), field


@pytest.mark.parametrize("name", INTEGERS)
def test_iinfo(name):
    ours, expected = rl.iinfo(getattr(rl, name)), np.iinfo(name)
    assert (ours.bits, ours.min, ours.max) == (expected.bits, expected.min, expected.max)


def test_limits_refuse_the_other_kind():
    with pytest.raises(TypeError, match="use iinfo"):
        rl.finfo(rl.int32)
    with pytest.raises(TypeError, match="use finfo"):
        rl.iinfo(rl.float32)


def test_the_default_dtype(request):
    request.addfinalizer(lambda: rl.set_default_dtype(rl.float32))
    rl.set_default_dtype(rl.float64)
    with pytest.raises(TypeError):
        rl.set_default_dtype(rl.int64)
    assert {x.dtype for x in (rl.zeros(1), rl.tensor(1.0), rl.arange(2) / 2, rl.arange(2).exp())} == {rl.float64}
    assert rl.tensor(1j).dtype is rl.complex128


def test_python_types_stand_for_dtypes_and_numpy_types_do_not():
    assert [rl.zeros(1, dtype=kind).dtype for kind in (bool, int, float)] == [rl.bool, rl.int64, rl.float64]
    with pytest.raises(TypeError, match="not a dtype"):
        rl.zeros(1, dtype=np.float32)
