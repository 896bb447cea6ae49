import pytest
from hypothesis import given
from hypothesis import strategies as st

import rushlight as torch

entries = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3), st.integers(-3, 3)))


def pair(listed):
    dense = torch.zeros(3, 4)
    for row, column, value in listed:
        dense[row, column] += value
    columns = torch.tensor(listed).view(-1, 3).T
    return torch.sparse_coo_tensor(columns[:2].long(), columns[2].float(), (3, 4)), dense


@given(entries)
def test_it_matches_the_dense_matrix(listed):
    sparse, dense = pair(listed)
    for operator in torch.clone, torch.t, torch.abs, torch.isnan, lambda t: 2 * t / 4 + t, lambda t: t.double():
        assert operator(sparse).is_sparse and torch.equal(operator(sparse).to_dense(), operator(dense))
    cells = sparse.coalesce().indices().T.tolist()
    assert cells == sorted(map(list, {entry[:2] for entry in listed})) and sparse.sum() == dense.sum()
    assert torch.equal(dense.to_sparse().indices(), dense.nonzero().T)
    assert torch.equal(dense.to_sparse(1).to_dense(), dense)


@given(entries)
def test_products_and_their_gradients(listed):
    other = torch.arange(8.0).view(4, 2).requires_grad_()
    results = []
    for matrix in pair(listed):
        products = matrix @ other, torch.sparse.mm(matrix, other), matrix @ other[:, 0], other.T @ matrix.T
        results.append([*products, *torch.autograd.grad(sum((y * y).sum() for y in products), other)])
    assert all(map(torch.equal, *results))


@pytest.mark.parametrize(
    "arguments",
    [([[0, 2]], [1, 2], (2,)), ([[-1]], [1], (2,)), ([[0, 1]], [1], (2,)), ([[0.5]], [1], (2,)), ([0], [1])],
)
def test_indices_are_checked(arguments):
    with pytest.raises(RuntimeError, match="sparse_coo_tensor"):
        torch.sparse_coo_tensor(*arguments)


def test_as_a_buffer():
    module = torch.nn.Module()
    module.register_buffer("edges", torch.eye(2).to_sparse())
    module.double().load_state_dict({"edges": torch.ones(2, 2).to_sparse()})
    assert module.edges.layout is torch.sparse_coo and module.edges.values().tolist() == [1] * 4
    assert module.edges.dtype is torch.float64


@pytest.mark.parametrize(("name", "call"), [("exp", torch.exp), ("triu", torch.triu), ("add", lambda t: t + 1)])
def test_other_operators_are_refused(name, call):
    with pytest.raises(RuntimeError, match=rf"{name}: .*sparse.*to_dense"):
        call(torch.eye(2).to_sparse())


def test_a_repeated_index_gets_its_gradient_once():
    x = torch.sparse_coo_tensor([[0, 0]], [1.0, 2.0], (2,), requires_grad=True)
    x.to_dense().sum().backward()
    assert x.grad.to_dense().tolist() == [1, 0]


def test_a_leaf_can_be_trained():
    x = torch.eye(2).to_sparse().requires_grad_()
    (x * 2).sum().backward()
    x.grad.mul_(2)
    torch.optim.SGD([x], lr=0.5).step()
    assert x.grad.values().tolist() == [4, 4] and x.values().tolist() == [-1, -1]
    assert (x - x * 3).values().tolist() == [2, 2]


def test_a_gradient_with_other_cells_is_refused():
    other = torch.eye(2).flip(0).to_sparse()
    with pytest.raises(NotImplementedError, match="sparse"):
        torch.eye(2).to_sparse().requires_grad_().grad = other


REARRANGEMENTS = [
    lambda t: t[1], lambda t: t[:, -1], lambda t: t[1:, 1::2], lambda t: t[None, :, None], lambda t: t.unsqueeze(-1),
    lambda t: torch.stack(list(t)), lambda t: torch.cat([t, t[:1] * 2]), lambda t: t[[2, -3, 2]],
    lambda t: t.index_select(1, torch.tensor([3, 0, 3])), lambda t: t.sum(0), lambda t: t.sum(-1, True),
    lambda t: t * torch.arange(4.0), lambda t: t * t[[1, 2, 0]], lambda t: t[2, 1],
]  # fmt: skip


@given(entries, st.integers(1, 2))
def test_rows_sums_and_elementwise_products(listed, sparse_dim):
    sparse, dense = pair(listed)
    for operator in REARRANGEMENTS:
        assert torch.equal(operator(sparse).to_dense(), operator(dense))
        assert operator(sparse).is_sparse == (operator(dense).ndim > 0)
        assert torch.equal(operator(dense.to_sparse(sparse_dim)).to_dense(), operator(dense))
    assert torch.equal(torch.sparse.sum(sparse, 1).to_dense(), dense.sum(1))


@pytest.mark.parametrize("operator", [*REARRANGEMENTS, lambda t: t @ t.T])
def test_gradients_reach_the_values(operator):
    dense = (torch.arange(12.0).view(3, 4) % 3).requires_grad_()
    found, expected = (
        torch.autograd.grad(operator(x).to_dense().square().sum(), dense)[0] for x in (dense.to_sparse(), dense)
    )
    assert torch.equal(found, expected * (dense != 0))


@given(entries, entries, st.integers(1, 20))
def test_the_product_of_two_sparse_matrices(first, second, block):
    (a, dense_a), (b, dense_b) = pair(first), pair(second)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("rushlight.variants.coordinates.PRODUCTS_PER_BLOCK", block)
        assert (a @ b.T).is_sparse and torch.equal((a @ b.T).to_dense(), dense_a @ dense_b.T)


def test_a_huge_matrix_is_never_made_dense():
    x = torch.sparse_coo_tensor([[5, 7], [10**8, 10**8]], [2.0, 3.0], (10**9, 10**9))
    assert (x @ x.T).values().tolist() == [4, 6, 6, 9]
    assert torch.stack([x[7], (x * x).sum(0)]).coalesce().values().tolist() == [3, 13]


def test_a_row_cannot_be_assigned_or_be_out_of_range():
    x = torch.eye(2).to_sparse()
    with pytest.raises(TypeError, match="part of a sparse tensor"):
        x[0] = x[1]
    with pytest.raises(IndexError):
        x[[2]]
    assert torch.equal(x.to_dense(), torch.eye(2))


def test_a_wrong_claim_to_be_coalesced_changes_no_result():
    x = torch.sparse_coo_tensor([[1, 0, 1], [0, 0, 0]], [1.0, 2.0, -3.0])._coalesced_(True)
    assert x.is_coalesced() and x.indices()[0].tolist() == [1, 0, 1]
    assert x.abs().to_dense().tolist() == [[2], [2]] and x.to_sparse_csr().values().tolist() == [2, -2]
    assert not x.coalesce()._coalesced_(False).is_coalesced()


@given(entries, st.integers(-2, 1))
def test_softmax_leaves_out_the_cells_that_are_not_stored(listed, dim):
    sparse, dense = pair(listed)
    is_stored = (pair([(row, column, 1) for row, column, _ in listed])[1]) > 0
    expected = dense.where(is_stored, -torch.inf).softmax(dim).where(is_stored, 0)
    torch.testing.assert_close(torch.sparse.softmax(sparse, dim).to_dense(), expected)


def test_the_older_constructors():
    x = torch.sparse.DoubleTensor(torch.tensor([[1]]), torch.tensor([2.0]).double(), (3,))
    assert x.to_dense().tolist() == [0, 2, 0] and torch.sparse.FloatTensor(2, 3).shape == (2, 3)


def test_the_norm_and_new():
    x = torch.sparse_coo_tensor([[0, 0, 1]], [1.0, 2.0, -4.0], (5,))
    assert [x.norm(p).item() for p in (2, 1, torch.inf)] == [5, 7, 4]
    assert torch.zeros(3).to_sparse().norm(torch.inf) == 0
    assert x.new(x._indices(), x._values() * 2, x.size()).to_dense().tolist() == [6, -8, 0, 0, 0]
