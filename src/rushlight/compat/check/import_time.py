"""An installed module, in which only the code counts that is certain to run when it is imported."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from ..aliasing import PYTORCH_VERSION
from ..torch_version import TorchVersion
from .names import Use, imports, last_name, meaning_of, problem_with

_COMPARISONS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, ">=": operator.ge, ">": operator.gt}
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


class ImportTime:
    """What the import of a module needs, and what it leaves in the module."""

    def __init__(self, tree: ast.Module, package: str, is_installed: Callable[[str], bool]) -> None:
        self.uses: list[Use] = []
        self.meanings: dict[str, str] = {}  # of the variables that stand for something elsewhere
        self.bound: set[str] = set()  # every variable that the module may have
        self.stars: list[str] = []  # the modules whose names it has too
        self._package, self._is_installed = package, is_installed
        self._truths: dict[str, bool | None] = {}
        self._run(tree.body)
        if "__getattr__" in self.bound or any(map(_replaces_the_module, _statements(tree.body))):
            self._read_lazy_names(tree)

    def _read_lazy_names(self, tree: ast.Module) -> None:
        """A lazy module tells type checkers where its names live."""
        for block in tree.body:
            if isinstance(block, ast.If) and "TYPE_CHECKING" in map(last_name, ast.walk(block.test)):
                for node in _statements(block.body):
                    for variable, meaning, _ in imports(node, self._package):
                        self._define(variable, meaning)

    def _define(self, variable: str, meaning: str | None = None) -> None:
        self.bound.add(variable)
        self._truths.pop(variable, None)
        if meaning is None:
            self.meanings.pop(variable, None)
        elif variable == "*":
            self.stars.append(meaning)
        else:
            self.meanings[variable] = meaning

    def _run(self, body: Iterable[ast.stmt]) -> None:
        for node in body:
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                for variable, meaning, use in imports(node, self._package):
                    self.uses.append(use := use._replace(may_call=False))
                    self._define(variable, None if problem_with(use) else meaning)
            elif isinstance(node, _Definition):
                self._run_definition(node)
            elif isinstance(node, ast.If):
                self._evaluate(node.test)
                if (truth := self._decide(node.test)) is None:
                    self._pass_over(node)
                else:
                    self._run(node.body if truth else node.orelse)
            elif isinstance(node, ast.Try):
                self._pass_over(node)
                self._run(node.finalbody if node.handlers else [*node.body, *node.finalbody])
            elif isinstance(node, (ast.Assign, ast.AnnAssign)):
                self._run_assignment(node)
            elif isinstance(node, (ast.Expr, ast.AugAssign)):
                self._evaluate(node.value)
            elif isinstance(node, ast.With) and not any("suppress" in ast.unparse(item) for item in node.items):
                self._evaluate(*node.items)
                self._run(node.body)
            elif isinstance(node, ast.For):
                self._evaluate(node.iter)
                self._pass_over(node)
            else:
                self._pass_over(node)

    def _pass_over(self, block: ast.stmt) -> None:
        """Code that may not run proves nothing, but its variables could now be anything."""
        for node in _statements([block]):
            variables = [
                name for name, meaning, _ in imports(node, self._package) if self.meanings.get(name) != meaning
            ]
            variables += [node.name] if isinstance(node, _Definition) else _targets(node)
            for variable in variables:
                self._define(variable)

    def _run_assignment(self, node: ast.Assign | ast.AnnAssign) -> None:
        self._evaluate(node.value)
        if isinstance(node, ast.AnnAssign):
            self._annotate(node.annotation)
        if node.value is not None:
            meaning, truth = meaning_of(node.value, self.meanings), self._decide(node.value)
            for variable in _targets(node):
                self._define(variable, meaning)
                self._truths[variable] = truth

    def _run_definition(self, node: _Definition) -> None:
        self._evaluate(*[ast.Call(decorator, [], []) for decorator in node.decorator_list])
        if isinstance(node, ast.ClassDef):
            self._evaluate(*node.bases, *node.keywords)
            outer = self.meanings, self.bound, self._truths
            self.meanings, self.bound, self._truths = dict(self.meanings), set(), dict(self._truths)
            self._run(node.body)
            self.meanings, self.bound, self._truths = outer
        else:
            self._evaluate(*node.args.defaults, *node.args.kw_defaults)
            arguments = [each for each in ast.iter_child_nodes(node.args) if isinstance(each, ast.arg)]
            self._annotate(node.returns, *[each.annotation for each in arguments])
        self._define(node.name)

    def _annotate(self, *annotations: ast.expr | None) -> None:
        if self.meanings.get("annotations") != "__future__.annotations":
            self._evaluate(*annotations)

    def _evaluate(self, *expressions: ast.AST | None) -> None:
        waiting = [each for each in expressions if each is not None]
        while waiting:
            node = waiting.pop()
            named = node.func if isinstance(node, ast.Call) else node
            if isinstance(named, (ast.Attribute, ast.Name)) and (dotted := meaning_of(named, self.meanings)):
                self.uses.append(Use(named.lineno, dotted, may_call=named is not node))
                waiting += [*node.args, *node.keywords] if isinstance(node, ast.Call) else []
            else:
                waiting += _certain_operands(node)

    def _decide(self, test: ast.expr) -> bool | None:
        """The value of a condition under rushlight, where that is plain without running anything."""
        if last_name(test) == "TYPE_CHECKING":
            return False
        match test:
            case ast.Name(variable):
                return self._truths.get(variable)
            case ast.UnaryOp(ast.Not(), operand):
                return None if (truth := self._decide(operand)) is None else not truth
            case ast.BoolOp(connective, operands):
                truths, decisive = set(map(self._decide, operands)), isinstance(connective, ast.Or)
                return decisive if decisive in truths else None if None in truths else not decisive
            case ast.Call(function, arguments, _):
                constants = [each.value if isinstance(each, ast.Constant) else None for each in arguments]
                return self._answer(last_name(function), constants)
        return None

    def _answer(self, function: str, arguments: Sequence[object]) -> bool | None:
        """The questions that packages ask by convention."""
        match function, arguments:
            case "is_torch_greater_or_equal", [str(version)]:
                return TorchVersion(PYTORCH_VERSION) >= version
            case "is_torch_version", [str(comparison), str(version)] if comparison in _COMPARISONS:
                return bool(_COMPARISONS[comparison](TorchVersion(PYTORCH_VERSION), version))
            case _, [] if asked := re.fullmatch(r"is_(\w+)_available", function):
                return asked[1] == "torch" or self._is_installed(asked[1]) or None  # the word may name no package
        return None


def _certain_operands(node: ast.AST) -> Iterable[ast.AST]:
    match node:
        case ast.IfExp(first) | ast.BoolOp(_, [first, *_]):
            return [first]
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            return [node.generators[0].iter]
        case ast.Lambda():
            return node.args.defaults
    return ast.iter_child_nodes(node)


def _statements(body: Iterable[ast.AST]) -> Iterator[ast.stmt]:
    """The statements of one scope, whether they run or not, apart from the handlers of exceptions."""
    for node in body:
        if isinstance(node, ast.stmt):
            yield node
            if hasattr(node, "body") and not isinstance(node, _Definition):
                yield from _statements(ast.iter_child_nodes(node))


def _targets(node: ast.stmt) -> list[str]:
    targets = node.targets if isinstance(node, ast.Assign) else [getattr(node, "target", None)]
    return [target.id for target in targets if isinstance(target, ast.Name)]


def _replaces_the_module(node: ast.stmt) -> bool:
    target = node.targets[0] if isinstance(node, ast.Assign) else None
    return isinstance(target, ast.Subscript) and ast.unparse(target) == "sys.modules[__name__]"
