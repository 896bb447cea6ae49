import io
import json
import os

import pytest

import rushlight as torch
from tests.serialization.files import loaded
from tests.serialization.samples import described


def file_of(entries, data, length=0):
    fields = {name: dict(zip(["dtype", "shape", "data_offsets"], entry)) for name, entry in entries.items()}
    header = json.dumps(fields).encode().ljust(length)
    return len(header).to_bytes(8, "little") + header + data


def test_safetensors(tmp_path):
    state = {"t": torch.arange(6.0).view(2, 3).T, "half": torch.ones(2).bfloat16(), "scalar": torch.tensor(True)}
    torch.save(state, path := tmp_path / "x.safetensors")
    for result in torch.load(path, mmap=True), torch.load(path), loaded(path.read_bytes()):
        assert described(result) == described({name: x.contiguous() for name, x in state.items()})
        result["t"].add_(1)
    assert torch.load(path)["t"].sum() == 15
    with pytest.raises(RuntimeError, match="sends cpu to cuda"):
        torch.load(path, {"cpu": "cuda"})
    with pytest.raises(TypeError, match="step"):
        torch.save({"step": 1}, path)
    with pytest.raises(RuntimeError, match="damaged"):
        loaded(path.read_bytes()[:-3])


def test_a_mapped_safetensors_file_is_not_read(tmp_path):
    torch.save({"w": torch.zeros(4), "none": torch.zeros(0, 2)}, path := tmp_path / "x.safetensors")
    state = torch.load(path, mmap=True)
    with path.open("r+b") as file:
        file.seek(-4, io.SEEK_END)
        file.write(torch.ones(1).numpy().tobytes())
    assert (state["w"].tolist(), state["none"].shape) == ([0, 0, 0, 1], (0, 2))


@pytest.mark.parametrize("length", [0x4B50, 0x280, 0x7B, 0x13C])
def test_the_length_may_look_like_another_format(length):
    assert loaded(file_of({"w": ("U8", [1], [0, 1])}, b"\7", length))["w"].tolist() == [7]


def test_the_file_is_read_once():
    class Counting(io.BytesIO):
        count = 0

        def readinto(self, buffer):
            self.count += len(buffer)
            return super().readinto(buffer)

    data = file_of({f"w{i}": ("U8", [99], [99 * i, 99 * i + 99]) for i in range(2000)}, bytes(99 * 2000))
    assert len(torch.load(file := Counting(data))) == 2000 and file.count < 1.1 * len(data)


def test_tensors_that_are_not_aligned_are_copied(tmp_path):
    entries = {"w": ("I32", [1], [1, 5]), "b": ("U8", [], [0, 1]), "z": ("C64", [0], [5, 5])}
    (path := tmp_path / "x.safetensors").write_bytes(file_of(entries, b"\1\2\0\0\0", 256))
    state = torch.load(path, mmap=True)
    assert [x.tolist() for x in state.values()] == [1, [2], []] and state["w"].numpy().flags.aligned


@pytest.mark.parametrize(
    "entries",
    [
        {"w": ("U8", [1], [1, 2])},
        {"w": ("U8", [1], [0, 1])},
        {"w": ("U8", [1], [0, 2])},
        {"w": ("U8", [-1, -2], [0, 2])},
        {"w": ("U8", [2], [0, 2]), "v": ("U8", [1], [1, 2])},
        {"w": ("U8", [1 << 50], [0, 1 << 50])},
    ],
)
def test_the_header_is_checked_against_the_data(entries):
    with pytest.raises(RuntimeError, match="damaged"):
        loaded(file_of(entries, b"ab"))


def test_a_dtype_that_we_lack_is_named():
    with pytest.raises(NotImplementedError, match="w is F4, which rushlight lacks"):
        loaded(file_of({"w": ("F4", [2], [0, 1])}, b"a"))


def test_the_reserved_name_is_refused(tmp_path):
    with pytest.raises(ValueError, match="__metadata__"):
        torch.save({"__metadata__": torch.ones(1)}, tmp_path / "x.safetensors")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["x.pt", "x.safetensors"])
def test_a_new_file_follows_the_umask_and_an_old_one_keeps_its_mode(tmp_path, name):
    before = os.umask(0o027)
    try:
        torch.save({}, path := tmp_path / name)
    finally:
        os.umask(before)
    assert path.stat().st_mode & 0o777 == 0o640
    path.chmod(0o604)
    torch.save({}, path)
    assert path.stat().st_mode & 0o777 == 0o604 and torch.load(path) == {}
