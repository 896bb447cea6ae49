"""Reading a pickle without running it, to learn what it will ask for."""

from __future__ import annotations

import pickle
import pickletools
from collections.abc import Callable
from typing import IO, ClassVar, NamedTuple


class Name(NamedTuple):
    """Stands for a class, a function or a constant."""

    module: str
    name: str


class Survey(pickle._Unpickler):
    """Builds only strings, numbers and tuples. It imports, calls and hashes nothing, so any file is safe to survey."""

    stack: list[object]
    dispatch: ClassVar[dict[int, Callable[[Survey], None]]] = dict(pickle._Unpickler.dispatch)  # type: ignore[assignment, arg-type]

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="latin1")
        self.names: list[Name] = []
        self.references: list[object] = []

    def find_class(self, module: str, name: str) -> Name:
        self.names.append(Name(module, name))
        return self.names[-1]

    def persistent_load(self, reference: object) -> None:
        self.references.append(reference)

    def call(self) -> None:
        """PyTorch spells its operators and its layouts as calls."""
        match self.stack[-2:]:
            case Name(_, "getattr"), (Name("torch._C", "_VariableFunctionsClass"), str(name)):
                self.find_class("torch", name)
            case Name("torch.serialization", "_get_layout"), (str(name),):
                self.find_class("torch", name.removeprefix("torch."))
        self.stack[-2:] = [None]


def _skipping(opcode: pickletools.OpcodeInfo) -> Callable[[Survey], None]:
    """A step that takes the operands of `opcode`, and leaves None for its result."""
    operands, takes_mark = opcode.stack_before, pickletools.markobject in opcode.stack_before
    count = operands.index(pickletools.markobject) if takes_mark else len(operands)

    def step(survey: Survey) -> None:
        if opcode.arg:
            opcode.arg.reader(survey)  # type: ignore[arg-type]  # an unpickler has `read` and `readline`
        if takes_mark:
            survey.pop_mark()  # type: ignore[attr-defined]  # the stubs leave out the unpickler's steps
        survey.stack[len(survey.stack) - count :] = [None]

    return step


_SKIPPED = """
    BUILD INST OBJ NEWOBJ NEWOBJ_EX EXT1 EXT2 EXT4 APPEND APPENDS SETITEM SETITEMS ADDITEMS DICT FROZENSET BYTEARRAY8
"""
Survey.dispatch |= {ord(each.code): _skipping(each) for each in pickletools.opcodes if each.name in _SKIPPED.split()}
Survey.dispatch[pickle.REDUCE[0]] = Survey.call
