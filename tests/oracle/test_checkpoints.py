"""Each library reads what the other wrote."""

import gzip
import io
import sys
import types

import numpy as np
import pytest
import safetensors.torch
import torch

import rushlight
from tests.serialization.samples import FLOAT8, assert_whole, checkpoint, every_float8

both_ways = pytest.mark.parametrize(("writer", "reader"), [(torch, rushlight), (rushlight, torch)], ids=["in", "out"])


@both_ways
@pytest.mark.parametrize(("zipped", "mmap"), [(True, False), (True, True), (False, False)])
def test_everything(tmp_path, writer, reader, zipped, mmap):
    everything = checkpoint(writer)
    if not zipped and reader is torch:  # its legacy reader knows no unsigned types but uint8
        everything["dtypes"].update(uint16=None, uint32=None)
    writer.save(everything, tmp_path / "x.pt", _use_new_zipfile_serialization=zipped)
    result = reader.load(tmp_path / "x.pt", mmap=mmap)
    if not zipped and reader is torch:
        result["dtypes"].update({name: checkpoint(torch)["dtypes"][name] for name in ("uint16", "uint32")})
    assert_whole(result, reader)


@both_ways
def test_a_whole_model(tmp_path, writer, reader):
    model = writer.nn.Linear(2, 3)
    writer.save(model, tmp_path / "x.pt")
    twin = reader.load(tmp_path / "x.pt", weights_only=False)
    assert type(twin) is reader.nn.Linear
    assert twin(reader.ones(2)).tolist() == pytest.approx(model(writer.ones(2)).tolist())


def test_lazy_conjugates_and_missing_checksums(tmp_path):
    z = torch.tensor([1 + 2j]).conj()
    torch.serialization.set_crc32_options(False)
    try:
        torch.save([z, z.imag.clone(), torch.tensor([3 + 4j]).conj().imag], tmp_path / "x.pt")
    finally:
        torch.serialization.set_crc32_options(True)
    assert [x.item() for x in rushlight.load(tmp_path / "x.pt")] == [1 - 2j, -2, -4]


@both_ways
def test_results_functions_and_generators(tmp_path, writer, reader):
    x, generator = writer.eye(2), writer.Generator().manual_seed(3)
    writer.rand(5, generator=generator)
    results = [x.max(0), x.topk(1), x.aminmax(), writer.linalg.svd(x), writer.linalg.slogdet(x)]
    writer.save((results, writer.tanh, generator), path := tmp_path / "x.pt")
    assert b"rushlight" not in path.read_bytes()
    read, function, twin = reader.load(path, weights_only=False)
    for ours, theirs in zip(read, results, strict=True):
        assert [getattr(ours, field).tolist() for field in theirs.__match_args__] == [y.tolist() for y in theirs]
    assert function is reader.tanh and twin.initial_seed() == 3
    assert reader.rand(3, generator=twin).tolist() == writer.rand(3, generator=generator).tolist()


def test_return_types_have_pytorchs_fields():
    ours = {name: kind for name, kind in vars(rushlight.return_types).items() if hasattr(kind, "_fields")}
    names = [name for name in ours if name.islower()]
    assert len(names) > 30
    assert [ours[name]._fields for name in names] == [
        getattr(torch.return_types, name).__match_args__ for name in names
    ]


@pytest.mark.filterwarnings("ignore")
def test_a_legacy_file_of_tensors_that_are_computed_as_they_load():
    x, z = torch.arange(6.0).view(2, 3), torch.tensor([1 + 2j]).conj()
    channels = torch.quantize_per_channel(x, x[0].double() + 0.5, torch.arange(3), 1, torch.qint8)
    kinds = z, z.clone().conj().imag, x.to_sparse(), x.to_sparse(1), channels, torch.nested.nested_tensor([x, x[:1]])
    torch.save(kinds, file := io.BytesIO(), _use_new_zipfile_serialization=False)
    z, imag, sparse, hybrid, quantized, nested = rushlight.load(io.BytesIO(file.getvalue()))
    assert (z.item(), imag.item(), quantized.dequantize().tolist()) == (1 - 2j, 2, channels.dequantize().tolist())
    assert sparse.to_dense().tolist() == hybrid.to_dense().tolist() == nested.unbind()[0].tolist() == x.tolist()


@both_ways
@pytest.mark.parametrize("opener", [open, gzip.open])
def test_a_stream_with_a_header(tmp_path, writer, reader, opener):
    with opener(tmp_path / "x", "ab") as file:
        file.write(b"header")
        writer.save(checkpoint(writer), file)
    with opener(tmp_path / "x", "rb") as file:
        file.read(6)
        assert_whole(reader.load(file), reader)


@both_ways
@pytest.mark.parametrize("name", ["cloudpickle", "dill"])
def test_other_pickle_modules(tmp_path, writer, reader, name):
    shift = writer.ones(2)
    writer.save(lambda x: x + shift, tmp_path / "x.pt", pytest.importorskip(name))
    result = reader.load(tmp_path / "x.pt", weights_only=False)(1)
    assert type(result) is reader.Tensor and result.tolist() == [2, 2]


@both_ways
@pytest.mark.parametrize("name", FLOAT8)
def test_float8(tmp_path, writer, reader, name):
    x = every_float8(writer, name)[1:]
    writer.save({"w": x}, tmp_path / "x.pt")
    (safetensors.torch.save_file if writer is torch else writer.save)({"w": x}, tmp_path / "x.safetensors")
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(reader.load(path)["w"].float().numpy(), x.float().numpy())


@both_ways
def test_lazy_layers_before_their_first_call(tmp_path, writer, reader):
    writer.save(writer.nn.Sequential(writer.nn.LazyConv1d(2, 1), writer.nn.LazyBatchNorm1d()), tmp_path / "x.pt")
    called, filled = (reader.load(tmp_path / "x.pt", weights_only=False).eval() for _ in range(2))
    y = called(x := reader.ones(1, 3, 2))
    filled.load_state_dict(called.state_dict())
    assert filled(x).equal(y) and [type(layer) for layer in filled] == [reader.nn.Conv1d, reader.nn.BatchNorm1d]


def negated(module, args, kwargs):
    return (-args[0],), kwargs


def doubled(module, state, prefix, *rest):
    state[prefix + "bias"] = 2 * state[prefix + "bias"]


def test_a_model_with_hooks_and_lazy_layers(tmp_path):
    model = torch.nn.Sequential(torch.nn.utils.spectral_norm(torch.nn.Linear(2, 2)), torch.nn.LazyBatchNorm1d())
    model.handle = model.register_forward_pre_hook(negated, with_kwargs=True)
    model[0].register_load_state_dict_pre_hook(doubled)
    results = []
    with pytest.MonkeyPatch.context() as patch:  # so that pickle finds the hooks
        patch.setitem(sys.modules, __name__, types.SimpleNamespace(negated=negated, doubled=doubled))
        torch.save(model, tmp_path / "x.pt")
        for reader in torch, rushlight:
            twin = reader.load(tmp_path / "x.pt", weights_only=False).eval()
            first = twin(reader.ones(1, 2))
            twin.load_state_dict(twin.state_dict())
            twin.handle.remove()
            results.append(first[0].tolist() + twin.train()[0](reader.ones(2)).tolist())
    assert results[1] == pytest.approx(results[0], rel=1e-4)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("weights_only", [True, False])
@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.eye(2).to_sparse_bsr((1, 1)),
        lambda: torch.ones(2, dtype=torch.complex32),
        lambda: torch.quantize_per_tensor(torch.ones(2), 1, 0, torch.quint4x2),
        lambda: torch.nested.nested_tensor([torch.ones(1)], layout=torch.jagged),
        lambda: torch.cudnn_convolution,
        lambda: torch.ao.nn.quantized.Sigmoid(1, 0),
    ],
)
def test_a_valid_file_that_we_cannot_read(tmp_path, make, weights_only, zipped):
    torch.save(make(), tmp_path / "x.pt", _use_new_zipfile_serialization=zipped)
    with pytest.raises(NotImplementedError, match="lacks") as caught:
        rushlight.load(tmp_path / "x.pt", weights_only=weights_only)
    assert "damaged" not in str(caught.value) and "weights_only" not in str(caught.value)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.tensor(1.0).to_sparse(),
        lambda: torch.sparse_coo_tensor([[0], [0]], [1.0], (2**31, 2**31)),
        lambda: torch.sparse_coo_tensor(torch.tensor([[0]]).expand(1, 5), torch.ones(5), (3,)),
        lambda: torch.nested.nested_tensor([torch.ones(()), torch.ones(())]),
        lambda: torch.quantize_per_channel(torch.ones(2), torch.ones(2), torch.ones(2), 0, torch.quint8),
    ],
)
def test_a_valid_variant_past_our_limits(tmp_path, make):
    torch.save(make(), tmp_path / "x.pt")
    with pytest.raises(NotImplementedError, match="cannot rebuild"):
        rushlight.load(tmp_path / "x.pt")


def test_functions_of_the_larger_families(tmp_path):
    torch.save([torch.linalg.inv, torch.fft.rfft, torch.special.expit], tmp_path / "x.pt")
    expected = [rushlight.linalg.inv, rushlight.fft.rfft, rushlight.special.expit]
    assert rushlight.load(tmp_path / "x.pt", weights_only=False) == expected
