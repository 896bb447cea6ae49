"""Reading a program, without running it, for the PyTorch names that rushlight lacks."""

from __future__ import annotations

import ast
import importlib
import os
import pathlib
import warnings
from collections.abc import Iterator
from types import ModuleType
from typing import NamedTuple

from .refusals import ADVICE

_NEED_CPP = {
    "apex", "bitsandbytes", "deepspeed", "flash_attn", "pytorch3d", "torch_cluster", "torch_scatter", "torch_sparse",
    "torch_xla", "torchaudio", "torchcodec", "torchtext", "torchvision", "xformers",
}  # fmt: skip
_Scope = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Finding(NamedTuple):
    """Something in a program that will not work."""

    path: pathlib.Path
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message}"


def _member(owner: object, name: str) -> object:
    try:
        return getattr(owner, name)
    except AttributeError:
        if not isinstance(owner, ModuleType):
            raise
        return importlib.import_module(f"{owner.__name__}.{name}")


def _problem_with(dotted: str) -> str | None:
    package, *parts = dotted.split(".")
    if package != "torch":
        return None
    found: object = importlib.import_module("rushlight")
    for depth, part in enumerate(parts, 1):
        if not isinstance(found, (ModuleType, type)):
            return None  # what an instance has is known only when the program runs
        name = ".".join([package, *parts[:depth]])
        try:
            found = _member(found, part)
        except (AttributeError, ImportError):
            return f"{dotted} is missing"
        is_guarded = parts[0] in ("accelerator", "cuda")  # GPU code sits behind is_available()
        if not is_guarded and (advice := getattr(found, ADVICE, None)):
            return f"{name} raises when called: {advice}"
    return None


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a scope, in the order of the source. An inner scope is one node."""
    waiting = list(ast.iter_child_nodes(node))[::-1]  # a long sum nests deeper than Python may recurse
    while waiting:
        yield (child := waiting.pop())
        if not isinstance(child, _Scope):
            waiting += reversed(list(ast.iter_child_nodes(child)))


def _imports(node: ast.AST) -> Iterator[tuple[str, str, str, int]]:
    """For each name in an import: the variable, what it stands for, what is imported, and the line."""
    if isinstance(node, ast.Import):
        for each in node.names:
            package = each.name.partition(".")[0]
            yield each.asname or package, each.name if each.asname else package, each.name, each.lineno
    elif isinstance(node, ast.ImportFrom):
        for each in node.names:
            dotted = f"{'.' * node.level}{node.module}.{each.name}".removesuffix(".*")
            yield each.asname or each.name, dotted, dotted, each.lineno


def _dotted(node: ast.AST, meanings: dict[str, str]) -> str | None:
    if isinstance(node, ast.Attribute) and (owner := _dotted(node.value, meanings)):
        return f"{owner}.{node.attr}"
    return meanings.get(node.id) if isinstance(node, ast.Name) else None


def _problems(scope: ast.AST, outer: dict[str, str]) -> Iterator[tuple[int, str | None]]:
    nodes = list(_own_nodes(scope))
    local = {node.arg for node in nodes if isinstance(node, ast.arg)}
    local |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    meanings = {variable: meaning for variable, meaning in outer.items() if variable not in local}
    seen: set[ast.AST] = set()
    for node in nodes:
        for variable, meaning, imported, line in _imports(node):
            meanings[variable] = meaning
            package = imported.partition(".")[0]
            yield line, f"{package} needs PyTorch's C++" if package in _NEED_CPP else _problem_with(imported)
        if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name):
            if renamed := _dotted(node.value, meanings):  # as in `F = torch.nn.functional`
                meanings[target.id] = renamed
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
            if node not in seen and (dotted := _dotted(node, meanings)):
                yield node.lineno, _problem_with(dotted)
            seen.add(node.value)  # a chain counts once, at its full length
    for node in nodes:
        if isinstance(node, _Scope):
            yield from _problems(node, outer if isinstance(scope, ast.ClassDef) else meanings)


def _sources(path: pathlib.Path) -> Iterator[pathlib.Path]:
    if not path.is_dir():
        yield path
    for folder, inner, files in os.walk(path):
        inner[:] = sorted(
            name for name in inner if name[0] != "." and not pathlib.Path(folder, name, "pyvenv.cfg").exists()
        )
        yield from (pathlib.Path(folder, name) for name in sorted(files) if name.endswith(".py"))


def check(path: pathlib.Path) -> Iterator[Finding]:
    """What will not work in a script, or in a folder's scripts apart from hidden ones and virtual environments."""
    for source in _sources(path):
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source.read_bytes())
        except (OSError, SyntaxError, ValueError) as error:
            yield Finding(source, getattr(error, "lineno", None) or 1, f"cannot be read as Python: {error}")
        else:
            yield from sorted({Finding(source, line, message) for line, message in _problems(tree, {}) if message})
