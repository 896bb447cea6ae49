import importlib
import inspect
import pickle
import subprocess
import sys
import textwrap

import pytest

import rushlight as torch
from rushlight.compat.stand_ins import rows, table  # noqa: F401  (the table fills ROWS)


def output_of(source):
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(source)], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.parametrize("first", ["torch", "rushlight"])
def test_every_row_is_one_module_under_both_names(first):
    source = f"""
        import importlib.util, sys, rushlight
        rushlight.alias()
        for path in {[row.path for row in rows.ROWS.values()]}:
            assert importlib.util.find_spec("{first}." + path), path
            module = importlib.import_module("{first}." + path)
            assert module is importlib.import_module("torch." + path) is sys.modules["rushlight." + path], path
            print(module.__spec__.name)
        assert callable(rushlight.nn.utils.weight_norm) and callable(rushlight.multiprocessing.spawn)
    """
    assert output_of(source) == list(rows.ROWS)


@pytest.mark.parametrize("name", [name for name, row in rows.ROWS.items() if row.members])
def test_every_member_is_made_once_and_its_classes_pickle_by_a_public_path(name):
    module = importlib.import_module(name)
    for member in rows.ROWS[name].members:
        value = getattr(module, member)
        assert value is getattr(module, member) and member in dir(module)
        if inspect.isclass(value):
            assert pickle.loads(saved := pickle.dumps(value)) is value and b"compat" not in saved


def test_a_row_is_an_attribute_of_its_parent_unless_it_needs_an_import():
    source = f"""
        import importlib
        for parent, name in {[(row.parent, row.name) for row in rows.ROWS.values()]}:
            print(hasattr(importlib.import_module(parent), name))
    """
    assert output_of(source) == [str(not row.needs_import) for row in rows.ROWS.values()]


def test_nothing_loads_before_it_is_used():
    source = """
        import sys, rushlight
        assert not [name for name in sys.modules if "stand_ins" in name]
        before = set(sys.modules)
        import rushlight.jit, rushlight.cuda.amp, rushlight._C
        assert not rushlight.jit.is_scripting() and not rushlight.cuda.is_available()
        print(*[name for name in set(sys.modules) - before if name.startswith("rushlight.")])
    """
    machinery = {f"rushlight.compat.{name}" for name in ("eager", "stand_ins", "stand_ins.rows", "stand_ins.table")}
    assert set(output_of(source)) - set(rows.ROWS) == machinery


def test_threads_may_reach_the_table_by_attribute_and_by_import_at_once():
    source = """
        import concurrent.futures, importlib, sys, rushlight
        sys.setswitchinterval(1e-6)
        with concurrent.futures.ThreadPoolExecutor() as pool:
            jobs = [pool.submit(getattr, rushlight, "jit"), pool.submit(importlib.import_module, "rushlight.cuda")]
            print(*[job.result().__name__ for job in jobs])
    """
    assert output_of(source) == ["rushlight.jit", "rushlight.cuda"]


def test_what_is_not_in_the_table_is_missing():
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("rushlight.cuda.nonesuch")
    with pytest.raises(AttributeError, match=r"no attribute 'relu'.*nn\.functional"):
        importlib.import_module("rushlight.functional").relu  # noqa: B018


def test_instances_pickle_by_a_public_path():
    for instance in torch.cuda.amp.GradScaler(), torch.jit.fork(abs, -1), torch.torch_version.TorchVersion("2.13"):
        assert type(pickle.loads(saved := pickle.dumps(instance))) is type(instance) and b"compat" not in saved
