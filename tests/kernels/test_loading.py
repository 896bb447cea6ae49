"""When numba loads, and what happens when it cannot."""

import os
import subprocess
import sys

import numpy as np
import pytest

import rushlight as torch
from rushlight import kernels
from tests.strategies import assert_identical, random_values


def test_only_large_inputs_load_kernels(run):
    program = """
        torch.set_num_threads(2)
        print(works(255), "numba" in sys.modules, "llvmlite" in sys.modules, threading.active_count())
        print(works(255), on_kernels())
        print(works(256), on_kernels())
    """
    assert run(program) == ["True", "False", "False", "1", "True", "False", "True", "True"]


@pytest.mark.parametrize("shape", [(255, 257), (256, 256), (1, 65537)])
def test_both_sides_of_the_threshold(monkeypatch, shape):
    monkeypatch.setattr(kernels, "threshold", kernels._THRESHOLDS["auto"])
    array = random_values(shape, "float32")
    x, labels = torch.from_numpy(array), np.arange(array.size) % 7
    assert_identical(x.nonzero(), np.argwhere(array))
    assert_identical(x.isnan(), array != array)
    assert_identical(x.triu(1), np.triu(array, 1))
    assert torch.from_numpy(labels).bincount().tolist() == [len(range(i, array.size, 7)) for i in range(7)]


def test_the_environment_forces_either_path(run):
    assert run("print(works(), 'llvmlite' in sys.modules)", RUSHLIGHT_KERNELS="never") == ["True", "False"]
    assert run("print(works(3), on_kernels())", RUSHLIGHT_KERNELS="always") == ["True", "True"]


def test_an_unknown_setting_is_refused():
    environment = {**os.environ, "RUSHLIGHT_KERNELS": "yes"}
    ended = subprocess.run([sys.executable, "-c", "import rushlight"], env=environment, capture_output=True, text=True)
    assert "ValueError: RUSHLIGHT_KERNELS is 'yes'" in ended.stderr


@pytest.mark.parametrize("package", ["numba", "llvmlite"])
def test_a_package_absent(run, package):
    assert run(f"sys.modules[{package!r}] = None; print(works(), on_kernels())") == ["True", "False"]


def test_cached_kernels_run_without_importing_numba(run):
    program = "print(works(), on_kernels(), 'numba' in sys.modules)"
    run(program)
    assert run(program) == ["True", "True", "False"]


WARNINGS = """
    import warnings
    warnings.showwarning = lambda message, *details: print("warned" if "cannot build" in str(message) else message)
"""


def test_numba_broken(run, tmp_path):
    (tmp_path / "numba.py").write_text("raise AttributeError('built for another NumPy')")
    program = f"{WARNINGS}    sys.path.insert(0, {str(tmp_path)!r}); print(works(), works(), on_kernels())"
    assert run(program, RUSHLIGHT_CACHE_DIR=tmp_path) == ["warned", "True", "True", "False"]


def test_a_kernel_that_cannot_be_compiled_leaves_its_work_to_numpy(run, tmp_path):
    program = f"""{WARNINGS}
    import numba.core.compiler
    numba.core.compiler.compile_extra = lambda *args, **kwargs: 1 / 0
    print(works(), works())
    """
    assert run(program, RUSHLIGHT_CACHE_DIR=tmp_path) == ["warned", "True", "True"]


@pytest.mark.parametrize("module", ["llvmlite.binding.ffi", "numba.core.types"])
def test_ctrl_c_while_a_package_loads_takes_effect_afterwards(run, tmp_path, module):
    program = f"""
        import signal

        class Interrupting:
            def find_spec(self, name, path, target=None):
                if name == {module!r}:
                    signal.raise_signal(signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it as ignored
        sys.meta_path.insert(0, Interrupting())
        try:
            torch.ones(300, 300).isnan()
        except KeyboardInterrupt:
            print("interrupted")
        print(not torch.ones(300, 300).isnan().numpy().any(), on_kernels())
    """
    assert run(program, RUSHLIGHT_CACHE_DIR=tmp_path) == ["interrupted", "True", "True"]


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a terminal")
def test_a_terminal_is_told_once_why_it_waits(run, tmp_path):
    program = """
        screen, terminal = os.openpty()
        sys.stderr = open(terminal, "w", buffering=1)
        torch.ones(300, 300).isnan(), torch.ones(300, 300).hasnan()
        print("end", file=sys.stderr)
        shown = b""
        while b"end" not in shown:
            shown += os.read(screen, 1000)
        print(shown.count(b"compiling kernels"))
    """
    assert [run(program, RUSHLIGHT_CACHE_DIR=tmp_path) for _ in range(2)] == [["1"], ["0"]]


def test_numba_disabled(run):
    assert run("print(works(), on_kernels())", NUMBA_DISABLE_JIT=1) == ["True", "False"]


@pytest.mark.parametrize("before", ["", "torch.set_num_threads(1); works(); torch.set_num_threads(3)"])
def test_calls_at_interpreter_exit(run, before):
    program = f"""
        import atexit

        class Late:
            def __del__(self):
                print(works())

        late = Late()
        atexit.register(lambda: print(torch.ones(300, 300).nonzero().shape == (90000, 2)))
        {before}
    """
    assert run(program) == ["True", "True"]


def test_exit_while_a_daemon_thread_is_in_a_kernel(run):
    program = """
        x = torch.ones(1000, 1000)
        def spin():
            while True:
                x.isnan()
        print(x.isnan().any().item())
        threading.Thread(target=spin, daemon=True).start()
        time.sleep(0.05)
    """
    assert run(program) == ["False"]
