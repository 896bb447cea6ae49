"""Sparse tensors in a `Function`, and as the gradients of dense ones."""

import tracemalloc

import pytest

import rushlight as torch
from rushlight import nn, optim
from rushlight.testing import assert_close

X = torch.tensor([[0.0, 2.0], [3.0, 4.0]])
IDS = torch.tensor([[1, 0, 1], [3, 1, 0]])


class Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx, sparse, dense, layout):
        ctx.save_for_backward(sparse, dense)
        ctx.layout = layout
        return sparse @ dense

    @staticmethod
    def backward(ctx, grad):
        sparse, dense = ctx.saved_tensors
        whole = grad @ dense.T
        return whole if ctx.layout is None else whole.to_sparse(layout=ctx.layout), sparse.T @ grad, None


class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(y := (x * x).to_sparse_csr())
        return y

    @staticmethod
    def backward(ctx, grad):
        assert grad.is_sparse_csr
        return grad * ctx.saved_tensors[0].sqrt() * 2


@pytest.mark.parametrize("returned", [None, torch.sparse_coo, torch.sparse_csc])
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_a_function_takes_a_sparse_argument(layout, returned):
    a, b = X.to_sparse(layout=layout).requires_grad_(), X.clone().requires_grad_()
    found = torch.autograd.grad(Product.apply(a, b, returned).square().sum(), (a, b))
    assert_close(found, torch.autograd.grad((a @ b).square().sum(), (a, b)))


def test_a_function_gives_a_sparse_result():
    x = X.clone().requires_grad_()
    (first,) = torch.autograd.grad(Square.apply(x), x, torch.ones(2, 2), create_graph=True)
    assert_close(first, 2 * X)
    assert_close(torch.autograd.grad(first.sum(), x)[0], 2.0 * (X != 0))


def test_a_saved_sparse_tensor_must_not_change():
    y = Product.apply(a := X.to_sparse(), X.clone().requires_grad_(), None)
    a.mul_(2)
    with pytest.raises(RuntimeError, match="modified"):
        y.sum().backward()


def test_a_sparse_seed():
    x = torch.ones(2, 2, requires_grad=True)
    (x * 2).backward(X.to_sparse())
    assert torch.equal(x.grad, 2 * X)


def tables(kind=nn.Embedding, **options):
    return [kind(5, 2, sparse=sparse, _weight=torch.arange(10.0).view(5, 2), **options) for sparse in (True, False)]


@pytest.mark.parametrize("kind", [nn.Embedding, nn.EmbeddingBag])
@pytest.mark.parametrize("options", [{}, {"padding_idx": 0}, {"scale_grad_by_freq": True}])
def test_a_table_gets_the_rows_that_were_used(kind, options):
    sparse, dense = tables(kind, **options)
    for table in sparse, sparse, dense, dense:
        (table(IDS).square().sum() + table(IDS[:1].int()).sum()).backward()
    assert sparse.weight.grad.coalesce().indices().tolist() == [[1, 3] if "padding_idx" in options else [0, 1, 3]]
    assert_close(sparse.weight.grad.to_dense(), dense.weight.grad)


@pytest.mark.parametrize("order", [(0, 1), (1, 0), (2,), (3,)])
def test_a_gradient_turns_dense_beside_a_dense_one_or_on_its_way_through_an_operator(order):
    both = tables()
    for table in both:
        losses = [
            table(IDS).sum(), table.weight.sum(), table(IDS).sum() + table.weight.sum(),
            nn.functional.embedding(IDS, table.weight.cos(), sparse=table.sparse).sum(),
        ]  # fmt: skip
        for i in order:
            losses[i].backward()
    assert_close(both[0].weight.grad, both[1].weight.grad)


def test_hooks_and_grad_see_a_sparse_gradient():
    sparse, dense = tables()
    for table in sparse, dense:
        table.weight.register_hook(lambda grad: grad * 2)
    found, expected = (torch.autograd.grad(table(IDS).sum(), table.weight)[0] for table in (sparse, dense))
    assert found.is_sparse and torch.equal(found.to_dense(), expected)


@pytest.mark.parametrize("kind", [optim.SGD, optim.Adagrad, optim.SparseAdam])
def test_a_step_makes_nothing_as_large_as_the_table(kind):
    table = nn.Embedding(1 << 20, 2, sparse=True, _weight=torch.zeros(1 << 20, 2))
    optimizer, peaks = kind(table.parameters()), []
    for _ in range(2):  # the first makes the state
        tracemalloc.start()
        table(IDS).sum().backward()
        optimizer.step()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < table.weight.nbytes / 2


def test_zeroing_drops_the_entries():
    table = tables()[0]
    for owner in table, optim.SGD(table.parameters()):
        table(IDS).sum().backward()
        owner.zero_grad(set_to_none=False)
        assert table.weight.grad._nnz() == 0


@pytest.mark.parametrize(
    ("for_sparse", "for_dense", "options"),
    [(optim.SGD, optim.SGD, {}), (optim.SGD, optim.SGD, {"momentum": 0.9, "nesterov": True}),
     (optim.Adagrad, optim.Adagrad, {"maximize": True}), (optim.SparseAdam, optim.Adam, {})],
)  # fmt: skip
def test_steps_on_the_same_rows_are_the_dense_ones(for_sparse, for_dense, options):
    both = tables()
    for table, kind in zip(both, (for_sparse, for_dense)):
        optimizer, scaler = kind(table.parameters(), lr=0.1, **options), torch.amp.GradScaler("cpu")
        for _ in range(3):
            optimizer.zero_grad()
            scaler.scale(table(IDS).sin().sum()).backward()
            scaler.step(optimizer)
            scaler.update()
            optimizer.load_state_dict(optimizer.state_dict())
    assert_close(both[0].weight, both[1].weight)


@pytest.mark.parametrize(
    ("kind", "options"),
    [(optim.Adam, {}), (optim.RMSprop, {}), (optim.SparseAdam, {}), (optim.Adagrad, {"weight_decay": 0.1})],
)
def test_a_refused_step_changes_nothing(kind, options):
    params = [nn.Parameter(X.clone()), nn.Parameter(X.clone())]
    params[0].grad, params[1].grad = X.clone(), X.to_sparse()
    with pytest.raises(RuntimeError, match=r"sparse|dense"):
        kind(params, **options).step()
    assert all(torch.equal(param, X) for param in params)


def test_a_sparse_parameters_gradient_is_zeroed():
    weight = torch.nn.Parameter(torch.eye(2).to_sparse())
    for zero in (lambda: optim.SGD([weight]).zero_grad(set_to_none=False), lambda: weight.grad.zero_()):
        (weight @ torch.ones(2, 2)).sum().backward()
        zero()
        assert not weight.grad.to_dense().any()


def test_writing_to_a_sparse_tensor_leaves_its_source_alone():
    values = torch.ones(2)
    source = torch.sparse_coo_tensor([[0, 1], [0, 1]], values).coalesce()
    source.t().mul_(2), source.to_sparse_csr().mul_(2), source.detach().zero_()
    torch.sparse_coo_tensor([[0, 1]], values).zero_()
    assert values.tolist() == source.values().tolist() == [1, 1]
