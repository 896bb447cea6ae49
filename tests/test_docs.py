"""Run the `>>>` examples of the source, the README and the manual. Each may assume `import rushlight as torch`."""

import ast
import doctest
import re
from pathlib import Path

import pytest

import rushlight

ROOT = Path(__file__).parents[1]
PACKAGE = Path(rushlight.__file__).parent
PROMPT = re.compile(r"^\s*>>> ", re.MULTILINE)


def source_texts(path):
    """Every string, not only docstrings: an operator made by a factory is handed its text as an argument."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.lineno, node.value


def page_texts(path):
    """The whole page, so that its examples share their variables. A code fence ends the expected output."""
    yield 1, re.sub(r"^[ \t]*```.*$", "", path.read_text(encoding="utf-8"), flags=re.MULTILINE)


def examples(root, paths, texts):
    return [
        pytest.param(path, line, text, id=f"{path.relative_to(root).as_posix()}:{line}")
        for path in sorted(paths)
        for line, text in texts(path)
        if PROMPT.search(text)
    ]


def failures(path, line, text):
    test = doctest.DocTestParser().get_doctest(text, {"torch": rushlight}, path.name, str(path), line - 1)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    report = []
    runner.run(test, out=report.append)
    return "".join(report)


@pytest.fixture(autouse=True)
def fresh_session(tmp_path, monkeypatch):
    """An example may write files, draw random numbers and change settings without touching the next one."""
    monkeypatch.chdir(tmp_path)
    dtype, threads = rushlight.get_default_dtype(), rushlight.get_num_threads()
    rushlight.manual_seed(0)
    yield
    rushlight.set_default_dtype(dtype)
    rushlight.set_num_threads(threads)
    rushlight.set_printoptions(profile="default")


@pytest.mark.parametrize(
    ("path", "line", "text"),
    examples(PACKAGE.parent, PACKAGE.rglob("*.py"), source_texts)
    + examples(ROOT, [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")], page_texts),
)
def test_example(path, line, text):
    if report := failures(path, line, text):
        pytest.fail(report, pytrace=False)


@pytest.mark.parametrize(
    ("texts", "content"),
    [(page_texts, "```pycon\n{}\n```\nProse.\n"), (source_texts, 'one = factory("""Text.\n\n{}\n""")\n')],
)
@pytest.mark.parametrize(("shown", "stale"), [("tensor([1.])", False), ("tensor([2.])", True)])
def test_only_a_stale_example_fails(tmp_path, texts, content, shown, stale):
    path = tmp_path / "sample"
    path.write_text(content.format(f">>> torch.ones(1)\n{shown}"))
    [example] = examples(tmp_path, [path], texts)
    assert bool(failures(*example.values)) == stale
