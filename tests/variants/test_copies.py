"""Every kind survives every way of copying it."""

import copy
import io
import pathlib
import pickle

import pytest

import rushlight as torch


def kinds(torch):
    x = torch.arange(6.0).view(2, 3)
    return {
        "per tensor": torch.quantize_per_tensor(x, 0.3, 2, torch.quint8).t(),
        "per channel": torch.quantize_per_channel(x, x[0].double() + 0.5, torch.arange(3), 1, torch.qint32),
        "sparse": x.to_sparse(),
        "uncoalesced": torch.sparse_coo_tensor([[1, 1]], x, (2, 3), check_invariants=True),
        "nested": torch.nested.nested_tensor([x, x[:1]]),
    }


def named_kinds():
    return {
        "named": torch.ones(2, 1, names=("N", None), requires_grad=True),
        "named parameter": torch.nn.Parameter(torch.ones(2, names=("N",))),
        "named and quantized": kinds(torch)["per channel"].refine_names("N", "C"),
        "transposed nested": kinds(torch)["nested"].mT.requires_grad_(),
    }


def through_a_file(x):
    torch.save(x, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("duplicate", [through_a_file, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies(duplicate):
    for x in (kinds(torch) | named_kinds()).values():
        twin = duplicate(x)
        assert (repr(twin), twin.names, type(twin)) == (repr(x), x.names, type(x))


def test_a_file_from_an_earlier_version():
    assert repr(torch.load(pathlib.Path(__file__).with_name("rushlight-0.1.pt"))) == repr(kinds(torch) | named_kinds())
