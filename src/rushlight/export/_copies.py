"""Copies of a model that share nothing with it, or only its tensors' memory."""

from __future__ import annotations

import copy
import itertools
import threading
from collections.abc import Callable, Mapping
from types import CellType, FunctionType
from typing import TypeVar

from ..core.instances import instance_of
from ..core.tensor import Tensor
from ..nn import Module

_Key = TypeVar("_Key")

_LOCKS = type(threading.Lock()), type(threading.RLock())


def state_of(model: Module) -> list[Tensor]:
    return [*model.parameters(), *model.buffers()]


def tensors_of(model: Module) -> list[Tensor]:
    attributes = itertools.chain(*[vars(each).values() for each in model.modules()])
    return [*state_of(model), *[x for x in attributes if isinstance(x, Tensor)]]


def own_copy(model: Module) -> Module:
    return _copied(model, lambda x: None if x.is_leaf else x.detach().clone())


def working_copy(model: Module) -> Module:
    def handle(x: Tensor) -> Tensor:
        vars(new := instance_of(type(x), x.detach())).update(vars(x))
        return new.requires_grad_(x.requires_grad)

    return _copied(model, handle)


def _copied(model: Module, stand_in: Callable[[Tensor], Tensor | None]) -> Module:
    """A deep copy, but for locks, and for the tensors that have a stand-in."""
    memo: dict[int, object] = {id(x): y for x in tensors_of(model) if (y := stand_in(x)) is not None}
    memo |= {id(x): x for each in model.modules() for x in vars(each).values() if isinstance(x, _LOCKS)}
    try:
        new = copy.deepcopy(model, memo)
    except TypeError as error:
        raise TypeError(f"export: the model cannot be copied ({error}); keep that object outside it") from error
    for module in new.modules():
        vars(module).update(_rebound(vars(module), memo))
        for hooks in module._forward_hooks, module._forward_pre_hooks:
            hooks.update(_rebound(hooks, memo))
    return new


def _rebound(table: Mapping[_Key, object], copies: dict[int, object]) -> dict[_Key, FunctionType]:
    return {key: _closed_over(x, copies) for key, x in table.items() if type(x) is FunctionType}


def _closed_over(function: FunctionType, copies: dict[int, object]) -> FunctionType:
    """`deepcopy` leaves a closure such as `lambda x: self.layer(x)` with the original."""

    def moved(cell: CellType) -> CellType:
        is_copied = cell != CellType() and id(cell.cell_contents) in copies
        return CellType(copies[id(cell.cell_contents)]) if is_copied else cell

    cells = tuple(map(moved, function.__closure__ or ()))
    new = FunctionType(function.__code__, function.__globals__, function.__name__, function.__defaults__, cells)
    new.__kwdefaults__ = function.__kwdefaults__
    vars(new).update(vars(function))
    return function if all(a is b for a, b in zip(cells, function.__closure__ or ())) else new
