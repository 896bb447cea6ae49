import io

import pytest
import torch

import rushlight

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")
LAYOUTS = ["sparse_coo", "sparse_csr", "sparse_csc"]
CELLS = [[0.0, 2.0, -1.0], [3.0, 0.0, 0.5], [0.0, 0.0, 0.0], [0.0, 4.0, 0.0]]


def both(program):
    return [program(lib) for lib in (rushlight, torch)]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "int8"])
def test_printing(layout, dtype):
    def program(lib):
        x = lib.tensor(CELLS).to(getattr(lib, dtype)).to_sparse(layout=getattr(lib, layout))
        return repr(x), repr(x.t()), repr(x.requires_grad_(x.is_floating_point()))

    found, expected = both(program)
    assert found == expected


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("writer", "reader"), [(rushlight, torch), (torch, rushlight)])
def test_each_library_reads_the_other(layout, writer, reader):
    x = writer.tensor(CELLS).to_sparse(layout=getattr(writer, layout))
    writer.save([x, x.t()], file := io.BytesIO())
    assert repr(reader.load(io.BytesIO(file.getvalue()))) == repr([x, x.t()])


@pytest.mark.parametrize("reduce", ["sum", "mean", "amax", "amin"])
def test_reduced_products_and_their_gradients(reduce):
    def program(lib):
        a, b = lib.tensor(CELLS).to_sparse_csr().requires_grad_(), lib.arange(6.0).view(3, 2).cos().requires_grad_()
        (y := lib.sparse.mm(a, b, reduce)).square().sum().backward()
        return lib.cat([y.flatten(), a.grad.values(), b.grad.flatten()]).tolist()

    found, expected = both(program)
    assert found == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("kind", ["Embedding", "EmbeddingBag"])
@pytest.mark.parametrize(
    ("name", "options"),
    [("SparseAdam", {}), ("SparseAdam", {"maximize": True, "eps": 0.1}), ("Adagrad", {"lr_decay": 0.1}), ("SGD", {}),
     ("SGD", {"momentum": 0.9, "dampening": 0.5}), ("LBFGS", {"max_iter": 2})],
)  # fmt: skip
def test_training_a_table(kind, name, options):
    def program(lib):
        table = getattr(lib.nn, kind)(6, 2, padding_idx=0, sparse=True, _weight=lib.arange(12.0).view(6, 2).cos())
        optimizer = getattr(lib.optim, name)(table.parameters(), lr=0.1, **options)
        for ids in [[1, 0, 1]], [[2, 3], [0, 0]], [[1, 3, 5]]:

            def closure(ids=ids):
                optimizer.zero_grad()
                (loss := table(lib.tensor(ids)).square().sum()).backward()
                return loss.detach()

            optimizer.step(closure)
        return table.weight.flatten().tolist()

    found, expected = both(program)
    assert found == pytest.approx(expected, rel=1e-4, abs=1e-6)
