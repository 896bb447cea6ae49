import pytest
from hypothesis import given
from hypothesis import strategies as st

import rushlight as torch
from rushlight.nested import as_nested_tensor, nested_tensor
from rushlight.nn import functional as F

WEIGHT = torch.linspace(-1, 1, 6, dtype=torch.float64).view(2, 3)
# Each takes a nested tensor or one of its members. Dims count from the end, so they mean the same for both.
OPERATORS = [
    lambda t: (t.tanh() * t + 2).exp(),
    lambda t: t * WEIGHT[0],
    lambda t: t.transpose(-1, -3) - t.transpose(-1, -3).contiguous() * 3,
    lambda t: t.squeeze((-1, -2)).unsqueeze((-1, -3)),
    lambda t: t.clone().mul_(t),
    lambda t: torch.where(t > 0, t, 0.5),
    lambda t: F.linear(t, WEIGHT, WEIGHT[:, 0]),
    lambda t: F.layer_norm(t, (3,), WEIGHT[0]),
    lambda t: t.softmax(-1),
    lambda t: t.softmax(-3),
    lambda t: t.squeeze(-2) @ t.squeeze(-2).mT,
]


@pytest.mark.parametrize("operator", OPERATORS)
@given(st.lists(st.integers(0, 3), min_size=1, max_size=3))
def test_it_acts_on_each_member(operator, lengths):
    rng = torch.Generator().manual_seed(0)
    members = [torch.randn(n, 1, 3, dtype=torch.float64, generator=rng, requires_grad=True) for n in lengths]
    found, expected = operator(as_nested_tensor(members)).unbind(), [operator(member) for member in members]
    grads = [torch.autograd.grad(sum(y.sin().sum() for y in results), members) for results in (found, expected)]
    for a, b in zip([*found, *grads[0]], [*expected, *grads[1]], strict=True):
        assert a.shape == b.shape and torch.allclose(a, b)


def test_a_leaf_and_its_gradient():
    batch = nested_tensor([[1.0, 2.0], [3.0]], requires_grad=True)
    (batch * batch).to_padded_tensor(-1.0, (3, 2)).sum().backward()
    (batch * 2).backward(nested_tensor([[1.0, 0.0], [1.0]]))
    assert batch.is_nested and batch.grad.to_padded_tensor(0).tolist() == [[4, 4], [8, 0]]


def test_sizes_and_repr():
    batch = nested_tensor([torch.ones(2, 3), torch.full((1, 3), torch.nan)])
    assert (batch.size(0), batch.size(-1), batch.dim(), batch.numel(), len(batch)) == (2, 3, 3, 9, 2)
    assert batch.isnan().to_padded_tensor(False)[:, :, 0].tolist() == [[False, False], [True, False]]
    assert repr(nested_tensor([[1], [2, 3]])) == "nested_tensor([\n  tensor([1]),\n  tensor([2, 3])\n])"


def test_squeeze_keeps_a_ragged_dim():
    batch = nested_tensor([torch.ones(1, 1, 1), torch.ones(1, 0, 1)])
    assert [member.shape for member in batch.squeeze((1, 2, 3)).unbind()] == [(1,), (0,)]
    for dims in None, 0, (1, 2):
        with pytest.raises(RuntimeError, match="squeeze"):
            nested_tensor([torch.ones(1, 1)] * 2).squeeze(dims)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("size", lambda t: t.size(1)),
        ("triu", torch.triu),
        ("softmax", lambda t: t.softmax(0)),
        ("tolist", lambda t: t.tolist()),
    ],
)
def test_other_operators_are_refused(name, call):
    with pytest.raises(RuntimeError, match=rf"{name}: .*nested.*to_padded_tensor"):
        call(nested_tensor([torch.ones(2, 3), torch.ones(1, 3)]))


def test_members_must_match():
    with pytest.raises(RuntimeError, match="broadcast"):
        nested_tensor([[1], [2, 3]]) + nested_tensor([[1, 2], [3]])
    with pytest.raises(RuntimeError, match="dims"):
        nested_tensor([[1], [[2]]])


def test_hooks_and_assigned_gradients_have_the_structure():
    batch = torch.nested.nested_tensor([torch.arange(6.0).view(2, 3), torch.ones(1, 3)], requires_grad=True)
    values = batch.detach()
    batch.register_hook(lambda grad: grad * values)
    batch.grad = values.transpose(1, 2).contiguous().transpose(1, 2)
    batch.sum().backward()
    assert torch.equal(batch.grad.to_padded_tensor(0), 2 * values.to_padded_tensor(0))


def test_dropout_and_a_product_of_vectors():
    torch.manual_seed(0)
    batch = torch.nested.nested_tensor([torch.ones(40), torch.ones(30)])
    members = torch.nn.functional.dropout(batch).unbind()
    assert [(len(x), x.unique().tolist()) for x in members] == [(40, [0, 2]), (30, [0, 2])]
    assert torch.ones_like(batch).sum() == 70
    rows = torch.arange(4.0).view(2, 2)
    assert torch.equal((torch.nested.as_nested_tensor(rows) @ rows).to_padded_tensor(0), rows @ rows)
