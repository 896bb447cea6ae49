"""The thread pool: any number of threads, concurrent callers, and fork."""

import os

import numpy as np
import pytest
import threadpoolctl

import rushlight as torch
from rushlight.kernels import cores
from tests.strategies import assert_identical, random_values

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


@pytest.mark.parametrize("threads", [1, 2, 3, 7])
def test_any_number_of_threads(on_kernels, set_threads, threads):
    set_threads(threads)
    assert torch.get_num_threads() == threads
    original = random_values((3, 401, 523), "float32")
    for array in (original, original.mT, original[:, 1:, ::2], original.reshape(-1, 3, 1).mT):
        x = torch.from_numpy(array)
        assert_identical(x.nonzero(), np.argwhere(array))
        assert_identical(x.isnan(), array != array)
        assert_identical(x.triu(1), np.triu(array, 1))
        assert_identical(x.clone().tril_(), np.tril(array))
        assert_identical(x.contiguous(), array)
    for bins in (7, 5000):
        labels = np.arange(original.size) % bins
        assert torch.from_numpy(labels).bincount().tolist() == [len(range(i, len(labels), bins)) for i in range(bins)]


def test_weighted_sums_do_not_depend_on_the_threads(on_kernels, set_threads):
    rng = np.random.default_rng(0)
    x, weights = torch.from_numpy(rng.integers(0, 50, 600001)), torch.from_numpy(rng.normal(size=600001))
    set_threads(1)
    alone = x.bincount(weights)
    for threads in (2, 5):
        set_threads(threads)
        assert_identical(x.bincount(weights), alone)


@pytest.mark.parametrize("threads", [0, -1, 2.0, True, None, 2**31, 10**30])
def test_a_bad_thread_count_changes_nothing(set_threads, threads):
    set_threads(2)
    with pytest.raises(RuntimeError, match="set_num_threads"):
        set_threads(threads)
    assert torch.get_num_threads() == 2


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
@pytest.mark.parametrize(("variable", "expected"), [("", "1"), ("many", "1"), ("0", "1"), ("5,2", "5")])
def test_the_default_thread_count(run, variable, expected):
    program = "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); print(torch.get_num_threads())"
    assert run(program, OMP_NUM_THREADS=variable) == [expected]


def test_workers_start_only_as_allowed(run):
    program = """
        for threads in (1, 4):
            torch.set_num_threads(threads)
            print(works(), threading.active_count())
    """
    assert run(program) == ["True", "1", "True", "4"]


def test_the_caller_manages_alone_if_no_thread_can_start(run):
    program = """
        def refuse(thread):
            raise RuntimeError("can't start new thread")
        threading.Thread.start = refuse
        print(works(), on_kernels())
    """
    assert run(program) == ["True", "True"]


def test_concurrent_callers_from_their_first_call(run):
    program = """
        from concurrent.futures import ThreadPoolExecutor

        def call(i):
            torch.set_num_threads(i % 4 + 1)
            return works(300 + i)

        with ThreadPoolExecutor(5) as pool:
            print(sum(pool.map(call, range(150))))
    """
    assert run(program) == ["150"]


@needs_fork
def test_fork_after_and_during_kernels(run):
    program = """
        def spin():
            while not done:
                assert works()

        done = not works()
        spinner = threading.Thread(target=spin)
        spinner.start()
        for _ in range(5):
            if os.fork() == 0:
                os._exit(0 if works() and threading.active_count() == 3 else 1)
            print(os.wait()[1])
        done = True
        spinner.join()
    """
    assert run(program) == ["0"] * 5


@needs_fork
@pytest.mark.parametrize("package", ["llvmlite", "numba"])
def test_fork_while_another_thread_loads_a_package(run, tmp_path, package):
    program = f"""
        import logging  # numba logs, and logging holds a lock across fork

        x = torch.full((300, 300), torch.nan)
        threading.Thread(target=x.isnan).start()
        while {package!r} not in sys.modules:
            time.sleep(0.001)
        if os.fork() == 0:
            os._exit(0 if x.isnan().numpy().all() and x.hasnan() and on_kernels() else 1)
        print(os.wait()[1])
    """
    assert run(program, RUSHLIGHT_CACHE_DIR=tmp_path) == ["0"]


@needs_fork
@pytest.mark.parametrize("work", ["a @ a", "torch.linalg.inv(a)", "torch.conv2d(a.view(1, 100, 40, 40), w)"])
def test_fork_while_another_thread_is_in_blas(run, work):
    program = f"""
        a, w, done = torch.eye(400).double(), torch.ones(64, 100, 3, 3).double(), []
        def busy():
            while True:
                done.append(({work}).shape)
        threading.Thread(target=busy, daemon=True).start()
        for _ in range(6):
            seen = len(done)
            while len(done) == seen:
                time.sleep(0.005)
            if os.fork() == 0:
                os._exit(int((a @ a).sum()) - 400)
            print(os.wait()[1], flush=True)
        os._exit(0)
    """
    assert run(program, OPENBLAS_NUM_THREADS=2) == ["0"] * 6


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
    ],
)
def test_a_containers_quota_counts(tmp_path, monkeypatch, files, expected):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(cores, "_CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(8), raising=False)
    assert cores._usable_cores() == expected


def test_blas_is_limited_too(set_threads):
    set_threads(1)
    assert {pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"} <= {1}
