"""Each library reads what the other wrote."""

import pytest
import torch

import rushlight
from tests.serialization.samples import assert_whole, checkpoint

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
