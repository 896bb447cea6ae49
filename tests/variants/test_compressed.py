"""The layouts CSR and CSC."""

import copy
import io
import pickle

import pytest
from hypothesis import given

import rushlight as torch
from tests.variants.test_sparse import REARRANGEMENTS, entries, pair

X = torch.tensor([[0.0, 2.0], [3.0, 4.0], [0.0, 0.0]])
compressed = pytest.mark.parametrize("layout", [torch.sparse_csr, torch.sparse_csc])


def test_the_parts():
    rows, columns = X.to_sparse_csr(), X.to_sparse_csc()
    assert [x.tolist() for x in (rows.crow_indices(), rows.col_indices(), rows.values())] == [
        [0, 1, 3, 3], [1, 0, 1], [2, 3, 4]
    ]  # fmt: skip
    assert [x.tolist() for x in (columns.ccol_indices(), columns.row_indices(), columns.values())] == [
        [0, 1, 3], [1, 0, 1], [3, 2, 4]
    ]  # fmt: skip
    assert rows.is_sparse_csr and not rows.is_sparse and not columns.is_sparse_csr


def test_a_transpose_is_a_view_in_the_other_layout():
    rows = X.to_sparse_csr()
    turned = rows.t()
    rows.values().mul_(2)
    assert turned.layout is torch.sparse_csc and torch.equal(turned.ccol_indices(), rows.crow_indices())
    assert torch.equal(turned.to_dense(), 2 * X.T) and turned.T.layout is torch.sparse_csr


@compressed
@given(entries)
def test_it_matches_the_dense_matrix(layout, listed):
    sparse, dense = pair(listed)
    sparse = sparse.to_sparse(layout=layout)
    for operator in torch.clone, torch.abs, torch.zeros_like, lambda t: t * t + t[[1, 2, 0]], lambda t: t @ t.T:
        result = operator(sparse)
        assert result.layout is layout and torch.equal(result.to_dense(), operator(dense))
        rows = result if result.is_sparse_csr else result.t()
        parts = rows.crow_indices(), rows.col_indices(), rows.values(), rows.shape
        assert torch.equal(torch.sparse_csr_tensor(*parts, check_invariants=True).to_dense(), rows.to_dense())
    for operator in *REARRANGEMENTS, torch.Tensor.to_sparse_coo, torch.Tensor.to_sparse_csr, torch.Tensor.to_sparse_csc:
        assert torch.equal(operator(sparse).to_dense(), operator(dense).to_dense())


@compressed
def test_values_that_fill_a_dense_dim(layout):
    dense = torch.stack([X, -X], 2)
    sparse = dense.to_sparse(layout=layout, dense_dim=1)
    assert sparse.values().shape == (3, 2) and torch.equal(sparse.transpose(0, 1).to_dense(), dense.transpose(0, 1))


@compressed
def test_a_checkpoint_keeps_the_layout_and_the_dtype_of_the_indices(layout):
    x = torch.sparse_compressed_tensor(
        torch.tensor([0, 2, 3]).int(), torch.tensor([1, 0, 1]).int(), [1.0, 2, 3], layout=layout
    )
    torch.save(x, file := io.BytesIO())
    for back in torch.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(x)), copy.deepcopy(x):
        assert repr(back) == repr(x) and (back if back.is_sparse_csr else back.t()).col_indices().dtype is torch.int32


def test_a_repeated_column_adds_up_unless_it_is_checked_for():
    parts = [0, 3], [1, 0, 1], [1.0, 2.0, 3.0]
    x = torch.sparse_csr_tensor(*parts, requires_grad=True)
    (x @ torch.tensor([10.0, 1.0])).backward()
    assert x.to_dense().tolist() == [[2, 4]] and x.grad.is_sparse_csr and x.grad.to_dense().tolist() == [[10, 1]]
    with pytest.raises(RuntimeError, match="repeat"):
        torch.sparse_csr_tensor(*parts, check_invariants=True)


@pytest.mark.parametrize(
    "arguments",
    [([1, 1], [0], [1]), ([0, 2], [0], [1]), ([0, 2, 1], [0], [1]), ([0, 1], [-1], [1]), ([0, 1], [2], [1], (1, 2)),
     ([0, 1], [0], [1], (2, 2)), ([0, 1], [0], [1, 2]), ([], [], []), ([0.0, 1.0], [0], [1]), ([[0, 1]], [[0]], [[1]])],
)  # fmt: skip
def test_indices_are_checked(arguments):
    with pytest.raises(RuntimeError, match="sparse_csr_tensor"):
        torch.sparse_csr_tensor(*arguments)


def test_the_indices_cannot_change_afterwards():
    pointers, columns = torch.tensor([0, 1]), torch.tensor([0])
    x = torch.sparse_csr_tensor(pointers, columns, [2.0])
    pointers[1] = columns[0] = 99
    for indices in x.crow_indices(), x.col_indices():
        with pytest.raises(RuntimeError, match="read-only"):
            indices.fill_(99)
    assert (x @ torch.ones(1, 1)).tolist() == [[2]]


@pytest.mark.parametrize("name", ["coalesce", "is_coalesced", "indices", "ccol_indices", "row_indices"])
def test_a_method_of_another_layout_is_refused(name):
    with pytest.raises(RuntimeError, match=f"{name}: .*not torch.sparse_csr"):
        getattr(X.to_sparse_csr(), name)()


def test_converting_indices():
    pointers = torch._convert_indices_from_coo_to_csr(torch.tensor([0, 0, 2]), 4, out_int32=True)
    assert pointers.tolist() == [0, 2, 2, 3, 3] and pointers.dtype is torch.int32
    both = torch._convert_indices_from_csr_to_coo(pointers, torch.tensor([5, 6, 7]), transpose=True)
    assert both.tolist() == [[5, 6, 7], [0, 0, 2]]
    with pytest.raises(RuntimeError, match="out of bounds"):
        torch._convert_indices_from_coo_to_csr(torch.tensor([4]), 4)
