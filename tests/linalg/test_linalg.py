"""What the table's small, regular samples do not reach: large matrices, singular ones and ties."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import rushlight as torch
from rushlight import linalg


def normal(*shape, dtype=torch.float64):
    return torch.randn(*shape, dtype=dtype, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("shape", [(100, 100), (70, 33), (33, 70)])
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_blocked_lu_agrees_with_lapack(shape, dtype):
    batch = normal(2, *shape, dtype=dtype)
    for a, lu, pivots in zip(batch, *linalg.lu_factor(batch)):
        expected, swaps = scipy.linalg.lu_factor(a.numpy())
        assert pivots.tolist() == (swaps + 1).tolist()
        assert_allclose(lu, expected, atol=1e-10)


def test_lu_without_pivoting_swaps_nothing():
    a = torch.tensor([[1.0, 2.0], [3.0, 4.0]])
    p, lower, upper = linalg.lu(a, pivot=False)
    assert (p.numel(), lower.tolist(), upper.tolist()) == (0, [[1, 0], [3, 1]], [[1, 2], [0, -2]])


@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("unit", [False, True])
def test_a_blocked_triangular_solve_reads_one_triangle(upper, unit):
    a, b = normal(75, 75) / 20 + 2 * torch.eye(75), normal(3, 75, 2)
    unread = torch.ones(75, 75, dtype=torch.bool).triu(1 - unit)
    x = linalg.solve_triangular(
        a.masked_fill(unread.T if upper else unread, torch.nan), b, upper=upper, unitriangular=unit
    )
    for found, side in zip(x, b):
        assert_allclose(found, scipy.linalg.solve_triangular(a, side, lower=not upper, unit_diagonal=unit), atol=1e-12)


def test_a_zero_on_a_triangles_diagonal_divides():
    x = linalg.solve_triangular(torch.tensor([[2.0, 0.0], [1.0, 0.0]]), torch.tensor([[2.0], [3.0]]), upper=False)
    assert x.tolist() == [[1], [torch.inf]]


def test_one_bad_matrix_spares_the_rest_of_its_batch():
    batch = torch.tensor([[[4.0, 2.0], [2.0, 2.0]], [[1.0, 2.0], [2.0, 4.0]]])
    for operator, expected in [
        (linalg.cholesky_ex, [[2, 0], [1, 1]]),
        (linalg.inv_ex, [[0.5, -0.5], [-0.5, 1]]),
        (lambda a: linalg.solve_ex(a, torch.tensor([2.0, 0.0])), [1, -1]),
        (lambda a: linalg.lu_factor_ex(a)[::2], [[4, 2], [0.5, 1]]),
    ]:
        result, info = operator(batch)
        assert (result[0].tolist(), info.tolist(), info.dtype) == (expected, [0, 2], torch.int32)


@pytest.mark.parametrize("operator", [linalg.cholesky, linalg.inv, linalg.lu_factor, lambda a: linalg.solve(a, a)])
def test_an_error_names_the_bad_matrix(operator):
    batch = torch.stack([torch.eye(2), torch.ones(2, 2)])
    for call in (operator, torch.vmap(operator)):
        with pytest.raises(linalg.LinAlgError, match="matrix 1 of the batch"):
            call(batch)


@pytest.mark.parametrize(
    "operator", [linalg.svd, linalg.svdvals, linalg.eigh, linalg.eig, linalg.pinv, linalg.cholesky]
)
def test_nan_is_refused(operator):
    with pytest.raises(linalg.LinAlgError):
        operator(torch.full((3, 3), torch.nan))


@pytest.mark.parametrize("values", [lambda a: linalg.svd(a).S, lambda a: linalg.eigh(a)[0], lambda a: linalg.eig(a)[0]])
def test_values_that_tie_have_a_gradient(values):
    a = torch.eye(3, requires_grad=True)
    values(a).real.sum().backward()
    assert_allclose(a.grad, np.eye(3))


def test_a_loss_that_depends_on_a_phase_has_no_gradient():
    a = normal(3, 3, dtype=torch.complex128).requires_grad_()
    with pytest.raises(RuntimeError, match="phases"):
        linalg.svd(a).U.imag.sum().backward()


def test_factors_do_not_share_memory():
    a = normal(3, 3).requires_grad_()
    q, r = linalg.qr(a)
    q.zero_()
    r.sum().backward()
    assert_allclose(a.grad, torch.func.grad(lambda a: linalg.qr(a, "r").R.sum())(a.detach()))


def test_small_determinants_are_exact():
    assert linalg.det(2 * torch.eye(3, dtype=torch.float64)).item() == 8


def test_matrix_exp_scales_each_matrix_by_itself():
    batch = normal(4, 4) * torch.tensor([1e-9, 1.0, 30.0, torch.nan])[:, None, None]
    result = linalg.matrix_exp(batch)
    assert_allclose(result[:3], scipy.linalg.expm(batch[:3].numpy()), rtol=1e-10)
    assert result[3].isnan().all()


@pytest.mark.parametrize("shape", [(2, 20, 9), (9, 20)])
def test_low_rank_matrices_are_recovered(shape):
    a = normal(*shape[:-1], 3) @ normal(3, shape[-1])
    for (u, s, v), expected in [(torch.svd_lowrank(a, 4), a), (torch.pca_lowrank(a, 4), a - a.mean(-2, True))]:
        assert s.shape[-1] == 4
        assert_allclose((u * s[..., None, :]) @ v.mH, expected, atol=1e-10)


def test_nan_reaches_only_the_rows_that_depend_on_it():
    x = linalg.solve_triangular(torch.ones(2, 2), torch.tensor([[torch.nan], [3.0]]), upper=True)
    assert_allclose(x, [[np.nan], [3]])


@pytest.mark.parametrize("pivots", [[0, 2, 3], [1, 2, 4], [1, 2, -3], [-2, 2, -3], [-4, -4, 3], [-2, -2, -3]])
def test_ldl_solve_refuses_pivots_that_lead_out_of_the_matrix(pivots):
    with pytest.raises(RuntimeError, match="does not fit 3 rows"):
        torch.linalg.ldl_solve(torch.eye(3), torch.tensor(pivots), torch.ones(3, 1))


def test_ldl_of_a_singular_matrix():
    assert torch.linalg.ldl_factor_ex(torch.stack([torch.eye(2), torch.zeros(2, 2)])).info.tolist() == [0, 1]
    with pytest.raises(torch.linalg.LinAlgError, match="pivot 1 is zero"):
        torch.linalg.ldl_factor(torch.zeros(2, 2))
