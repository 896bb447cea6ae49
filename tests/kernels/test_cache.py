"""Compiled code on disk. Nothing that happens to the cache may cost more than a compilation.

Permissions do not stop root, so a folder is made unwritable by putting a file in its place.
"""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import rushlight
from rushlight.kernels import cache

ONE_KERNEL = """
    torch.set_num_threads(1)
    print(torch.full((70000,), torch.nan).isnan().all().item() and on_kernels())
"""


def stamps(folder):
    return {file.name: (file.stat().st_ino, file.stat().st_mtime_ns) for file in folder.iterdir()}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("RUSHLIGHT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_kernel_is_compiled_once_and_again_if_its_file_is_damaged(run, folder):
    assert run(ONE_KERNEL) == ["True"]
    (file,) = folder.iterdir()
    file.write_bytes(file.read_bytes()[:1000])
    assert run(ONE_KERNEL) == ["True"]
    assert cache.load(file.name) is not None
    mended = stamps(folder)
    assert run(ONE_KERNEL) == ["True"]
    assert stamps(folder) == mended


def test_a_read_only_install_without_a_writable_home(run, tmp_path):
    package = tmp_path / "rushlight"
    shutil.copytree(Path(rushlight.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for blocked in (package / "kernels" / "__pycache__", tmp_path / "home"):
        blocked.touch()
    program = f"{ONE_KERNEL}\n    print(torch.__file__.startswith({str(package)!r}))"
    places = {"PYTHONPATH": tmp_path, "HOME": tmp_path / "home", "XDG_CACHE_HOME": "", "RUSHLIGHT_CACHE_DIR": ""}
    assert run(program, **places) == ["True", "True"]
    assert not list(tmp_path.rglob("*.kernel"))


def test_a_read_only_install_falls_back_on_the_user_cache(tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()
    monkeypatch.setattr(cache, "__file__", str(tmp_path / "cache.py"))
    monkeypatch.delenv("RUSHLIGHT_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))
    cache.store("a", b"code")
    assert cache.load("a") == b"code"
    assert list(stamps(tmp_path / "user" / "rushlight")) == ["a"]


def test_an_unwritable_folder_stores_nothing(folder):
    folder.touch()
    cache.store("a", b"code")
    assert cache.load("a") is None


def test_any_damage_is_noticed(folder):
    cache.store("a", b"code")
    cache.store("b", b"other code")
    whole = (folder / "a").read_bytes()
    cut = [whole[:end] for end in range(len(whole))]
    flipped = [whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :] for i in range(len(whole))]
    for content in [*cut, *flipped, (folder / "b").read_bytes()]:
        (folder / "a").write_bytes(content)
        assert cache.load("a") is None


def test_concurrent_writers_leave_a_whole_file(folder):
    payloads = [bytes([i]) * 100000 for i in range(40)]

    def store_and_load(payload):
        cache.store("a", payload)
        return cache.load("a") in payloads

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(store_and_load, payloads))
    assert list(stamps(folder)) == ["a"]


def test_an_edit_to_any_kernel_source_changes_every_name(run, tmp_path):
    package = tmp_path / "rushlight"
    shutil.copytree(Path(rushlight.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    with (package / "kernels" / "simd.py").open("a") as source:
        source.write("# edited\n")
    program = "from rushlight.kernels import cache; print(cache.file_name('isnan', ()))"
    assert run(program) == [cache.file_name("isnan", ())] != run(program, PYTHONPATH=tmp_path)
