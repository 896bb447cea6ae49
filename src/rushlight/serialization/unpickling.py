"""Reading the pickle inside a checkpoint: by default, so that it can run no code and exhaust no memory.

This builds on the standard library's Python unpickler, whose steps can be checked one by one.
"""

from __future__ import annotations

import collections
import contextlib
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import IO, ClassVar, TypeAlias, cast

from .. import _utils
from ..core import attributes, dtypes
from ..core.tensor import Tensor
from ..nn.parameter import Buffer, Parameter
from ..ops.generator import Generator
from ..variants import quantized
from .names import STORAGE_TYPES, ResultType, StorageType, find, module_in_pytorch

Allowed: TypeAlias = Callable[..., object] | tuple[Callable[..., object], str]

MAX_TUPLE_DEPTH = 100  # hashing a tuple recurses in C, and visits a shared member each time it meets it
MAX_TUPLE_WEIGHT = 10_000_000


class Refused(pickle.UnpicklingError):
    """The file may be whole, but it asks for something that is not allowed or does not exist here."""


def _latin1(text: str, encoding: str = "latin1") -> bytes:
    """How protocol 2 spells bytes."""
    return text.encode("latin1")


def _bytearray(data: bytes | str = b"", encoding: str = "latin1") -> bytearray:
    return bytearray(_latin1(data) if isinstance(data, str) else memoryview(data))  # never a size to allocate


def _layout(name: str) -> object:
    return find("torch", name.removeprefix("torch."))


_RESULTS = "torch.return_types"
_CONTAINERS = (collections.OrderedDict, collections.Counter, set, frozenset, attributes.Size)
_FUNCTIONS: dict[str, object] = {
    "collections.OrderedDict": collections.OrderedDict, "collections.Counter": collections.Counter,
    "builtins.set": set, "builtins.frozenset": frozenset, "builtins.complex": complex, "builtins.bytes": lambda: b"",
    "builtins.bytearray": _bytearray, "_codecs.encode": _latin1,
    "torch.Size": attributes.Size, "torch.device": attributes.device, "torch.serialization._get_layout": _layout,
    "torch._tensor._rebuild_from_type_v2": _utils._rebuild_from_type_v2,
    **{f"torch._utils.{name}": value for name, value in vars(_utils).items() if name.startswith("_rebuild_")},
}  # fmt: skip
_CONSTANTS: dict[str, object] = {
    "torch.Tensor": Tensor, "torch.nn.parameter.Parameter": Parameter, "torch.nn.parameter.Buffer": Buffer,
    "torch.storage.UntypedStorage": StorageType(dtypes.uint8),
    **{f"torch.{name}": value for name, value in (dtypes.BY_NAME | STORAGE_TYPES).items()},
    **{repr(each): each for each in vars(quantized).values() if isinstance(each, (dtypes.dtype, quantized.qscheme))},
    **{f"torch.cuda.{name}": value for name, value in STORAGE_TYPES.items()},
    **{repr(value): value for value in vars(attributes).values() if isinstance(value, attributes._Constant)},
}  # fmt: skip
_allowed: list[Allowed] = []


def add_safe_globals(safe_globals: Iterable[Allowed]) -> None:
    """Let `load` use these classes and functions. A pair gives one the dotted name that it has in the file."""
    _allowed.extend(safe_globals)


def get_safe_globals() -> list[Allowed]:
    """What `add_safe_globals` has allowed."""
    return list(_allowed)


def clear_safe_globals() -> None:
    """Undo every `add_safe_globals`."""
    _allowed.clear()


@contextlib.contextmanager
def safe_globals(safe_globals: Iterable[Allowed]) -> Iterator[None]:
    """`add_safe_globals` for a block."""
    add_safe_globals(added := list(safe_globals))
    try:
        yield
    finally:
        for entry in added:
            with contextlib.suppress(ValueError):
                _allowed.remove(entry)


def _with_name(entry: Allowed) -> tuple[str, object]:
    if isinstance(entry, tuple):
        return entry[1], entry[0]
    module, name = entry.__module__, entry.__qualname__
    if module.partition(".")[0] == "rushlight":
        module = module_in_pytorch(entry, module, name)
    return f"{module}.{name}", entry


class Trusting(pickle._Unpickler):
    """Runs whatever the file names, with ours in place of PyTorch's."""

    stack: list[object]

    def __init__(self, file: IO[bytes], load_storage: Callable[[object], object], **options: str) -> None:
        super().__init__(file, encoding=options.pop("encoding", "utf-8"), **options)  # type: ignore[arg-type]
        vars(self)["persistent_load"] = load_storage

    def find_class(self, module: str, name: str) -> object:
        if module.partition(".")[0] != "torch":
            return super().find_class(module, name)
        if module == _RESULTS:
            return ResultType(name)
        path = f"{module}.{name}"
        if (found := _FUNCTIONS.get(path) or _CONSTANTS.get(path) or find(module, name)) is None:
            raise Refused(f"load: the file needs {path}, which rushlight lacks; save a plain state_dict() in PyTorch")
        return found

    def build(self) -> None:
        """The step that gives an object its state. PyTorch has a form of its own for a generator's."""
        match self.stack[-2:]:
            case Generator() as generator, (_, _, Tensor() as state):
                self.stack.pop()
                generator.set_state(state)
            case _:
                super().load_build()  # type: ignore[misc]  # the stubs leave out the unpickler's steps

    dispatch: ClassVar = {**pickle._Unpickler.dispatch, pickle.BUILD[0]: build}  # type: ignore[dict-item]


Step: TypeAlias = Callable[["Guarded"], None]


class Guarded(Trusting):
    """Builds only tensors, plain containers, and what `add_safe_globals` allows."""

    dispatch: ClassVar[dict[int, Step]] = dict(Trusting.dispatch)  # type: ignore[assignment, arg-type]
    metastack: list[list[object]]

    def __init__(self, file: IO[bytes], load_storage: Callable[[object], object], **options: str) -> None:
        super().__init__(file, load_storage, **options)
        self.allowed = dict(map(_with_name, _allowed))
        self.tuples: dict[int, tuple[int, int, object]] = {}  # by id: depth, weight, and the tuple, to keep its id

    def find_class(self, module: str, name: str) -> object:
        if module == _RESULTS:
            return ResultType(name)
        path = f"{'builtins' if module == '__builtin__' else module}.{name}"
        for table in _FUNCTIONS, _CONSTANTS, self.allowed:
            if path in table:
                return table[path]
        raise Refused(
            f"load: the file asks for {path}, which weights_only=True does not allow, since it could run any code. If "
            f"you trust the file, allow it with rushlight.serialization.add_safe_globals([{name}]), or pass "
            "weights_only=False, as a whole pickled model needs"
        )

    def is_allowed(self, value: object) -> bool:
        return any(value is each for each in self.allowed.values())

    def check_call(self, function: object, args: object) -> None:
        is_known = isinstance(function, ResultType) or any(function is each for each in _FUNCTIONS.values())
        if not is_known and not self.is_allowed(function):
            raise pickle.UnpicklingError(f"it calls a {type(function).__name__} that is no known function")
        if not isinstance(args, tuple) or (function in _CONTAINERS and any(isinstance(arg, Tensor) for arg in args)):
            raise pickle.UnpicklingError("it calls a function with the wrong arguments")

    def check_target(self, target: object, kinds: type | tuple[type, ...]) -> None:
        if not isinstance(target, kinds) and not self.is_allowed(type(target)):
            raise pickle.UnpicklingError(f"it changes a {type(target).__name__}, which is no container")

    def weigh_tuple(self) -> None:
        made = self.stack[-1]
        assert isinstance(made, tuple)
        members = [self.tuples.get(id(member), (0, 1)) for member in made]
        depth, weight = 1 + max([each[0] for each in members], default=0), 1 + sum([each[1] for each in members])
        if depth > MAX_TUPLE_DEPTH or weight > MAX_TUPLE_WEIGHT:
            raise pickle.UnpicklingError(f"its tuples nest more than {MAX_TUPLE_DEPTH} deep, or are too large")
        self.tuples[id(made)] = depth, weight, made


def _guard(opcodes: bytes, before: Step | None = None, after: Step | None = None) -> None:
    def guarded(step: Step) -> Step:
        def run(unpickler: Guarded) -> None:
            for each in filter(None, (before, step, after)):
                each(unpickler)

        return run

    Guarded.dispatch.update({opcode: guarded(Guarded.dispatch[opcode]) for opcode in opcodes})


def _read_bytearray(unpickler: Guarded) -> None:
    """The standard step would allocate whatever length the file claims before it reads."""
    Guarded.dispatch[pickle.BINBYTES8[0]](unpickler)
    unpickler.stack.append(_bytearray(cast(bytes, unpickler.stack.pop())))


def _unneeded(unpickler: Guarded) -> None:
    raise pickle.UnpicklingError("it uses a pickle instruction that no checkpoint needs")


_guard(pickle.REDUCE + pickle.NEWOBJ, lambda u: u.check_call(u.stack[-2], u.stack[-1]))
_guard(pickle.BUILD, lambda u: u.check_target(u.stack[-2], collections.OrderedDict))
_guard(pickle.APPEND, lambda u: u.check_target(u.stack[-2], list))
_guard(pickle.SETITEM, lambda u: u.check_target(u.stack[-3], dict))
_guard(
    pickle.APPENDS + pickle.SETITEMS + pickle.ADDITEMS, lambda u: u.check_target(u.metastack[-1][-1], (list, dict, set))
)
_guard(pickle.TUPLE + pickle.TUPLE1 + pickle.TUPLE2 + pickle.TUPLE3, after=Guarded.weigh_tuple)
_guard(pickle.INST + pickle.OBJ + pickle.NEWOBJ_EX + pickle.EXT1 + pickle.EXT2 + pickle.EXT4, _unneeded)
Guarded.dispatch[pickle.BYTEARRAY8[0]] = _read_bytearray
