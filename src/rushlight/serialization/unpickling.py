"""Reading the pickle inside a checkpoint: by default, so that it can run no code and exhaust no memory.

This builds on the standard library's Python unpickler, whose steps can be checked one by one.
"""

from __future__ import annotations

import collections
import contextlib
import io
import pickle
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import IO, Any, ClassVar, TypeAlias, cast

from .. import _utils
from ..autograd.variable import Variable
from ..compat import legacy, storage_types
from ..core import attributes, dtypes
from ..core.hooks import RemovableHandle
from ..core.naming import is_ours, module_of
from ..core.tensor import Tensor, repoint
from ..nn.parameter import Buffer, Parameter
from ..ops.create import empty
from ..ops.generator import Generator
from ..storage import TypedStorage, UntypedStorage
from ..variants import quantized
from .errors import CheckpointError, Damaged, NotTheFile, Refused, not_the_file
from .names import RESULTS, ResultType, get_layout, is_pytorchs, module_in_pytorch, resolve
from .survey import Survey

Allowed: TypeAlias = Callable[..., object] | tuple[Callable[..., object], str]
LoadStorage: TypeAlias = Callable[[object], object]
Unpickle: TypeAlias = Callable[[bytes, LoadStorage], object]

MAX_TUPLE_DEPTH = 100  # hashing a tuple recurses in C, and visits a shared member each time it meets it
MAX_TUPLE_WEIGHT = 10_000_000


class _WrongEncoding(UnicodeDecodeError, Refused):
    """Programs catch the first of these, and try another encoding."""


def _latin1(text: str, encoding: str = "latin1") -> bytes:
    """How protocol 2 spells bytes."""
    return text.encode("latin1")


def _bytearray(data: bytes | str = b"", encoding: str = "latin1") -> bytearray:
    return bytearray(_latin1(data) if isinstance(data, str) else memoryview(data))  # never a size to allocate


_TENSOR_TYPES = [kind for kind in vars(legacy).values() if isinstance(kind, legacy._TensorType)]
_TYPES = {kind.__name__: kind for kind in (*_TENSOR_TYPES, *storage_types.BY_DTYPE.values())}
_CONTAINERS = (collections.OrderedDict, collections.Counter, set, frozenset, attributes.Size)
_FUNCTIONS: dict[str, object] = {
    "collections.OrderedDict": collections.OrderedDict, "collections.Counter": collections.Counter,
    "builtins.set": set, "builtins.frozenset": frozenset, "builtins.complex": complex, "builtins.bytes": lambda: b"",
    "builtins.bytearray": _bytearray, "_codecs.encode": _latin1,
    "torch.Size": attributes.Size, "torch.device": attributes.device, "torch.serialization._get_layout": get_layout,
    **{f"torch._tensor._rebuild_from_type{version}": _utils._rebuild_from_type_v2 for version in ("", "_v2")},
    **{f"torch._utils.{name}": value for name, value in vars(_utils).items() if name.startswith("_rebuild_")},
}  # fmt: skip
_CONSTANTS: dict[str, object] = {
    "torch.Tensor": Tensor, "torch.nn.parameter.Parameter": Parameter, "torch.nn.parameter.Buffer": Buffer,
    "torch.storage.UntypedStorage": UntypedStorage, "torch.autograd.variable.Variable": Variable,
    **{f"torch.{name}": value for name, value in (dtypes.BY_NAME | _TYPES).items()},
    **{repr(each): each for each in vars(quantized).values() if isinstance(each, (dtypes.dtype, quantized.qscheme))},
    **{f"torch.cuda.{name}": value for name, value in _TYPES.items()},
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
    module, name = module_of(entry), entry.__qualname__
    if is_ours(entry):
        module = module_in_pytorch(entry, module, name)
    return f"{module}.{name}", entry


class Trusting(pickle._Unpickler):
    """Runs whatever the file names, with ours in place of PyTorch's."""

    stack: list[object]
    runs_other_code = True  # then an error may be that code's, and says nothing of the file

    def __init__(self, file: IO[bytes], load_storage: LoadStorage, options: Mapping[str, object]) -> None:
        super().__init__(file, **{"encoding": "utf-8", **options})  # type: ignore[arg-type]
        self.load_storage = load_storage
        self.find_other: Callable[[str, str], object] | None = None

    def load(self) -> object:
        try:
            return super().load()
        except (pickle.UnpicklingError, EOFError, Damaged, NotTheFile):
            raise
        except Exception as error:
            if self.runs_other_code:
                raise NotTheFile(error) from None
            raise

    def persistent_load(self, reference: object) -> object:
        try:
            return self.load_storage(reference)
        except (pickle.UnpicklingError, Damaged, NotTheFile):
            raise
        except Exception as error:
            raise Damaged(repr(error)) from error

    def find_class(self, module: str, name: str) -> object:
        return resolve(module, name) if is_pytorchs(module) else (self.find_other or super().find_class)(module, name)

    def _decode_string(self, value: bytes) -> object:
        try:
            return super()._decode_string(value)  # type: ignore[misc]  # the stubs leave out the unpickler's steps
        except UnicodeDecodeError as error:
            advice = 'Python 2 saved this file; pass encoding="latin1" to load'
            raise _WrongEncoding(error.encoding, value, error.start, error.end, advice) from None

    def call(self) -> None:
        """The step that calls a function. An early tensor starts as an empty one of its class, which may be a GPU's."""
        match self.stack[-2:]:
            case legacy._TensorType() as kind, ():
                self.stack[-2:] = [empty(0, dtype=kind.dtype)]
            case _:
                super().load_reduce()  # type: ignore[misc]

    def new(self) -> None:
        """The step that makes a bare object. What were classes of tensors once are now mere constructors."""
        if self.stack[-2] is Variable or isinstance(self.stack[-2], legacy._TensorType):
            self.call()
        else:
            super().load_newobj()  # type: ignore[misc]

    def build(self) -> None:
        """The step that gives an object its state, for which PyTorch has some forms of its own."""
        match self.stack[-2:]:
            case Generator() as generator, (_, _, Tensor() as state):
                generator.set_state(state)
            case RemovableHandle() as handle, (hooks, int(key), *_):
                vars(handle).update(_hooks={} if hooks is None else hooks, id=key)
            case Tensor() as x, tuple(state) if type(x).__setstate__ is Tensor.__setstate__:
                _restore_early_tensor(x, state)
            case _:
                super().load_build()  # type: ignore[misc]
                return
        self.stack.pop()

    dispatch: ClassVar = dict(pickle._Unpickler.dispatch)
    dispatch.update({pickle.REDUCE[0]: call, pickle.NEWOBJ[0]: new, pickle.BUILD[0]: build})  # type: ignore[dict-item]


def _restore_early_tensor(x: Tensor, state: tuple[object, ...]) -> None:
    """Up to 0.3, a tensor's state was its place in a storage, and a variable's was its flags, perhaps with its data."""
    match state:
        case storage, int(offset), tuple(size), tuple(stride):
            repoint(x, _utils._rebuild_tensor(cast(TypedStorage, storage), offset, size, stride))
        case Tensor() as data, _, _, int(requires_grad), _:
            repoint(x, data.detach()).requires_grad_(bool(requires_grad))
        case int(requires_grad), _, _:
            x.requires_grad_(bool(requires_grad))
        case _:
            raise Damaged("a tensor has a state of an unknown form")


Step: TypeAlias = Callable[["Guarded"], None]


class Guarded(Trusting):
    """Builds only tensors, plain containers, and what `add_safe_globals` allows."""

    dispatch: ClassVar[dict[int, Step]] = dict(Trusting.dispatch)  # type: ignore[assignment, arg-type]
    metastack: list[list[object]]
    runs_other_code = False

    def __init__(self, file: IO[bytes], load_storage: LoadStorage, options: Mapping[str, object]) -> None:
        super().__init__(file, load_storage, options)
        self.allowed = dict(map(_with_name, _allowed))
        self.tuples: dict[int, tuple[int, int, object]] = {}  # by id: depth, weight, and the tuple, to keep its id

    def find_class(self, module: str, name: str) -> object:
        if module == RESULTS:
            return resolve(module, name)
        path = f"{'builtins' if module == '__builtin__' else module}.{name}"
        for table in _FUNCTIONS, _CONSTANTS, self.allowed:
            if path in table:
                self.runs_other_code |= table is self.allowed
                return table[path]
        raise _refusal(path, name)

    def is_allowed(self, value: object) -> bool:
        return any(value is each for each in self.allowed.values())

    def check_call(self, function: object, args: object) -> None:
        is_known = isinstance(function, ResultType) or any(function is each for each in _FUNCTIONS.values())
        if not is_known and not self.is_allowed(function) and not _wraps_tensor(function, args):
            raise pickle.UnpicklingError(f"it calls a {type(function).__name__} that is no known function")
        if not isinstance(args, tuple) or (function in _CONTAINERS and any(isinstance(arg, Tensor) for arg in args)):
            raise pickle.UnpicklingError("it calls a function with the wrong arguments")

    def check_target(self, target: object, kinds: type | tuple[type, ...]) -> None:
        if isinstance(target, kinds) or self.is_allowed(kind := type(target)):
            return
        if self.runs_other_code:  # which made this, as NumPy's dtype makes a Float64DType
            raise _refusal(f"{kind.__module__}.{kind.__qualname__}", kind.__qualname__)
        raise pickle.UnpicklingError(f"it changes a {kind.__name__}, which is no container")

    def check_build(self) -> None:
        target, state = self.stack[-2:]
        if not (type(target) in (Tensor, Parameter) and isinstance(state, tuple)):
            self.check_target(target, collections.OrderedDict)

    def weigh_tuple(self) -> None:
        made = self.stack[-1]
        assert isinstance(made, tuple)
        members = [self.tuples.get(id(member), (0, 1)) for member in made]
        depth, weight = 1 + max([each[0] for each in members], default=0), 1 + sum([each[1] for each in members])
        if depth > MAX_TUPLE_DEPTH or weight > MAX_TUPLE_WEIGHT:
            raise pickle.UnpicklingError(f"its tuples nest more than {MAX_TUPLE_DEPTH} deep, or are too large")
        self.tuples[id(made)] = depth, weight, made


def _refusal(path: str, name: str) -> Refused:
    return Refused(
        f"load: the file asks for {path}, which weights_only=True does not allow, since it could run any code. If you "
        f"trust the file, allow it with rushlight.serialization.add_safe_globals([{name}]), or pass "
        "weights_only=False, as a whole pickled model needs"
    )


def _wraps_tensor(function: object, args: object) -> bool:
    """Whether a call is how early PyTorch made a tensor. With other arguments, these would allocate any size."""
    match args:
        case () | (Tensor(),) | (Tensor(), bool()) if function is Parameter or function is Variable:
            return True
    return isinstance(args, tuple) and not args and isinstance(function, legacy._TensorType)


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
_guard(pickle.BUILD, Guarded.check_build)
_guard(pickle.APPEND, lambda u: u.check_target(u.stack[-2], list))
_guard(pickle.SETITEM, lambda u: u.check_target(u.stack[-3], dict))
_guard(
    pickle.APPENDS + pickle.SETITEMS + pickle.ADDITEMS, lambda u: u.check_target(u.metastack[-1][-1], (list, dict, set))
)
_guard(pickle.TUPLE + pickle.TUPLE1 + pickle.TUPLE2 + pickle.TUPLE3, after=Guarded.weigh_tuple)
_guard(pickle.INST + pickle.OBJ + pickle.NEWOBJ_EX + pickle.EXT1 + pickle.EXT2 + pickle.EXT4, _unneeded)
Guarded.dispatch[pickle.BYTEARRAY8[0]] = _read_bytearray


def plain_value(file: IO[bytes]) -> Any:
    """The next of the small pickles in which the older formats keep their tables."""
    return Guarded(file, lambda reference: None, {"encoding": "latin1"}).load()


def unpickle(
    data: bytes, load_storage: LoadStorage, *, guarded: bool, module: object, options: Mapping[str, object]
) -> object:
    """The object in a checkpoint's pickle."""
    standard = {name: options[name] for name in ("encoding", "errors", "fix_imports") if name in options}
    unpickler = (Guarded if guarded else Trusting)(io.BytesIO(data), load_storage, standard)
    try:
        if (theirs := getattr(module, "Unpickler", pickle.Unpickler)) is pickle.Unpickler:
            return unpickler.load()
        return _load_within(theirs, unpickler, data, options)
    except (Refused, NotTheFile):
        _require_support(data, getattr(unpickler, "allowed", ()))
        raise


def _load_within(theirs: type[pickle.Unpickler], ours: Trusting, data: bytes, options: Mapping[str, object]) -> object:
    """Let another module's unpickler find the names that are not PyTorch's, and have its say on the result.

    It reads a pickle of the same protocol that holds nothing but one reference, which ours answers.
    """

    def persistent_load(host: pickle.Unpickler, reference: None) -> object:
        ours.find_other = host.find_class
        return ours.load()

    stub = (data[:2] if data.startswith(pickle.PROTO) else b"") + pickle.NONE + pickle.BINPERSID + pickle.STOP
    with not_the_file():
        host = type("Unpickler", (theirs,), {"persistent_load": persistent_load})(io.BytesIO(stub), **options)
    return host.load()


def _require_support(data: bytes, allowed: Container[str]) -> None:
    """If a pickle names something of PyTorch's that we lack, that is the thing to say: no permission would help."""
    survey = Survey(io.BytesIO(data))
    with contextlib.suppress(Exception):  # the names before any damage count all the same
        survey.load()
    for module, name in dict.fromkeys(survey.names):
        if is_pytorchs(module) and f"{module}.{name}" not in allowed:
            try:
                resolve(module, name)
            except CheckpointError as error:
                raise error from None
