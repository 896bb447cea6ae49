"""`export`, and the program that it gives."""

from __future__ import annotations

import copy
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import NoReturn, Self

from .._compile.compiled import disable
from ..amp import autocast, get_autocast_dtype, is_autocast_enabled
from ..core.dispatch import is_recording
from ..core.dtypes import get_default_dtype
from ..core.tensor import Tensor
from ..func.trees import Tree
from ..kernels.strides import memory_order
from ..nn import Module, Parameter
from ._constants import Constants
from ._copies import own_copy, state_of, tensors_of, working_copy
from ._exporter import refuse_write
from ._inputs import Inputs
from ._plan import Plan

_MOST_PLANS = 16


class ExportedProgram:
    """What `export` gives. Call its `module()`."""

    def __init__(self, model: Module, inputs: Inputs, example: tuple[tuple[Tree, ...], dict[str, Tree]]) -> None:
        self._inputs, self.example_inputs = inputs, example
        self._model = own_copy(model)
        self._constants = Constants(tensors_of(self._model))
        self._autocast = get_autocast_dtype("cpu"), is_autocast_enabled("cpu")
        self._default_dtype = get_default_dtype()
        self._plans: dict[Hashable, Plan] = {}  # from the least to the most recently used
        self._planning = threading.RLock()

    def module(self, check_guards: bool = True) -> Module:
        """A module that replays the program. It always checks its inputs, since its kernels do not."""
        return _Replay(self)

    @property
    def state_dict(self) -> dict[str, Tensor]:
        """A copy of the weights that it was exported with."""
        return copy.deepcopy(self._model.state_dict())

    def __call__(self, *args: object, **kwargs: object) -> NoReturn:
        raise RuntimeError("ExportedProgram: it cannot be called itself; call its module()")

    def __deepcopy__(self, memo: object) -> Self:
        return self  # it never changes

    def __reduce__(self) -> NoReturn:
        save(self, "")

    def _plan_for(self, tensors: Sequence[Tensor]) -> Plan:
        key = tuple([(x.shape, *memory_order(x.shape, x._data.strides)) for x in tensors])
        with self._planning:
            self._plans[key] = plan = self._plans.pop(key, None) or self._new_plan(tensors)
            if len(self._plans) > _MOST_PLANS:
                del self._plans[next(iter(self._plans))]
        return plan

    @disable
    def _new_plan(self, tensors: Sequence[Tensor]) -> Plan:
        if get_default_dtype() is not self._default_dtype:
            raise RuntimeError(f"export: a new size needs the default dtype of the export; set {self._default_dtype}")
        model = working_copy(self._model)  # each size starts from the same Python state
        before = [(x, x._data) for x in state_of(model)]

        def call(pending: list[Tensor]) -> Tree:
            args, kwargs = self._inputs.arguments(pending)
            with autocast("cpu", *self._autocast):
                result = model(*args, **kwargs)
            for x, (old, data) in zip(state_of(model), before):
                if x is not old or x._data is not data:
                    refuse_write(old)
            return result

        return Plan(type(model).__name__, call, tensors, self._constants)


class _Replay(Module):
    def __init__(self, program: ExportedProgram) -> None:
        super().__init__()
        self._program, self.training = program, False

    def forward(self, *args: Tree, **kwargs: Tree) -> Tree:
        tensors = self._program._inputs.tensors(args, kwargs)
        if is_recording() and any(x.requires_grad for x in tensors):
            raise RuntimeError("export: an input requires grad, but a program is for inference; detach() it")
        return self._program._plan_for(tensors)(tensors)

    def train(self, mode: bool = True) -> Self:
        if mode:
            raise NotImplementedError("train: an exported program is for inference; train the model, and export again")
        return self

    def named_parameters(self, *args: Tree, **kwargs: Tree) -> Iterator[tuple[str, Parameter]]:
        """Copies, for programs that look at their dtype or count them."""
        return ((name, copy.deepcopy(x)) for name, x in self._program._model.named_parameters(*args, **kwargs))

    def _save_to_state_dict(self, destination: dict[str, Tensor], prefix: str, keep_vars: bool) -> None:
        destination.update({prefix + name: x for name, x in self._program.state_dict.items()})

    def _load_from_state_dict(self, *args: object) -> NoReturn:
        raise NotImplementedError("load_state_dict: a program's weights are fixed; load the model's, and export again")

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        if any(fn(x) is not x for x in tensors_of(self._program._model)):
            raise NotImplementedError("to: a program's weights are fixed; convert the model, and export again")
        return self


def export(
    mod: Module, args: tuple[Tree, ...], kwargs: Mapping[str, Tree] | None = None, *, dynamic_shapes: Tree = None,
    strict: bool = False, preserve_module_call_signature: tuple[str, ...] = (),
    prefer_deferred_runtime_asserts_over_guards: bool = False,
) -> ExportedProgram:  # fmt: skip
    """A program that does what a copy of the module does to inputs like these, without running its Python.

    `dynamic_shapes` marks sizes that may vary, as in `{"x": {0: Dim("batch")}}`; each new size is traced and planned at
    its first call. `strict` and the last option choose among PyTorch's tracers, and here there is one.

    >>> model = torch.nn.Sequential(torch.nn.Linear(4, 2), torch.nn.ReLU())
    >>> program = torch.export.export(model, (torch.ones(3, 4),), dynamic_shapes=[{0: torch.export.Dim("batch")}])
    >>> program.module()(torch.ones(5, 4)).shape
    torch.Size([5, 2])
    """
    if not isinstance(mod, Module):
        raise ValueError(f"export: got a {type(mod).__name__}; pass a Module, whose forward may call it")
    if not isinstance(args, tuple):
        raise RuntimeError(f"export: args is a {type(args).__name__}; pass a tuple of example arguments")
    if preserve_module_call_signature:
        raise NotImplementedError("export: a program has no submodules; drop preserve_module_call_signature")
    example = args, dict(kwargs or {})
    inputs = Inputs(mod.forward, *example, dynamic_shapes)
    program = ExportedProgram(mod, inputs, example)
    program._plan_for(inputs.tensors(*example))
    return program


def save(ep: ExportedProgram, f: object, **options: object) -> NoReturn:
    """Raises: programs cannot be saved."""
    raise NotImplementedError("export.save: a program cannot be saved; save the model's state_dict(), and export again")


def load(f: object, **options: object) -> NoReturn:
    """Raises: programs cannot be loaded."""
    raise NotImplementedError("export.load: a program cannot be loaded; load the model's state_dict(), and export it")
