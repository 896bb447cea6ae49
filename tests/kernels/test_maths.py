"""The kernels' elementary functions, against NumPy's in a wider type."""

import itertools

import numpy as np
import pytest

pytest.importorskip("llvmlite")

from rushlight.kernels.native import board, jobs
from rushlight.kernels.native.code import loop
from rushlight.kernels.native.maths import FUNCTIONS, polynomial

DTYPES = [np.dtype("f4"), np.dtype("f8")]
COUNT = 1 << 13


def job(function, dtype, lanes, arity, arguments, table, start, stop):
    out, *operands = [board.data(arguments[i], dtype) for i in range(arity + 1)]
    for i in loop(start, stop, lanes):
        (out + i).store(function(*[(operand + i).load(lanes) for operand in operands]))


def run(function, *operands, lanes=8):
    out = np.empty_like(operands[0])
    assert out.size % lanes == 0
    jobs.launcher(jobs.compiled(job, function, out.dtype, lanes, len(operands)), out.size, 1 << 40)(out, *operands)
    return out


def special_values(dtype):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, info.eps, 0.5, 1 - info.epsneg, 1, 1 + info.eps, 2, 2.5, 3, 10]
    sizes = np.array([*sizes, 1 / info.eps + 1, info.max, np.inf, np.nan], dtype)
    return np.concatenate([sizes, -sizes])


def samples(name, dtype, count=COUNT, seed=0):
    random, info = np.random.default_rng(seed), np.finfo(dtype)

    def spread(size):
        return random.uniform(-size, size, count)

    def any_bits():
        return np.frombuffer(random.bytes(count * dtype.itemsize), dtype)

    def any_size():
        return np.copysign(2 ** spread(info.nmant + 4), spread(1))

    special, reach = special_values(dtype), info.maxexp + info.nmant + 2
    if getattr(np, name).nin == 1:
        parts = [special, any_bits(), any_size(), 1 + any_size(), spread(1), spread(3), spread(20), spread(reach)]
        parts += [np.rint(any_size()) * (np.pi / 2), spread(info.tiny * 4)]
        return [np.concatenate(parts, dtype=dtype)]
    base, near_one, any_base = 2 ** spread(1), 1 + any_size(), abs(any_bits())
    pairs = [np.array(list(itertools.product(special, special))).T, (any_bits(), any_bits()), (any_size(), any_size())]
    pairs += [(spread(3), spread(3)), (spread(20), np.rint(spread(20))), (spread(info.tiny * 4), spread(info.tiny * 4))]
    pairs += [(x, spread(reach) / np.log2(abs(x))) for x in (base, near_one, any_base)]
    pairs += [(any_base, any_base * spread(4)), (base * np.rint(any_size()), base)]
    return [np.concatenate(side, dtype=dtype) for side in zip(*pairs)]


def errors(name, got, operands):
    """In units of the last place. Zeros, infinities and NaN must be the same."""
    dtype = got.dtype
    exact = getattr(np, name)(*[x.astype(np.float64 if dtype.itemsize == 4 else np.longdouble) for x in operands])
    rounded = exact.astype(dtype)
    size = np.minimum(abs(exact), np.finfo(dtype).max)
    if name.startswith("logaddexp"):  # the larger operand and the logarithm may cancel, and x - y is rounded
        size = np.maximum(size, np.minimum(1, abs(exact - np.maximum(*operands)) * (1 + abs(np.subtract(*operands)))))
    unit = np.ldexp(1.0, np.frexp(np.fmax(size, np.finfo(dtype).tiny))[1] - np.finfo(dtype).nmant - 1)
    error = np.where(np.isfinite(rounded), abs(got - exact) / unit, np.where(got == rounded, 0, np.inf))
    error = np.where((size == 0) & ((got != 0) | (np.signbit(got) != np.signbit(exact))), np.inf, error)
    return np.where(np.isnan(got) | np.isnan(exact), np.where(np.isnan(got) == np.isnan(exact), 0, np.inf), error)


@pytest.fixture(autouse=True)
def quietly():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_error_in_the_last_place(name, dtype):
    operands = samples(name, dtype)
    error = errors(name, run(FUNCTIONS[name], *operands), operands)
    bound = {"fmod": 0, "logaddexp": 3, "logaddexp2": 3}.get(name, 1)
    bound += dtype == np.dtype(np.longdouble)  # where there is no wider type, NumPy's own error comes on top
    assert error.max() <= bound, [x[error.argmax()] for x in operands]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_lane_depends_on_no_other(name, dtype):
    operands = samples(name, dtype, 256)
    order = np.random.default_rng(1).permutation(len(operands[0]))
    alone = run(FUNCTIONS[name], *operands, lanes=1)[order]
    together = run(FUNCTIONS[name], *[x[order] for x in operands], lanes=16)
    np.testing.assert_array_equal(alone, together)
    assert (np.signbit(alone) == np.signbit(together))[alone == 0].all()


@pytest.mark.parametrize("terms", [1, 2, 5, 6, 9, 14])
def test_polynomial(terms):
    x, coefficients = np.arange(-8.0, 8), range(1, terms + 1)
    got = run(lambda x: polynomial(x, coefficients), x)
    np.testing.assert_array_equal(got, np.polynomial.polynomial.polyval(x, coefficients))
