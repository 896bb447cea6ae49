"""The kernels of factorisations and of searches, and the quick ways through NumPy beside them."""

import sys

import numpy as np
import pytest
import scipy.linalg
import scipy.spatial
from numpy.testing import assert_allclose, assert_array_equal

import rushlight as torch
from rushlight import kernels

FLOATS = ["float32", "float64"]
ORDERED = [*FLOATS, "int64", "int32", "int16", "int8", "uint8"]


@pytest.fixture
def both(monkeypatch):
    """The results of a function of arrays with every kernel, and with none."""
    pytest.importorskip("llvmlite")

    def both(function, *arrays):
        results = []
        for threshold in 1, sys.maxsize:
            monkeypatch.setattr(kernels, "threshold", threshold)
            results.append(function(*map(torch.from_numpy, arrays)).numpy())
        return results

    return both


def numbers(*shape, dtype="float64"):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(dtype)


def with_ties(*shape, dtype):
    x = (numbers(*shape) * 9).round().astype(int).astype(dtype)
    if x.dtype.kind == "f":
        x.flat[::11], x.flat[3::17], x.flat[5::19], x.flat[7::23] = np.nan, np.inf, -np.inf, -0.0
    else:
        x.flat[::11], x.flat[3::17] = np.iinfo(dtype).min, np.iinfo(dtype).max
    return x


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(1, 1), (3, 5, 5), (37, 37), (2, 70, 19), (19, 70)])
@pytest.mark.parametrize("pivot", [True, False])
def test_elimination_gives_its_twins_bits(both, shape, dtype, pivot):
    for x in numbers(*shape, dtype=dtype), numbers(*shape, dtype=dtype).round().mT, with_ties(*shape, dtype=dtype):
        assert_array_equal(*both(lambda x: torch.linalg.lu_factor_ex(x, pivot=pivot).LU, x))
        assert_array_equal(*both(lambda x: torch.linalg.lu_factor_ex(x, pivot=pivot).pivots, x))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("size", "columns"), [(1, 1), (7, 31), (70, 45)])
@pytest.mark.parametrize("upper", [True, False])
@pytest.mark.parametrize("unit", [True, False])
def test_substitution_gives_its_twins_bits(both, size, columns, dtype, upper, unit):
    a, b = numbers(2, 1, size, size, dtype=dtype), numbers(3, columns, size, dtype=dtype).mT
    a[0, 0, size // 2, size // 2], b[0, size // 3, 0] = 0, np.nan
    for side in a, a.mT:
        assert_array_equal(
            *both(lambda a, b: torch.linalg.solve_triangular(a, b, upper=upper, unitriangular=unit), side, b)
        )


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("size", [1, 3, 16])
def test_many_small_matrices(both, size, dtype):
    roots = numbers(2, 40, size, size, dtype=dtype)
    a, b = roots @ roots.mT / size + np.eye(size, dtype=dtype), numbers(size, 2, dtype=dtype)
    for name, operands in ("inv", [a.mT]), ("det", [a[..., ::-1, :].copy()]), ("cholesky", [a]), ("solve", [a, b]):
        for found in both(getattr(torch.linalg, name), *operands):
            assert_allclose(found, getattr(np.linalg, name)(*operands), rtol=1e-4, atol=1e-5)
    for found in both(lambda x: torch.stack(torch.linalg.slogdet(x)), roots):
        assert_allclose(found, np.linalg.slogdet(roots), atol=1e-3)
    a[1, 2, -1] = 0
    for report in torch.linalg.inv_ex, torch.linalg.cholesky_ex:
        for info in both(lambda a, report=report: report(a).info, a):
            assert info.sum() == info[1, 2] == size
    for refusing in torch.linalg.inv, torch.linalg.cholesky:
        with pytest.raises(torch.linalg.LinAlgError, match="matrix 42 of the batch"):
            refusing(torch.from_numpy(a))
    a[0, 1, -1, -1], a[0, 3, size // 2, 0] = -1, np.nan
    assert_array_equal(*both(lambda a: torch.linalg.cholesky_ex(a).info, a))


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("shape", [(2, 131, 131), (170, 133), (133, 170)])
@pytest.mark.parametrize("mode", ["reduced", "complete"])
def test_qr_by_panels(both, shape, dtype, mode):
    x = (numbers(*shape) + (1j * numbers(*shape)[..., ::-1] if dtype == "complex64" else 0)).astype(dtype)
    for part, expected in enumerate(np.linalg.qr(x, mode)):
        for found in both(lambda x, part=part: torch.linalg.qr(x, mode)[part], x):
            assert_allclose(found, expected, atol=1e-3, strict=True)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-5), ("float64", 1e-12)])
@pytest.mark.parametrize("scale", [0, 1e-4, 0.02, 1])
def test_the_exponential_takes_enough_terms(scale, dtype, tolerance):
    x = numbers(40, 40, dtype=dtype) * scale
    expected = scipy.linalg.expm(x.astype(float))
    assert_allclose(torch.from_numpy(x).matrix_exp(), expected, rtol=0, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize("dtype", ORDERED)
@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize(("dim", "k"), [(1, 6), (2, 1), (2, 7)])
def test_topk_takes_the_first_of_equals(both, dtype, largest, dim, k):
    x = with_ties(5, 37, 50, dtype=dtype)
    found, _ = both(lambda x: x.topk(k, dim, largest).indices, x)
    assert_array_equal(found, torch.from_numpy(x).argsort(dim, largest).narrow(dim, 0, k))
    assert_array_equal(*both(lambda x: x.topk(k, dim, largest).values, x))


@pytest.mark.parametrize("dtype", ORDERED)
@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted(both, dtype, side):
    for sequences, values in ((1,), (3, 5)), ((77,), (2, 601)), ((3, 2, 16), (3, 2, 13)), ((0,), (9,)):
        ordered, x = np.sort(with_ties(*sequences, dtype=dtype)), with_ties(*values, 2, dtype=dtype)[..., 1]
        assert_array_equal(*both(lambda ordered, x: torch.searchsorted(ordered, x, side=side), ordered, x))


@pytest.mark.parametrize("dtype", ORDERED)
def test_long_rows_sort_stably(dtype):
    x = with_ties(3, 700, dtype=dtype)
    if x.itemsize == 8:  # some differ only in bits for which a key has no room
        x.view(np.int64)[np.isfinite(x) & (np.arange(700) % 3 == 1)] ^= 1
    tensor, rising = torch.from_numpy(x), x.argsort(kind="stable")
    assert_array_equal(tensor.argsort(), rising)
    assert_array_equal(tensor.T.argsort(0, True).T, 699 - x[:, ::-1].argsort(kind="stable")[:, ::-1])
    for k in 1, 333, 700:
        assert_array_equal(tensor.T.kthvalue(k, 0).values, np.sort(x)[:, k - 1])


@pytest.mark.parametrize("shape", [(9, 61, 63), (9, 64, 62), (20000, 1, 2)])
@pytest.mark.parametrize("name", ["fft", "ifft", "fft2", "ifftn"])
def test_a_large_real_signal_has_its_whole_spectrum(shape, name):
    x = numbers(*shape)
    assert_allclose(getattr(torch.fft, name)(torch.from_numpy(x)), getattr(np.fft, name)(x), atol=1e-9)


def test_both_gradients_of_a_large_solve():
    a, b = (torch.from_numpy(x).requires_grad_() for x in (numbers(2, 33, 33) + 9 * np.eye(33), numbers(2, 33, 2)))
    results = []
    for x in torch.linalg.solve(a, b), torch.linalg.inv(a) @ b:
        first = torch.autograd.grad(x.sin().sum(), (a, b), create_graph=True)
        results.append([*first, *torch.autograd.grad(first[0].square().sum() + first[1].sum(), (a, b))])
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("smallest", [1, 1e-3, 1e-7, 0])
def test_least_squares_sees_a_column_that_hardly_counts(smallest):
    u, _, vh = np.linalg.svd(numbers(40, 5), full_matrices=False)
    a, b = (u * [1, 1, 1, 1, smallest]) @ vh, numbers(40, 2)
    found, expected = torch.linalg.lstsq(torch.from_numpy(a), torch.from_numpy(b), 1e-5), np.linalg.lstsq(a, b, 1e-5)
    assert_allclose(found.solution, expected[0], rtol=1e-8)
    assert found.rank == expected[2]


@pytest.mark.parametrize("p", [1, 2, 3])
def test_distances_in_several_chunks(p):
    x = torch.from_numpy(numbers(150, 401))
    expected = scipy.spatial.distance.pdist(x.numpy(), "minkowski", p=p)
    assert_allclose(torch.pdist(x, p), expected)
    assert_allclose(torch.cdist(x, x, p, "donot_use_mm_for_euclid_dist"), scipy.spatial.distance.squareform(expected))


def test_a_batch_of_sequences_is_searched_for_one_matrix():
    sequences, x = torch.from_numpy(np.sort(numbers(3, 5))), torch.from_numpy(numbers(3, 4))
    found = torch.vmap(lambda ordered: torch.searchsorted(ordered, x))(sequences)
    assert_array_equal(found, [np.searchsorted(ordered, x) for ordered in sequences.numpy()])
