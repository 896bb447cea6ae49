import numpy as np
import pytest

import rushlight as torch


def test_einsum_contracts_in_an_order_that_fits_in_memory():
    n = 300_000
    column, row = torch.ones(n, 1), torch.ones(1, n)
    assert torch.einsum("ia,bj,ab,jc->ic", column, row, torch.ones(1, 1), column).unique().tolist() == [n]
    assert torch.linalg.multi_dot([column, row, column]).unique().tolist() == [n]


@pytest.mark.parametrize("equation", ["ij", "i,jk", "ij,jk->ii", "ij,jk->l", "ii,jk", "ij,kj", "i.,jk", "i1,jk"])
def test_einsum_refuses_an_equation_that_does_not_fit(equation):
    with pytest.raises(RuntimeError, match="einsum"):
        torch.einsum(equation, torch.ones(2, 3), torch.ones(3, 4))


def test_a_beta_of_zero_hides_nan():
    assert torch.addmm(torch.tensor(torch.nan), torch.ones(1, 2), torch.ones(2, 1), beta=0).item() == 2


@pytest.mark.parametrize("p", [0.5, 1, 2, 3, torch.inf])
def test_norms_and_distances_have_no_gradient_at_zero(p):
    x = torch.zeros(30, 2, requires_grad=True)
    (x.norm(p) + torch.cdist(x, x, p).sum() + torch.pdist(x, p).sum()).backward()
    assert not x.grad.any()


@pytest.mark.parametrize("dim", [0, 1])
def test_a_long_norm_does_not_drift(dim):
    x = torch.full((2, 2_000_001) if dim else (2_000_001, 2), 0.1)
    np.testing.assert_allclose(x.norm(dim=dim), 0.1 * 2_000_001**0.5, rtol=1e-5)


def test_a_half_norm_does_not_overflow_on_the_way():
    x = torch.tensor([300.0, 400.0]).half()
    assert (x.norm().item(), x.norm().dtype, x.norm(3).isfinite().item()) == (500, torch.float16, True)
