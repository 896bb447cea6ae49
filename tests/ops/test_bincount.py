"""bincount, held against a loop over Python numbers. Weights are multiples of 1/4, so that every sum is exact."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rushlight as torch
from tests.strategies import DTYPES, INTEGERS, assert_identical, layouts, numpy_dtype, shapes, strided


def reference(values, weights=None, minlength=0):
    bins = [0] * max(int(max(values.tolist(), default=-1)) + 1, minlength)
    for value, weight in zip(values.tolist(), [1] * len(values) if weights is None else weights.tolist()):
        bins[value] += weight
    if weights is None or not len(values):
        return np.array(bins, np.int64)
    return np.array(bins, weights.dtype if weights.dtype.name in ("float32", "complex64", "complex128") else float)


def labels(length, dtype="int64", seed=0, bins=12):
    return np.random.default_rng(seed).integers(0, bins, length).astype(dtype)


def quarters(length, dtype="float32", seed=1):
    real, imaginary = np.random.default_rng(seed).integers(0, 40, (2, length)) / 4
    return (real - 1j * imaginary if "complex" in dtype else real).astype(numpy_dtype(dtype))


def check(values, weights=None, minlength=0):
    result = torch.bincount(torch.from_numpy(values), None if weights is None else torch.from_numpy(weights), minlength)
    assert_identical(result, reference(values, weights, minlength))
    assert result.is_contiguous()


@given(st.data(), st.integers(0, 40), st.integers(0, 15), st.booleans())
def test_any_layout(path, data, length, minlength, weighted):
    values = data.draw(strided((length,), "int64", values=labels)).array()
    check(values, data.draw(strided((length,), "float32", values=quarters)).array() if weighted else None, minlength)


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS])
def test_every_input_dtype(path, dtype):
    check(labels(1003, dtype, bins=128))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16"])
def test_nothing_wraps_in_the_input_dtype(path, dtype):
    values = np.full(300, np.iinfo(dtype).max, dtype)
    check(values)
    check(values, minlength=70000)
    assert_identical(torch.from_numpy(values).reshape(3, 100).bincount(dim=1), np.stack([reference(values[:100])] * 3))


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_weight_dtype(path, dtype):
    check(labels(1003), quarters(1003, dtype))


def test_weights_are_summed_in_float64(path):
    assert torch.zeros(3, dtype=torch.int64).bincount(torch.tensor([2.0**24, 1, 1])).item() == 2**24 + 2


def test_special_weights_stay_in_their_bins(path):
    result = torch.tensor([0, 1, 1, 3, 3]).bincount(torch.tensor([torch.nan, torch.inf, 1, -2, 1]))
    np.testing.assert_array_equal(result.numpy(), [np.nan, np.inf, 0, -1])


@pytest.mark.parametrize("bins", [1, 256, 1025, 2049, 5000, 99991, 300000])
def test_few_bins_and_many(path, bins):
    values = labels(100003, bins=bins)
    check(values)
    check(values, quarters(len(values)))


def test_large_inputs_in_any_layout(path):
    for values in layouts(labels(70001, bins=300)).values():
        check(values)


@pytest.mark.parametrize("position", [0, 1, 35001, -1])
def test_a_lone_outlier_is_counted_or_refused(path, position):
    values = labels(70001)
    for outlier in (255, 256, 257, 9000, 200000):
        values[position] = outlier
        check(values)
    for outlier, message in [(-1, "holds -1"), (-(2**63), "non-negative"), (2**63 - 1, "memory"), (2**40, "memory")]:
        values[position] = outlier
        with pytest.raises(RuntimeError, match=message):
            torch.from_numpy(values).bincount()


def test_an_empty_input_gives_int64_zeros_whatever_the_weights(path):
    empty = torch.empty(0, dtype=torch.int32)
    for weights in (None, torch.empty(0), torch.ones(2, 2)):
        assert_identical(empty.bincount(weights), np.zeros(0, np.int64))
        assert_identical(empty.bincount(weights, minlength=3), np.zeros(3, np.int64))


@pytest.mark.parametrize("dtype", [torch.int8, torch.int16, torch.int32, torch.int64])
def test_negative_values(path, dtype):
    x = torch.tensor([[1, -3], [0, 2]], dtype=dtype)
    for call in (x[0].bincount, lambda: x.bincount(dim=1)):
        with pytest.raises(RuntimeError, match=r"1-d non-negative integral.*-3"):
            call()


def test_too_many_bins_name_the_cause_and_the_memory(path):
    with pytest.raises(RuntimeError, match=f"value {2**40} .* 8192 GiB"):
        torch.tensor([2**40]).bincount()
    with pytest.raises(RuntimeError, match=f"value {2**64 - 1} "):
        torch.tensor([2**64 - 1], dtype=torch.uint64).bincount()
    for x in (torch.tensor([1]), torch.tensor([1])[:0], torch.tensor([[1]])):
        with pytest.raises(RuntimeError, match=f"minlength {2**62} "):
            x.bincount(minlength=2**62, dim=0)


def test_bad_arguments():
    x = torch.tensor([1, 2])
    for error, message, args, kwargs in [
        (RuntimeError, "1-d non-negative integral", [x[0]], {}),
        (RuntimeError, "1-d non-negative integral", [x[0]], {"dim": 0}),
        (RuntimeError, "1-d non-negative integral", [x[None]], {}),
        (NotImplementedError, "float32", [x.float()], {}),
        (NotImplementedError, "bfloat16", [x.bfloat16()], {}),
        (RuntimeError, "minlength should be >= 0", [x], {"minlength": -1}),
        (RuntimeError, "same length", [x, torch.ones(1)], {}),
        (RuntimeError, "same length", [x, torch.ones(2, 1)], {}),
        (IndexError, "dim 1", [x], {"dim": 1}),
        (TypeError, "minlength", [x], {"minlength": 2.0}),
        (TypeError, "weights", [x, [1, 2]], {}),
        (TypeError, "input", [[1, 2]], {}),
    ]:
        with pytest.raises(error, match=f"^bincount: .*{message}"):
            torch.bincount(*args, **kwargs)


@given(st.data(), shapes(min_dims=1, min_side=1), st.integers(0, 15), st.booleans())
def test_along_a_dim(path, data, shape, minlength, weighted):
    dim = data.draw(st.integers(-len(shape), len(shape) - 1))
    values = data.draw(strided(shape, "int64", values=labels))
    weights = data.draw(strided(shape, "float32", values=quarters))
    result = values.tensor().bincount(weights.tensor() if weighted else None, minlength, dim=dim)
    assert result.is_contiguous()
    length = max(values.array().max() + 1, minlength)
    rows, row_weights, counts = (np.moveaxis(a, dim, -1) for a in (values.array(), weights.array(), result.numpy()))
    assert counts.shape[:-1] == rows.shape[:-1]
    for row in np.ndindex(rows.shape[:-1]):
        assert_identical(counts[row], reference(rows[row], row_weights[row] if weighted else None, length))


def test_along_a_dim_of_an_empty_tensor(path):
    x = torch.empty(2, 0, dtype=torch.int64)
    assert_identical(x.bincount(minlength=3, dim=1), np.zeros((2, 3), np.int64))
    assert x.bincount(minlength=3, dim=0).shape == (3, 0)
    assert x.bincount(dim=1).shape == (2, 0)


def test_many_bins_with_counts_past_255(on_kernels, set_threads):
    set_threads(3)
    x = (np.random.default_rng(0).zipf(1.2, 2_000_003) % 150_000).astype(np.int32)
    x[: 256 * 3] = 149_999
    np.testing.assert_array_equal(torch.from_numpy(x).bincount().numpy(), np.bincount(x), strict=True)


SKEWED = {
    "long tail": lambda rng, size: np.minimum(rng.zipf(1.5, size), 20000),
    "tail past the spare room": lambda rng, size: np.minimum(rng.zipf(2, size), 200000),
    "mostly zero": lambda rng, size: rng.integers(0, 5000, size) * (rng.random(size) < 0.1),
    "mostly one of many": lambda rng, size: np.where(rng.random(size) < 0.2, rng.integers(0, 60000, size), 41),
    "sorted": lambda rng, size: np.sort(rng.integers(0, 9000, size)),
}


@pytest.mark.parametrize("kind", SKEWED)
def test_skewed_values(on_kernels, set_threads, kind):
    values = SKEWED[kind](np.random.default_rng(0), 300007)
    weights = np.arange(len(values)) % 9 / 4
    x, counts, sums = torch.from_numpy(values), reference(values), reference(values, weights)
    for threads in (1, 3):
        set_threads(threads)
        assert_identical(x.bincount(), counts)
        assert_identical(x.bincount(torch.from_numpy(weights)), sums)
