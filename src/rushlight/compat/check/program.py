"""The user's own files, in which every line counts."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from .names import Use, imports, last_name, meaning_of

_Scope = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a scope, in the order of the source. An inner scope is one node."""
    waiting = list(ast.iter_child_nodes(node))[::-1]  # a long sum nests deeper than Python may recurse
    while waiting:
        yield (child := waiting.pop())
        if not isinstance(child, _Scope):
            waiting += reversed(list(ast.iter_child_nodes(child)))


def all_uses(scope: ast.AST, package: str, outer: dict[str, str]) -> Iterator[Use]:
    nodes = list(_own_nodes(scope))
    local = {node.arg for node in nodes if isinstance(node, ast.arg)}
    local |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    meanings = {variable: meaning for variable, meaning in outer.items() if variable not in local}
    seen: set[ast.AST] = set()
    for node in nodes:
        for variable, meaning, use in imports(node, package):
            meanings[variable] = meaning
            yield use
        if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name):
            if renamed := meaning_of(node.value, meanings):  # as in `F = torch.nn.functional`
                meanings[target.id] = renamed
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
            if node not in seen and (dotted := meaning_of(node, meanings)):
                yield Use(node.lineno, dotted)
            seen.add(node.value)  # a chain counts once, at its full length
    for node in nodes:
        if isinstance(node, _Scope):
            yield from all_uses(node, package, outer if isinstance(scope, ast.ClassDef) else meanings)


def optional_lines(tree: ast.AST) -> set[int]:
    """The lines whose imports the program can do without."""
    lines: set[int] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Try):
            caught = {last_name(part) for each in node.handlers if each.type for part in ast.walk(each.type)}
            if caught.isdisjoint(("ImportError", "ModuleNotFoundError")):
                continue
        elif not (isinstance(node, ast.If) and last_name(node.test) == "TYPE_CHECKING"):
            continue
        lines.update(range(node.lineno, (node.body[-1].end_lineno or 0) + 1))
    return lines
