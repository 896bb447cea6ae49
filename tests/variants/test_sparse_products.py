import gc
import tracemalloc
import weakref

import pytest

import rushlight as torch
from rushlight import kernels
from rushlight.testing import assert_close
from rushlight.variants.sparse import SPARSE

LAYOUTS = [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def matrix(rows, columns, dtype=torch.float32):
    """Small integers, so that every order of summation gives the same. Row 1 is empty."""
    return (torch.randint(-3, 4, (rows, columns)) * (torch.arange(rows) != 1)[:, None]).to(dtype)


def with_gradients(product, *factors):
    factors = [x.detach().requires_grad_() for x in factors]
    y = product(*factors)
    return [y, *[grad.to_dense() for grad in torch.autograd.grad(y, factors, y.detach().sign())]]


@pytest.mark.parametrize("reduce", ["sum", "mean", "amax", "amin"])
@pytest.mark.parametrize(("features", "dtype"), [(1, torch.float32), (7, torch.float64), (150, torch.float32)])
def test_the_kernels_agree_with_their_twins(monkeypatch, reduce, features, dtype):
    a, b, results = matrix(9, 40, dtype).T.to_sparse().T, matrix(features, 40, dtype).T, []
    monkeypatch.setattr("rushlight.variants.coordinates.PRODUCTS_PER_BLOCK", 100)
    for threshold in 1, 1 << 60:
        monkeypatch.setattr(kernels, "threshold", threshold)
        results.append(with_gradients(lambda a, b: torch.sparse.mm(a, b, reduce), a, b))
    assert_close(*results)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_product_large_enough_for_threads(layout, dtype):
    a, b = matrix(300, 50, dtype), matrix(50, 70, dtype)
    y, by_a, by_b = with_gradients(torch.mm, a, b)
    assert_close(with_gradients(torch.mm, a.to_sparse(layout=layout), b), [y, by_a * (a != 0), by_b])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "product",
    [torch.spmm, torch.dsmm, lambda a, b: torch.addmm(b[0], a, b), lambda a, b: b.T @ a.T, lambda a, b: a @ b[:, 0],
     lambda a, b: torch.sparse.addmm(b[:3], a, b, beta=2, alpha=3), lambda a, b: a @ torch.stack([b, -b]),
     lambda a, b: torch.nn.functional.linear(b.T, a), lambda a, b: torch.vmap(a.mm)(torch.stack([b, -b])),
     lambda a, b: torch.func.jvp(a.mm, (b,), (-b,))[1], lambda a, b: torch.func.grad(lambda b: a.mm(b).sum())(b),
     lambda a, b: torch.compile(lambda b: a @ (b + 1) * 2)(b), lambda a, b: a @ b[:, :0], lambda a, b: a[:0] @ b],
)  # fmt: skip
def test_the_ways_to_multiply(layout, product):
    a, b = matrix(3, 4), matrix(4, 2)
    assert_close(product(a.to_sparse(layout=layout), b), product(a, b))


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_two_orders_of_gradient(dtype):
    def product(values, b):
        return torch.sparse_coo_tensor([[2, 0, 2, 2], [1, 0, 1, 0]], values, (3, 2)) @ b

    factors = [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in ((4,), (2, 3))]
    assert torch.autograd.gradcheck(product, factors) and torch.autograd.gradgradcheck(product, factors)


@pytest.mark.parametrize("threshold", [1, 1 << 60])
def test_an_extreme_passes_on_nan_and_is_zero_for_an_empty_row(monkeypatch, threshold):
    monkeypatch.setattr(kernels, "threshold", threshold)
    a = torch.tensor([[0.0, 0, 0], [1, 1, 1], [1, 0, 0]]).to_sparse_csr()
    b = torch.tensor([[-torch.inf, 1], [2, torch.nan], [3, 4]])
    expected = torch.tensor([[0, 0], [3, torch.nan], [-torch.inf, 1]])
    assert_close(torch.sparse.mm(a, b, "amax"), expected, equal_nan=True)


def test_a_batch_of_sparse_matrices():
    a, b = matrix(6, 4).view(2, 3, 4), matrix(8, 5).view(2, 4, 5)
    y, by_a, by_b = with_gradients(torch.bmm, a, b)
    assert_close(with_gradients(torch.bmm, a.to_sparse(), b), [y, by_a * (a != 0), by_b])


def test_sampled_addmm():
    x, a, b = matrix(3, 4), matrix(3, 5), matrix(5, 4)
    found = torch.sparse.sampled_addmm(x.to_sparse_csr(), a, b, beta=2, alpha=3)
    assert found.is_sparse_csr and torch.equal(found.to_dense(), (2 * x + 3 * a @ b) * (x != 0))


def test_no_memory_is_taken_for_the_features_of_each_entry():
    a, b = torch.ones(400, 400).to_sparse(), torch.ones(400, 400)
    with_gradients(torch.mm, a, b)
    tracemalloc.start()
    try:
        with_gradients(torch.mm, a, b)
        assert tracemalloc.get_traced_memory()[1] < a._nnz() * b[0].nbytes / 8
    finally:
        tracemalloc.stop()


def test_the_order_of_the_entries_is_kept_as_long_as_the_matrix():
    a, b = matrix(300, 50).to_sparse(), matrix(50, 70).requires_grad_()
    for _ in range(100):
        (a @ b).sum().backward()
    pattern = SPARSE.parts(a)[1]
    assert SPARSE.parts(a.T)[1].lines(0) is pattern.lines(1)
    alive = weakref.ref(pattern)
    del a, pattern
    gc.collect()
    assert alive() is None


def test_an_exported_product():
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("edges", matrix(3, 4).to_sparse_csr())

        def forward(self, x):
            return (self.edges @ (x + 1)).relu()

    model, x = Model(), matrix(4, 2)
    assert_close(torch.export.export(model, (x * 0,)).module()(x), model(x))
