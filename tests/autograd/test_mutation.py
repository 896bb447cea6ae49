"""Mutation is right or refused."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rushlight as torch

VIEWS = [
    lambda t: t,
    lambda t: t[1:] if t.ndim and len(t) > 1 else t,
    lambda t: t[..., ::2] if t.ndim else t,
    lambda t: t[-1] if t.ndim else t[None],
    lambda t: t.T,
    lambda t: t.diagonal() if t.ndim > 1 else t,
    lambda t: t.squeeze(),
]
WRITES = [
    lambda t, s: t.mul_(s),
    lambda t, s: t.add_(s.sin()),
    lambda t, s: t.copy_(s * s),
    lambda t, s: t.fill_(2),
    lambda t, s: t.tanh_(),
    lambda t, s: t.triu_() if t.ndim > 1 else t.neg_(),
    lambda t, s: t.__setitem__(torch.tensor([0]) if t.ndim else ..., s),
    lambda t, s: t.unsqueeze_(0),
]


@given(
    st.lists(
        st.tuples(st.integers(0, 99), st.sampled_from(VIEWS), st.integers(0, 99), st.sampled_from([None, *WRITES])),
        max_size=7,
    )
)
def test_random_programs_match_finite_differences(steps):
    def program(x):
        pool = [(x * 1).t(), torch.ones(3, 4, dtype=torch.float64)[:, 1:], torch.zeros(2, 2, dtype=torch.float64)]
        for target, view, source, write in steps:
            pool.append(view(pool[target % len(pool)]))
            if write:
                write(pool[-1], pool[source % len(pool)].sum() + x[0, 0])
        return torch.cat([t.reshape(-1) for t in pool])

    x = torch.tensor(np.linspace(-0.4, 0.5, 6).reshape(2, 3), requires_grad=True)
    assert torch.autograd.gradcheck(program, x, check_forward_ad=True)
    assert torch.allclose(torch.func.functionalize(program)(x), program(x))


def test_a_changed_saved_value_names_its_operator_and_changes_no_gradient():
    x, other = torch.ones(2, requires_grad=True), torch.ones(2, requires_grad=True)
    y = x.exp()
    y.detach()[0] = 5
    with pytest.raises(RuntimeError, match=r"exp saved.*modified by an inplace operation"):
        (y + other).sum().backward()
    assert x.grad is None and other.grad is None


def test_a_value_that_no_rule_reads_may_change():
    x = torch.ones(2, requires_grad=True)
    y = x * 1
    z = y * torch.full((2,), 3.0)
    y.zero_()
    z.sum().backward()
    assert x.grad.tolist() == [3, 3]


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (lambda x: x.add_(1), "add_"),
        (lambda x: x[0].zero_(), "fill_"),
        (lambda x: x.triu_(), "triu_"),
        (lambda x: x.t_(), "t_"),
        (lambda x: x.__setitem__(torch.tensor([1]), 0), "item assignment"),
    ],
)
def test_a_leaf_changes_only_under_no_grad(change, name):
    x = torch.tensor([[1.0, 2.0], [3.0, 4.0]], requires_grad=True)
    with pytest.raises(RuntimeError, match=f"{name}.*leaf"):
        change(x)
    assert x.tolist() == [[1, 2], [3, 4]]
    with torch.no_grad():
        change(x)
    x.sum().backward()
    assert x.tolist() != [[1, 2], [3, 4]] and x.is_leaf and x.grad.tolist() == [[1, 1], [1, 1]]


def test_a_view_from_no_grad_cannot_carry_a_gradient():
    x = torch.ones(3, requires_grad=True)
    y = x * 1
    with torch.no_grad():
        view = y[1:]
    with pytest.raises(RuntimeError, match="no_grad"):
        view.mul_(2)
    y.mul_(x)
    with pytest.raises(RuntimeError, match="no_grad"):
        view * 2


def test_an_overwritten_tensor_gets_zeros():
    x = torch.ones(2, requires_grad=True)
    (x * 1).fill_(3).sum().backward()
    assert x.grad.tolist() == [0, 0]


def test_a_view_retains_the_gradient_of_its_present_values():
    for used_again in True, False:
        base = torch.ones(2, requires_grad=True) * 2
        view = base[:1]
        view.retain_grad()
        view.mul_(2)
        ((view if used_again else base) * 3).sum().backward()
        assert view.grad.tolist() == [3] if used_again else view.grad is None


def test_a_view_from_no_grad_can_be_detached_after_a_write():
    base = torch.ones(2, requires_grad=True) * 2
    with torch.no_grad():
        view = base[:1]
    base.mul_(2)
    assert view.detach().tolist() == view.data.tolist() == [4]


def test_a_leaf_gains_a_dim_between_two_uses():
    x = torch.ones(2, requires_grad=True)
    before = x * 2
    with torch.no_grad():
        x.unsqueeze_(0)
    (before + x).sum().backward()
    assert x.grad.tolist() == [[3, 3]]
