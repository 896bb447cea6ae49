"""Saving to, and loading from, what is not a path."""

import bz2
import gzip
import io
import lzma
import mmap
import os
import pickle
import types
import zipfile

import pytest

import rushlight as torch
from tests.serialization.files import loaded, saved
from tests.serialization.samples import assert_whole, checkpoint

both_formats = pytest.mark.parametrize("legacy", [False, True])


def save(obj, file, legacy):
    torch.save(obj, file, _use_new_zipfile_serialization=not legacy)


class Trickle(io.RawIOBase):
    """A raw file that moves seven bytes at a time."""

    def __init__(self, data=b""):
        self.inner = io.BytesIO(data)
        self.seek, self.seekable = self.inner.seek, self.inner.seekable

    def write(self, data):
        return self.inner.write(data[:7])

    def readinto(self, buffer):
        return self.inner.readinto(memoryview(buffer)[:7])


@both_formats
@pytest.mark.parametrize("opener", [open, gzip.open, bz2.open, lzma.open])
def test_checkpoints_appended_to_a_header_load_in_turn(tmp_path, opener, legacy):
    with opener(path := tmp_path / "x", "wb") as file:
        file.write(b"header")
    for obj in checkpoint(torch), torch.ones(2), 3:
        with opener(path, "ab") as file:
            save(obj, file, legacy)
    with opener(path, "rb") as file:
        assert file.read(6) == b"header"
        assert_whole(torch.load(file), torch)
        assert (torch.load(file).tolist(), torch.load(file), file.read()) == ([1, 1], 3, b"")


@both_formats
def test_the_bytes_are_the_same_whatever_takes_them(legacy):
    x, parts, raw, behind = torch.arange(9.0), [], Trickle(), io.BytesIO()
    behind.write(b"header")
    for file in types.SimpleNamespace(write=lambda data: parts.append(bytes(data))), raw, behind:
        save(x, file, legacy)
    assert b"".join(parts) == raw.inner.getvalue() == behind.getvalue()[6:] == saved(x, legacy)


@both_formats
def test_plain_readers(tmp_path, legacy):
    (path := tmp_path / "x.pt").write_bytes(data := saved(checkpoint(torch), legacy))
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapping:
        for reader in mapping, Trickle(data), types.SimpleNamespace(read=io.BytesIO(data).read):
            assert_whole(torch.load(reader), torch)


def test_a_pipe_that_would_block_is_an_error():
    ends = os.pipe()
    os.set_blocking(ends[1], False)
    with open(ends[0], "rb"), open(ends[1], "wb", buffering=0) as file, pytest.raises(BlockingIOError):
        torch.save(torch.zeros(1 << 20), file)


def test_a_failing_disk_is_not_a_damaged_file():
    class Failing(io.BytesIO):
        def readinto(self, buffer):
            raise OSError("input/output error")

    with pytest.raises(OSError, match="input/output"):
        torch.load(Failing(saved(1)))


def test_text_files_are_refused():
    with pytest.raises(TypeError, match='"wb"'):
        torch.save(1, io.StringIO())
    with pytest.raises(TypeError, match='"rb"'):
        torch.load(io.StringIO())


@both_formats
@pytest.mark.parametrize("name", ["cloudpickle", "dill"])
def test_other_pickle_modules(name, legacy):
    module, shift = pytest.importorskip(name), torch.ones(2)

    class Local(torch.nn.Linear):
        def forward(self, x):
            return torch.relu(super().forward(x))

    model, file = Local(2, 2), io.BytesIO()
    torch.save((lambda x: x + shift, model, shift[1:]), file, module, 2, not legacy)
    for options in {"weights_only": False}, {"pickle_module": module}:
        function, twin, view = loaded(file.getvalue(), **options)
        view.add_(1)
        assert function(0).tolist() == [1, 2] and twin(shift).equal(model(shift))
    with pytest.raises(RuntimeError, match="rules out"):
        loaded(file.getvalue(), pickle_module=module, weights_only=True)


def test_a_pickle_module_can_rename_classes():
    class Unpickler(pickle.Unpickler):
        def find_class(self, module, name):
            return super().find_class(*(("builtins", "dict") if name == "SimpleNamespace" else (module, name)))

    data = saved([types.SimpleNamespace, {1}, torch.ones(1)])
    assert loaded(data, pickle_module=types.SimpleNamespace(Unpickler=Unpickler)) == [dict, {1}, 1]


@both_formats
def test_the_hub_opens_a_zip_of_one_checkpoint(tmp_path, legacy):
    with zipfile.ZipFile(path := tmp_path / "model.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.pth", saved({"w": torch.ones(1)}, legacy))
    assert torch.hub.load_state_dict_from_url(path.as_uri(), tmp_path / "cache", progress=False) == {"w": 1}
