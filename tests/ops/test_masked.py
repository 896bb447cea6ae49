import pytest

import rushlight as torch

MASK = torch.tensor([[1, 0, 1, 1], [0, 1, 1, 0]]).bool()
NAMES = torch.masked.__all__


@pytest.mark.parametrize("name", NAMES)
def test_only_the_chosen_elements_count(name):
    x = torch.randn(2, 4).where(MASK, torch.nan).requires_grad_()
    found = getattr(torch.masked, name)(x, 1, mask=MASK)
    expected = torch.stack([getattr(torch, name)(row[chosen]) for row, chosen in zip(x, MASK)])
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (found, expected)))


@pytest.mark.parametrize("name", NAMES)
def test_the_mask_broadcasts_or_is_left_out(name):
    x, masked, plain = torch.randn(3, 2, 4), getattr(torch.masked, name), getattr(torch, name)
    found = masked(x, (1, 2), keepdim=True, dtype=torch.float64, mask=MASK[0].int())
    torch.testing.assert_close(found, plain(x.double()[..., MASK[0]], (1, 2), keepdim=True))
    torch.testing.assert_close(masked(x), plain(x))
    with pytest.raises(IndexError, match=f"masked.{name}"):
        masked(x[0, 0], mask=MASK)


def test_corrections():
    x, mask = torch.tensor([1, 7, 3]), torch.tensor([True, False, True])
    assert torch.masked.var(x, unbiased=False, mask=mask) == 1
    assert torch.masked.var(x, correction=1.5, mask=mask) == 4
    assert torch.masked.var(x, mask=x == 7).isnan()
    with pytest.raises(AssertionError, match="one of them"):
        torch.masked.var(x, unbiased=True, correction=0)


def test_dtypes():
    assert torch.masked.mean(torch.ones(70_000).half()).item() == 1
    assert torch.masked.sum(MASK, mask=MASK[0]).item() == 4
    with pytest.raises(ValueError, match="int64"):
        torch.masked.mean(torch.arange(3))
