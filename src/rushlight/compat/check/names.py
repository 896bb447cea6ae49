"""What the names in a source file stand for, and which of them rushlight lacks."""

from __future__ import annotations

import ast
import gc
import importlib
import warnings
from collections.abc import Iterator
from types import ModuleType
from typing import NamedTuple

from ..refusals import ADVICE

NEED_CPP = {
    "apex", "bitsandbytes", "deepspeed", "flash_attn", "pytorch3d", "torch_cluster", "torch_scatter", "torch_sparse",
    "torch_xla", "torchaudio", "torchcodec", "torchtext", "xformers",
}  # fmt: skip


class Use(NamedTuple):
    """A dotted name that a line needs. A prefix of it may be a module that the line imports."""

    line: int
    dotted: str
    module: str = ""
    may_call: bool = True


def parse(source: bytes) -> ast.Module:
    was_collecting = gc.isenabled()
    gc.disable()  # a tree has no cycles, and looking for them takes about as long as the parsing
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    finally:
        if was_collecting:
            gc.enable()


def imports(node: ast.AST, package: str) -> Iterator[tuple[str, str, Use]]:
    """For each name in an import, within `package`: the variable, what it stands for, and what is imported."""
    if isinstance(node, ast.Import):
        for each in node.names:
            top = each.name.partition(".")[0]
            yield each.asname or top, each.name if each.asname else top, Use(each.lineno, each.name, each.name)
    elif isinstance(node, ast.ImportFrom):
        parents = [package.rsplit(".", node.level - 1)[0] or "."] if node.level else []
        module = ".".join([*parents, node.module] if node.module else parents)
        for each in node.names:
            dotted = f"{module}.{each.name}".removesuffix(".*")
            yield each.asname or each.name, dotted, Use(each.lineno, dotted, module)


def meaning_of(node: ast.AST, meanings: dict[str, str]) -> str | None:
    if isinstance(node, ast.Attribute) and (owner := meaning_of(node.value, meanings)):
        return f"{owner}.{node.attr}"
    return meanings.get(node.id) if isinstance(node, ast.Name) else None


def last_name(node: ast.AST) -> str:
    """The `b` of `b` and of `a.b`."""
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def _member(owner: object, name: str) -> object:
    try:
        return getattr(owner, name)
    except AttributeError:
        if not isinstance(owner, ModuleType):
            raise
        return importlib.import_module(f"{owner.__name__}.{name}")


def problem_with(use: Use) -> str | None:
    package, *parts = use.dotted.split(".")
    if package in NEED_CPP and use.module:
        return f"{package} needs PyTorch's C++"
    if package != "torch":
        return None
    try:
        importlib.import_module((use.module or package).replace("torch", "rushlight", 1))
    except ImportError:
        return f"{use.dotted} is missing"
    found: object = importlib.import_module("rushlight")
    for depth, part in enumerate(parts, 1):
        if not isinstance(found, (ModuleType, type)):
            return None  # what an instance has is known only when the program runs
        try:
            found = _member(found, part)
        except (AttributeError, ImportError):
            return f"{use.dotted} is missing"
        is_guarded = parts[0] in ("accelerator", "cuda")  # GPU code sits behind is_available()
        if use.may_call and not is_guarded and isinstance(advice := getattr(found, ADVICE, None), str):
            return f"{'.'.join([package, *parts[:depth]])} raises when called: {advice}"
    return None
