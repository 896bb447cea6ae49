import contextlib
import io
import os
import pickle
import random
import tracemalloc
import zipfile

import numpy as np
import pytest

import rushlight as torch
from rushlight import serialization
from tests.serialization.files import FIXTURES, legacy_with_pickle, loaded, rezipped, saved, with_pickle
from tests.serialization.samples import FLOAT8, assert_whole, checkpoint, every_float8


class Settings:
    def __init__(self):
        self.rate = 0.1


@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize("weights_only", [None, False])
def test_round_trip(legacy, weights_only):
    assert_whole(loaded(saved(checkpoint(torch), legacy), weights_only=weights_only), torch)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.pt")), ids=lambda path: path.name)
def test_files_from_earlier_versions_and_from_pytorch(path):
    assert_whole(torch.load(path), torch)


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("mmap", [False, True])
def test_a_rezipped_archive(tmp_path, compression, mmap):
    (path := tmp_path / "x.pt").write_bytes(rezipped(saved(checkpoint(torch)), compression=compression))
    assert_whole(torch.load(path, mmap=mmap), torch)


def test_a_file_from_a_gpu():
    data = rezipped(saved(torch.ones(2)), lambda _, content: content.replace(b"\x03\0\0\0cpu", b"\x06\0\0\0cuda:0"))
    places = []
    for where in None, "cpu", torch.device("cpu"), {"cuda:0": "cpu"}, lambda storage, at: places.append(at) or storage:
        assert loaded(data, map_location=where).tolist() == [1, 1]
    assert places == ["cuda:0"]
    with pytest.raises(RuntimeError, match="cpu"):
        loaded(data, map_location="cuda")


def test_a_big_endian_file():
    def swap(name, content):
        return b"big" if name.endswith("byteorder") else content[::-1] if "data/" in name else content

    assert loaded(rezipped(saved(torch.tensor([1.5])), swap)).item() == 1.5


@pytest.mark.parametrize("name", ["x.pt", "x.safetensors"])
@pytest.mark.parametrize(("options", "share"), [({}, 1.1), ({"mmap": True}, 0.05)])
def test_peak_memory(tmp_path, name, options, share):
    torch.save({"w": torch.ones(size := 40_000_000, dtype=torch.uint8)}, tmp_path / name)
    tracemalloc.start()
    state = torch.load(tmp_path / name, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    state["w"][0] = 7
    assert peak < share * size and torch.load(tmp_path / name)["w"][0] == 1


@pytest.mark.parametrize("zipped", [True, False])
def test_a_result_needs_no_permission_and_a_generator_goes_on(zipped):
    torch.save(torch.tensor([1.0, 5.0]).max(0), buffer := io.BytesIO(), _use_new_zipfile_serialization=zipped)
    result = loaded(buffer.getvalue())
    assert isinstance(result, torch.return_types.max) and (result.values, result.indices) == (5, 1)
    torch.rand(2, generator=(generator := torch.Generator()))
    torch.save(generator, buffer := io.BytesIO(), _use_new_zipfile_serialization=zipped)
    twin = loaded(buffer.getvalue(), weights_only=False)
    assert torch.rand(2, generator=twin).equal(torch.rand(2, generator=generator))


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
def test_every_protocol(protocol):
    torch.save([torch.ones(1), bytearray(b"ab"), b"c", {1}], buffer := io.BytesIO(), pickle_protocol=protocol)
    result = loaded(buffer.getvalue())
    assert result == [1, b"ab", b"c", {1}] and type(result[1]) is bytearray
    with pytest.raises(TypeError, match="map_location is 0"):
        loaded(buffer.getvalue(), map_location=0)


@pytest.mark.parametrize("name", FLOAT8)
def test_float8(tmp_path, name):
    state = {"w": every_float8(torch, name).T}
    torch.save(state, path := tmp_path / "x.safetensors")
    files = loaded(saved(state)), loaded(saved(state, legacy=True)), torch.load(path), torch.load(path, mmap=True)
    for twin in *files, pickle.loads(pickle.dumps(state)):
        assert twin["w"].dtype is state["w"].dtype and twin["w"].view(torch.uint8).equal(state["w"].view(torch.uint8))


def test_a_class_needs_permission():
    data = saved(Settings())
    with pytest.raises(pickle.UnpicklingError, match=r"Settings.*add_safe_globals.*weights_only=False"):
        loaded(data)
    with serialization.safe_globals([Settings]):
        assert loaded(data).rate == 0.1
    assert serialization.get_safe_globals() == [] and loaded(data, weights_only=False).rate == 0.1


def test_a_whole_model():
    model = torch.nn.Linear(2, 3)
    twin = loaded(saved(model), weights_only=False)
    assert torch.equal(twin(torch.ones(2)), model(torch.ones(2))) and twin.weight.requires_grad


def test_a_file_runs_no_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(pickle.UnpicklingError, match="mkdir"):
        loaded(saved(Payload()))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "code",
    [
        b"ctorch\nTensor\n\x8a\x06\0\0\0\0\0\x01\x85R.",  # calls Tensor(2**40)
        b"ctorch\nFloatTensor\n\x8a\x06\0\0\0\0\0\x01\x85R.",
        b"ctorch\nFloatStorage\n\x8a\x06\0\0\0\0\0\x01\x85R.",
        b"c__builtin__\nbytearray\n\x8a\x06\0\0\0\0\0\x01\x85R.",
        b"ctorch\nfloat32\n}X\x08\0\0\0itemsizeK\x01sb.",  # sets an attribute of a dtype
        b"})" + b"\x85" * 100_000 + b"Ns.",  # hashes a deep tuple
        b"})" + b"2\x86" * 60 + b"Ns.",  # hashes a tuple of 2**60 members
        b"\x96" + (1 << 40).to_bytes(8, "little"),
    ],
    ids=range(8),
)
@pytest.mark.parametrize("pack", [with_pickle, legacy_with_pickle])
def test_a_pickle_cannot_exhaust_or_change_the_process(code, pack):
    with pytest.raises(RuntimeError, match="damaged"):
        loaded(pack(b"\x80\x02" + code))
    assert torch.float32.itemsize == 4


def test_sizes_are_checked_against_the_data():
    data = saved(torch.ones(7))
    for change in (
        lambda name, content: content[:-4] if "data/" in name else content,
        lambda name, content: content.replace(b"K\x07\x85", b"K\x08\x85"),
        lambda name, content: content.replace(b"K\x01\x85", b"K\x02\x85"),
    ):
        with pytest.raises(RuntimeError, match="damaged"):
            loaded(rezipped(data, change))


def test_unpacked_size_is_limited(monkeypatch):
    monkeypatch.setattr(serialization.archive, "UNPACKED_BYTES", 1 << 20)
    with pytest.raises(RuntimeError, match="unpacks"):
        loaded(rezipped(saved(torch.zeros(1 << 20)), compression=zipfile.ZIP_DEFLATED))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (saved(torch.ones(99))[:-99], "cut off"),
        (saved(torch.ones(99), legacy=True)[:-9], "damaged"),
        (saved(torch.ones(9)).replace(b"\x80\x3f", b"\x80\x3e", 1), "checksum"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0", "git lfs pull"),
        (b"\n<!DOCTYPE html><title>404", "HTML"),
        (rezipped(saved(None), extra=["constants.pkl"]), "TorchScript"),
        (pickle.dumps(list(range(20))), "plain pickle"),
    ],
    ids=range(8),
)
def test_the_error_names_the_cause(data, cause):
    with pytest.raises(RuntimeError, match=cause):
        loaded(data)


@pytest.mark.parametrize("legacy", [False, True])
def test_mutated_and_truncated_files_load_or_fail_clearly(legacy):
    data, rng = saved(checkpoint(torch), legacy), random.Random(0)

    def mutated(content):
        changed = bytearray(content)
        for _ in range(rng.randint(1, 3) * bool(content)):
            changed[rng.randrange(len(changed))] = rng.choice([0, 255, rng.randrange(256)])
        return bytes(changed)

    for _ in range(100):
        with pytest.raises(pickle.UnpicklingError, match=r"^load: "):
            loaded(data[: rng.randrange(len(data) - 1)])
        inside = (
            data if legacy else rezipped(data, lambda name, content: mutated(content) if "pkl" in name else content)
        )
        for damaged in mutated(data), inside:
            with contextlib.suppress(pickle.UnpicklingError):
                loaded(damaged)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    torch.save(1, path := tmp_path / "x.pt")
    with pytest.raises(pickle.PicklingError):
        torch.save(lambda: 0, path)

    def full_disk(file, records):
        file.write(b"half")
        raise OSError("no space left")

    monkeypatch.setattr(serialization.archive, "write", full_disk)
    with pytest.raises(OSError, match="no space"):
        torch.save(2, path)
    assert torch.load(path) == 1 and list(tmp_path.iterdir()) == [path]


def test_saving_keeps_links_modes_and_mapped_tensors(tmp_path):
    torch.save(torch.ones(2), path := tmp_path / "x.pt")
    path.chmod(0o640)
    (link := tmp_path / "link.pt").symlink_to(path)
    mapped = torch.load(path, mmap=True)
    torch.save(mapped * 2, link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o640
    assert (mapped.tolist(), torch.load(path).tolist()) == ([1, 1], [2, 2])


@pytest.mark.parametrize("legacy", [False, True])
def test_a_map_location_function_sees_the_values_and_its_result_is_used(legacy):
    data = saved(torch.tensor([1, 2], dtype=torch.uint8), legacy)
    for move in lambda s, _: s.clone(), lambda s, _: s.cpu(), lambda s, _: None, lambda s, _: s.byte():
        assert loaded(data, map_location=move).tolist() == [1, 2]
    assert loaded(data, map_location=lambda s, _: s.clone().fill_(s[1])).tolist() == [2, 2]
    for move, error, message in [
        (lambda s, _: s.cuda(0), RuntimeError, "CPU alone"),
        (lambda s, _: 1 / 0, ZeroDivisionError, "zero"),
        (lambda s, _: "cpu", TypeError, "returned 'cpu'"),
        (lambda s, _: s[:1], RuntimeError, "2 bytes"),
    ]:
        with pytest.raises(error, match=message) as caught:
            loaded(data, map_location=move)
        assert "damaged" not in str(caught.value)


@pytest.mark.parametrize(
    ("variable", "weights_only", "is_guarded"),
    [("", None, True), ("", False, True), ("NO_", None, False), ("NO_", True, True), ("NO_", False, False)],
)
def test_the_environment_can_decide_on_weights_only(monkeypatch, variable, weights_only, is_guarded):
    monkeypatch.setenv(f"TORCH_FORCE_{variable}WEIGHTS_ONLY_LOAD", "Yes")
    with pytest.warns(match="any code") if variable and weights_only is None else contextlib.nullcontext():
        if is_guarded:
            with pytest.raises(pickle.UnpicklingError, match="Settings"):
                loaded(saved(Settings()), weights_only=weights_only)
        else:
            assert loaded(saved(Settings()), weights_only=weights_only).rate == 0.1


def test_the_environment_cannot_say_both(monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_WEIGHTS_ONLY_LOAD", "1")
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "0")
    assert loaded(saved(1)) == 1
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "true")
    with pytest.raises(RuntimeError, match="both"):
        loaded(saved(1))


@pytest.mark.parametrize("weights_only", [True, False])
@pytest.mark.parametrize("before", [b"", b"cargparse\nNamespace\n"], ids=["alone", "after a class"])
@pytest.mark.parametrize(
    ("code", "missing"),
    [
        (b"ctorch\nquint4x2\n", "quint4x2"),
        (b"ctorch\nQUInt4x2Storage\n", "QUInt4x2Storage"),
        (b"ctorch.serialization\n_get_layout\nVtorch._mkldnn\n\x85R", "_mkldnn"),
        (b"c__builtin__\ngetattr\nctorch._C\n_VariableFunctionsClass\nVcudnn_convolution\n\x86R", "cudnn_convolution"),
        (b"ctorch.nn.quantized.modules.linear\nLinear\n", "quantized.modules.linear.Linear"),
        (b"ctorch.return_types\n_fused_moving_avg_obs_fq_helper\n", "_fused_moving"),
    ],
    ids=range(6),
)
def test_what_we_lack_is_named_and_no_permission_is_suggested(code, missing, before, weights_only):
    with pytest.raises(pickle.UnpicklingError, match=f"{missing}.*lacks") as caught:
        loaded(with_pickle(b"\x80\x02" + before + code + b"."), weights_only=weights_only)
    assert "damaged" not in str(caught.value) and "weights_only" not in str(caught.value)


class Fussy(Settings):
    def __setstate__(self, state):
        raise LookupError("no such rate")


def test_an_allowed_class_raises_its_own_errors():
    with serialization.safe_globals([Fussy]), pytest.raises(LookupError, match="no such rate"):
        loaded(saved(Fussy()))
    with serialization.safe_globals([np.dtype]), pytest.raises(pickle.UnpicklingError, match=r"allow.*Float32DType"):
        loaded(saved(np.dtype("f")))
