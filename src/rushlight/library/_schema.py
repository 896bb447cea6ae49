"""An operator's schema, such as "(Tensor(a!) x, int n=1, *, float? eps=None) -> Tensor"."""

from __future__ import annotations

import ast
import collections.abc
import importlib
import inspect
import math
import numbers
import re
import types
import typing
from collections.abc import Callable, Iterable
from inspect import Parameter

import numpy as np

from ..core import attributes
from ..core.attributes import device
from ..core.dtypes import BY_NAME, dtype
from ..core.tensor import Tensor

__all__ = ["infer_schema"]

_TYPES = {
    Tensor: "Tensor",
    int: "SymInt",
    float: "float",
    bool: "bool",
    str: "str",
    dtype: "ScalarType",
    device: "Device",
}
_NUMBERS: dict[str, type] = {
    "int": int, "SymInt": int, "bool": int, "float": numbers.Real, "Scalar": numbers.Number,
}  # fmt: skip
_NAMED_DEFAULTS = {"Mean": 1, "contiguous_format": attributes.contiguous_format, "strided": attributes.strided}
_ARGUMENT = re.compile(r"\*|(\w+(?:\([^)]*\))?[^\s,]*)\s+(\w+)(?:\s*=\s*(\[[^]]*]|\"[^\"]*\"|'[^']*'|[^,]+))?")


class Schema:
    def __init__(self, name: str, text: str) -> None:
        if (parts := re.fullmatch(r"\s*\((.*)\)\s*->\s*(.+)", text, re.DOTALL)) is None:
            raise RuntimeError(f'{name}: cannot read the schema {text!r}; write one such as "(Tensor x) -> Tensor"')
        self.text, self.mutated, self.types = f"{name}{text}", list[str](), dict[str, str]()
        parameters, is_keyword_only = [], False
        for found in _ARGUMENT.finditer(parts[1]):
            if found[0] == "*":
                is_keyword_only = True
                continue
            type_name, argument, default = found.groups()
            kind = Parameter.KEYWORD_ONLY if is_keyword_only else Parameter.POSITIONAL_OR_KEYWORD
            parameters.append(Parameter(argument, kind, default=_value(default) if default else Parameter.empty))
            self.mutated += [argument] * ("!" in type_name)
            self.types[argument] = re.sub(r"\(.*\)", "", type_name)
        self.signature = inspect.Signature(parameters)

    def __str__(self) -> str:
        return self.text


def _value(text: str) -> object:
    text = text.strip()
    return BY_NAME.get(text) or _NAMED_DEFAULTS.get(text) or ast.literal_eval(text)


def fits(value: object, type_name: str, exactly: bool = False) -> bool:
    """Whether an argument is of a schema's type. Unless `exactly`, a tensor of one element passes for its number."""
    if type_name.endswith("?"):
        return value is None or fits(value, type_name[:-1], exactly)
    if type_name.endswith("]"):
        member, _, length = type_name[:-1].rpartition("[")
        if isinstance(value, (list, tuple)):
            return all(fits(each, member, exactly) for each in value)
        return bool(length) and fits(value, member, exactly)  # one number stands for all of an `int[2]`
    if isinstance(value, np.generic) or (isinstance(value, Tensor) and type_name in _NUMBERS and not exactly):
        return math.prod(value.shape) == 1 and fits(value.item(), type_name)
    return isinstance(value, (_NUMBERS | {"Tensor": Tensor, "str": str}).get(type_name, object))


def _spelled(annotation: object, what: str) -> str:
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        if set(parts) - {types.NoneType} == {int, float, bool}:
            return "Scalar" + "?" * (types.NoneType in parts)
        if len(parts) == 2 and types.NoneType in parts:
            return _spelled(parts[parts[0] is types.NoneType], what) + "?"
    elif origin in (list, collections.abc.Sequence):
        return _spelled(parts[0], what) + "[]"
    elif isinstance(annotation, type) and annotation in _TYPES:
        return _TYPES[annotation]
    raise ValueError(
        f"infer_schema: {what} is annotated with {'nothing' if annotation is Parameter.empty else annotation}; "
        "use Tensor, a number, str, dtype or device, or an Optional or a Sequence of one"
    )


def infer_schema(
    prototype_function: Callable[..., object], /, *, mutates_args: str | Iterable[str], op_name: str | None = None
) -> str:
    """The schema of a function with annotations. `mutates_args` names the tensors that it writes, or is "unknown"."""
    if isinstance(mutates_args, str) and mutates_args != "unknown":
        raise ValueError(f'infer_schema: mutates_args is {mutates_args!r}; pass a tuple of names, or "unknown"')
    names = {"Tensor": Tensor, "torch": importlib.import_module("rushlight"), **vars(typing)}
    names |= getattr(inspect.unwrap(prototype_function), "__globals__", {})
    signature, arguments = inspect.signature(prototype_function, globals=names, eval_str=True), list[str]()
    mutated = set() if mutates_args == "unknown" else set(mutates_args)
    for position, (name, parameter) in enumerate(signature.parameters.items()):
        if parameter.kind not in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
            raise ValueError(f"infer_schema: {parameter} is starred or positional-only; give each argument a name")
        kind = _spelled(parameter.annotation, name)
        if kind.startswith("Tensor") and (name in mutated or mutates_args == "unknown"):
            kind = kind.replace("Tensor", f"Tensor(a{position}!)")
            mutated.discard(name)
        arguments += ["*"] * (parameter.kind is Parameter.KEYWORD_ONLY and "*" not in arguments)
        arguments.append(f"{kind} {name}{_default(parameter.default)}")
    if mutated:
        raise ValueError(f"infer_schema: mutates_args names {sorted(mutated)}, which are no tensors; drop them")
    return f"{op_name or ''}({', '.join(arguments)}) -> {_results(signature.return_annotation)}"


def _default(value: object) -> str:
    if isinstance(value, (str, device)):
        return f'="{value}"'
    return "" if value is Parameter.empty else f"={value._name if isinstance(value, dtype) else value}"


def _results(annotation: object) -> str:
    if annotation is None or typing.get_origin(annotation) is tuple:
        return f"({', '.join(_spelled(each, 'a result') for each in typing.get_args(annotation))})"
    return _spelled(annotation, "the result")
