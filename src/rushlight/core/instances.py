"""Noticing the first object that overrides operators, so that only programs which have one pay for interception.

The same watch on `class` statements keeps an operator that a class holds from becoming its method.
"""

from __future__ import annotations

import builtins
import itertools
import opcode
import sys
from collections.abc import Callable, Mapping
from types import CodeType, FunctionType
from typing import TypeVar

from .interception import NAMESPACES, OPERATOR_PACKAGES, intercept_all_operators
from .naming import is_ours, module_of
from .overriding import Mode, overrides
from .tensor import Tensor, repoint

_Subclass = TypeVar("_Subclass", bound=Tensor)

_IS_FUNCTION = 0x01  # the flag of code that is no class body
_SKIPPED, _STORE = (opcode.opmap["CACHE"], opcode.opmap["COPY"]), opcode.opmap["STORE_NAME"]
_LOADS = {
    opcode.opmap["LOAD_NAME"]: 0,
    opcode.opmap["LOAD_ATTR"]: int(sys.version_info >= (3, 12)),
}  # their flag bits


def instance_of(cls: type[_Subclass], x: Tensor) -> _Subclass:
    """An object of a subclass that stands for what `x` does."""
    note_instance(cls)
    repoint(made := object.__new__(cls), x)
    return made


def set_class(x: Tensor, cls: type[Tensor]) -> None:
    note_instance(cls)
    vars(object)["__class__"].__set__(x, cls)


def note_instance(cls: type[Tensor]) -> None:
    if hasattr(cls, "__torch_dispatch__"):
        raise NotImplementedError(
            f"{cls.__name__} defines __torch_dispatch__, which only wrappers get; use __torch_function__"
        )
    if overrides(cls):
        intercept_all_operators()


def _note_class(cls: object) -> None:
    """Instances of a class that is no tensor are made out of our sight, so its definition has to do."""
    if isinstance(cls, type) and "__torch_function__" in vars(cls) and not issubclass(cls, (Tensor, Mode)):
        packages = {module_of(base).partition(".")[0] for base in cls.__mro__}
        if not (is_ours(cls) or "torch" in packages):  # PyTorch may be loaded beside us, for its own operators
            intercept_all_operators()


class _ClassBuilder:
    """Takes the place of the builtin that runs `class` statements. An operator could only refuse such an argument."""

    def __init__(self, build: Callable[..., object]) -> None:
        self._build = build
        self._last: tuple[CodeType | None, bool] = None, False  # a module may define thousands of classes

    # As a property it has returned before the class is built. pydantic and others count the frames above them.
    @property
    def __call__(self) -> Callable[..., object]:
        caller, (code, is_wanted) = sys._getframe().f_back, self._last
        if caller is not None and caller.f_code is not code:
            self._last = caller.f_code, (is_wanted := _is_of_interest(caller.f_code))
        return self._build_and_note if is_wanted else self._build

    def _build_and_note(self, *args: object, **kwargs: object) -> object:
        _note_class(cls := self._build(*args, **kwargs))
        _keep_operators_unbound(cls)
        return cls


def _keep_operators_unbound(cls: object) -> None:
    """PyTorch's are builtins, so `act = torch.tanh` in a class takes no self. In a tensor's class it is a method."""
    if isinstance(cls, type) and not (hasattr(cls, "__torch_function__") or is_ours(cls)):
        operators = {id(member) for space in _spaces() for member in space.values()}
        for name, member in list(vars(cls).items()):
            is_operator = id(member) in operators and module_of(member).startswith(OPERATOR_PACKAGES)
            if is_operator and isinstance(member, FunctionType) and not name.startswith("__"):
                type.__setattr__(cls, name, staticmethod(member))


def _is_of_interest(code: CodeType) -> bool:
    """Whether a class that it defines may override or hold operators."""
    bodies = [body for body in code.co_consts if type(body) is CodeType and not body.co_flags & _IS_FUNCTION]
    return any("__torch_function__" in body.co_names or _assigns_operator(body) for body in bodies)


def _assigns_operator(body: CodeType) -> bool:
    """Whether a statement ends in a name that some operator has, as `act = torch.tanh` does."""
    code = body.co_code
    steps = [step for step in zip(code[::2], code[1::2]) if step[0] not in _SKIPPED]
    loaded = [(op, arg) for (op, arg), (after, _) in itertools.pairwise(steps) if after == _STORE and op in _LOADS]
    names = [body.co_names[arg >> _LOADS[op]] for op, arg in loaded]
    if names and not {"functional", "linalg", "fft", "special"}.isdisjoint(body.co_names):  # they load on first use
        return True
    return any(name[0] != "_" and name in space for name in names for space in _spaces())


def _spaces() -> list[Mapping[str, object]]:
    """The namespaces of operators that have been loaded."""
    modules = [sys.modules.get(f"rushlight{name}") for name in NAMESPACES]
    return [vars(Tensor), *[vars(module) for module in modules if module is not None]]


def watch_classes() -> None:
    """Look at the classes that exist, and at those to come."""
    builtins.__build_class__ = _ClassBuilder(builtins.__build_class__)
    classes, seen = [object], set[int]()
    for cls in classes:
        if id(cls) not in seen:
            seen.add(id(cls))
            _note_class(cls)
            classes += type.__subclasses__(cls)
