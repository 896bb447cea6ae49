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


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(3, 3), (2, 4), (5, 3)])
def test_spdiags(layout, shape):
    def program(lib):
        x = lib.sparse.spdiags(lib.arange(1.0, 10).view(3, 3), lib.tensor([0, -1, 2]), shape, getattr(lib, layout))
        return str(x.layout), x.to_dense().tolist()

    found, expected = both(program)
    assert found == expected


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
@pytest.mark.parametrize(("sparse_dim", "dim"), [(2, 0), (2, 1), (1, 0), (1, 1)])
def test_softmax(name, sparse_dim, dim):
    def program(lib):
        x = lib.tensor(CELLS).to_sparse(sparse_dim).requires_grad_()
        (y := getattr(lib.sparse, name)(x, dim).coalesce().values()).square().sum().backward()
        return lib.cat([y.flatten(), x.grad.to_dense().flatten()]).tolist()

    found, expected = both(program)
    assert found == pytest.approx(expected, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("reduce", ["sum", "mean", "prod", "max", "amin"])
@pytest.mark.parametrize("initial", [None, 1.5])
@pytest.mark.parametrize(
    ("axis", "key", "marks"),
    [
        (0, "lengths", [0, 3, 1]),
        (0, "offsets", [1, 1, 3]),
        (1, "offsets", [[0, 3, 3], [0, 1, 3], [0, 0, 2], [1, 2, 3]]),
    ],
)
def test_segment_reduce(reduce, initial, axis, key, marks):
    def program(lib):
        options = {key: lib.tensor(marks), "axis": axis, "initial": initial}
        return lib._segment_reduce(lib.tensor(CELLS), reduce, **options).flatten().tolist()

    found, expected = both(program)
    assert found == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    "marks", [{"lengths": [1, 2]}, {"lengths": [5, -1]}, {"offsets": [0, 5]}, {"offsets": [2, 1]}, {}]
)
def test_segments_that_do_not_fit(marks):
    with pytest.raises(RuntimeError, match="segment_reduce"):
        rushlight.segment_reduce(rushlight.ones(4), "sum", **{key: rushlight.tensor(x) for key, x in marks.items()})
