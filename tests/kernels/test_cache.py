"""Compiled code on disk. Nothing that happens to the cache may cost more than a compilation.

Permissions do not stop root, so a folder is made unwritable by putting a file in its place.
"""

import os
import platform
import shutil
import stat
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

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
    (file,) = folder.glob("isnan.*")
    file.write_bytes(file.read_bytes()[:1000])
    assert run(ONE_KERNEL) == ["True"]
    assert cache.load(file.name) is not None
    mended = stamps(folder)
    assert run(ONE_KERNEL) == ["True"]
    assert stamps(folder) == mended


@pytest.mark.parametrize("has_home", [True, False])
def test_by_default_kernels_go_to_the_users_cache_and_never_into_the_package(run, tmp_path, has_home):
    package, home = tmp_path / "rushlight", tmp_path / "home"
    shutil.copytree(Path(rushlight.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    home.mkdir() if has_home else home.touch()
    program = f"{ONE_KERNEL}\n    print(torch.__file__.startswith({str(package)!r}))"
    assert run(program, PYTHONPATH=tmp_path, HOME=home, XDG_CACHE_HOME="", RUSHLIGHT_CACHE_DIR="") == ["True", "True"]
    assert [file.parent for file in tmp_path.rglob("isnan.*.kernel")] == [home / ".cache" / "rushlight"] * has_home


@pytest.mark.parametrize("is_absolute", [True, False])
def test_the_users_cache_can_be_moved_but_not_to_a_relative_path(tmp_path, monkeypatch, is_absolute):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RUSHLIGHT_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user") if is_absolute else "user")
    cache.store("a", b"code")
    assert cache.load("a") == (b"code" if is_absolute else None)
    assert (tmp_path / "user" / "rushlight" / "a").exists() == is_absolute


def test_other_users_may_read_the_cache(folder):
    before = os.umask(0o022)
    try:
        cache.store("a", b"code")
    finally:
        os.umask(before)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, folder / "a")] == [0o755, 0o644]


def test_a_folder_that_windows_protects_is_tried_once(folder, monkeypatch):
    """There, `os.access` knows nothing of ACLs, and `tempfile` takes a denial for a name that is in use."""
    folder.mkdir()
    attempts = []

    def deny(path, *args, **kwargs):
        if Path(path) != folder:
            attempts.append(path)
            assert len(attempts) < 100
        raise PermissionError(path)

    monkeypatch.setattr(tempfile, "_os", SimpleNamespace(**vars(os) | {"name": "nt", "open": deny, "mkdir": deny}))
    monkeypatch.setattr(os, "open", deny)
    cache.store("a", b"code")
    with pytest.raises(PermissionError):
        cache.writable_folder()
    assert len(attempts) == 2 and cache.load("a") is None


def test_an_unwritable_folder_stores_nothing(folder):
    folder.touch()
    cache.store("a", b"code")
    assert cache.load("a") is None


def test_the_kernels_used_longest_ago_make_room(folder, monkeypatch):
    monkeypatch.setattr(cache, "LIMIT", 35000)
    monkeypatch.setattr(cache, "_STORES_PER_TRIM", 1)
    for age in range(8):
        cache.store(f"{age}.kernel", bytes(10000))
        os.utime(folder / f"{age}.kernel", (age, age))
        assert sum(file.stat().st_size for file in folder.iterdir()) <= cache.LIMIT
    assert sorted(stamps(folder)) == ["5.kernel", "6.kernel", "7.kernel"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 CPUs")
def test_cpus_of_one_instruction_set_get_the_same_code(run, tmp_path):
    """Here the oldest set, which any host can run."""
    kernels = []
    for cpu in ("k8", "nocona"):
        variables = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": "+sse2", "RUSHLIGHT_CACHE_DIR": tmp_path / cpu}
        assert run(ONE_KERNEL, **variables) == ["True"]
        kernels.append({file.name: file.read_bytes() for file in (tmp_path / cpu).iterdir()})
    assert kernels[0] == kernels[1] != {}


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
