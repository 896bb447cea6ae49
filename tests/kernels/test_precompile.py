import os
import subprocess
import sys


def run(cache, *arguments):
    environment = os.environ | {"RUSHLIGHT_CACHE_DIR": str(cache)}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True, timeout=300)


def test_a_later_process_compiles_nothing(tmp_path):
    done = run(tmp_path, "-m", "rushlight", "compile", "bincount")
    assert done.returncode == 0 and "27/27" in done.stderr and str(tmp_path) in done.stdout
    files = set(tmp_path.iterdir())
    program = "import rushlight as t, sys; t.randint(99, (10**6,)).bincount(); assert 'numba' not in sys.modules"
    assert run(tmp_path, "-c", program).returncode == 0
    assert files and set(tmp_path.iterdir()) == files


def test_it_says_why_it_cannot(tmp_path):
    (blocked := tmp_path / "file").touch()
    assert "RUSHLIGHT_CACHE_DIR" in run(blocked / "cache", "-m", "rushlight", "compile").stderr
    assert "choose from" in run(tmp_path, "-m", "rushlight", "compile", "nonesuch").stderr


def test_the_models_need_no_numba_and_serve_an_ordinary_program(tmp_path):
    command = "from rushlight._precompile import precompile; sys.exit(precompile(['models']))"
    done = run(tmp_path, "-c", f"import sys; sys.modules['numba'] = None; {command}")
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
    files = set(tmp_path.iterdir())
    program = "import rushlight as t, sys; t.nn.functional.gelu(t.ones(16, 64, 512)); assert 'llvmlite' in sys.modules"
    assert run(tmp_path, "-c", program).returncode == 0
    assert files and set(tmp_path.iterdir()) == files
