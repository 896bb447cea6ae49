"""Checkpoints in memory, and ways to alter them."""

import io
import pathlib
import zipfile

import rushlight as torch

FIXTURES = pathlib.Path(__file__).parent / "fixtures"


def saved(obj, legacy=False):
    torch.save(obj, buffer := io.BytesIO(), _use_new_zipfile_serialization=not legacy)
    return buffer.getvalue()


def loaded(data, **options):
    return torch.load(io.BytesIO(data), **options)


def rezipped(data, change=lambda name, content: content, compression=zipfile.ZIP_STORED, extra=()):
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as new:
        for name in old.namelist():
            new.writestr(name.replace("archive/", "some/folder/"), change(name, old.read(name)))
        for name in extra:
            new.writestr(f"some/folder/{name}", b"")
    return buffer.getvalue()


def with_pickle(code):
    return rezipped(saved(None), lambda name, content: code if name.endswith("pkl") else content)


def legacy_with_pickle(code):
    return saved(None, legacy=True).replace(b"\x80\x02N.", code)
