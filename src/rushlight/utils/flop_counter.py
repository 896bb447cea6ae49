"""Counting the floating-point operations of matrix products and convolutions."""

from __future__ import annotations

import bisect
import contextlib
import math
import sys
import threading
import weakref
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from types import FrameType
from typing import Self, cast

import numpy as np

from ..core.arguments import warn
from ..core.dispatch import Ambient, bind
from ..core.primitive import Primitive
from ..core.tensor import Tensor
from ..levels.graph import Node
from ..library import aten
from ..nn.functional import _convolution
from ..nn.modules.module import Module, register_module_forward_hook, register_module_forward_pre_hook
from ..ops import products
from ..ops.convolution import convolution_input_p, convolution_p, convolution_weight_p
from ..ops.matmul import linear_p, mm_p

__all__ = ["FlopCounterMode"]

_GLOBAL = "Global"


def _callers() -> Iterator[FrameType]:
    """A primitive does not say on whose behalf it runs. The stack does, at no cost to other programs."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def _differentiated() -> Node | None:
    """The node that the backward pass is at, if one is running."""
    owners = (frame.f_locals.get("self") for frame in _callers() if frame.f_code.co_name == "backward")
    return next((owner for owner in owners if isinstance(owner, Node)), None)


def _cost(primitive: Primitive, args: Sequence[object], result: Tensor) -> tuple[Hashable, int] | None:
    """PyTorch's operator for a contraction, and the number of multiplications."""
    if primitive is linear_p or primitive is mm_p:
        x, y = cast(Sequence[Tensor], args[:2])
        name = "addmm" if primitive is linear_p and args[2] is not None else "mm" if y.ndim == 2 else "bmm"
        called = (frame.f_code.co_name for frame in _callers() if frame.f_globals is vars(products))
        name = next((each for each in called if each in ("addmm", "baddbmm")), name)
        return getattr(aten, name), result.numel() * x.shape[-1]
    if primitive in (convolution_p, convolution_input_p, convolution_weight_p):
        first, second = cast(Sequence[Tensor], args[:2])
        roles = {convolution_p: (result, second), convolution_input_p: (first, second)}
        output, filters = roles.get(primitive, (second, result))
        is_forward = _differentiated() is None or any(frame.f_globals is vars(_convolution) for frame in _callers())
        operator = aten.convolution if is_forward else aten.convolution_backward
        return operator, output.numel() * math.prod(filters.shape[1:])
    return None


class _Counter(Ambient):
    """Charges each contraction to the modules that are running, and to those that made the node of a backward pass."""

    rank = -0.5

    def __init__(self, counts: defaultdict[str, Counter[Hashable]]) -> None:
        self.counts, self.thread = counts, threading.get_ident()
        self.names: weakref.WeakKeyDictionary[Module, str] = weakref.WeakKeyDictionary()
        self.running: list[tuple[Module, str]] = []
        self.history = [(0, {_GLOBAL})]  # which modules made the nodes from some number on

    def apply(self, primitive: Primitive, args: Sequence[object]) -> Tensor:
        result = bind(primitive, *args)
        if (cost := _cost(primitive, args, result)) is not None:
            for name in sorted(self._charged()):
                self.counts[name][cost[0]] += 2 * cost[1]
        return result

    def _charged(self) -> set[str]:
        names = {_GLOBAL, *[name for _, name in self.running]}
        if (node := _differentiated()) is not None:
            names |= self.history[bisect.bisect(self.history, node.number, key=lambda entry: entry[0]) - 1][1]
        return names

    def _mark(self, names: set[str]) -> None:
        self.history.append((Node((), np.empty(0)).number, names))

    def enter_module(self, module: Module, args: object) -> None:
        if threading.get_ident() == self.thread:
            if module not in self.names:
                self.names.update({each: path for path, each in module.named_modules(prefix=type(module).__name__)})
            self.running.append((module, self.names[module]))
            self._mark(self._charged())

    def leave_module(self, module: Module, args: object, output: object) -> None:
        if threading.get_ident() == self.thread and self.running and self.running[-1][0] is module:
            self.running.pop()
            self._mark(self._charged() if self.running else {_GLOBAL})


class FlopCounterMode:
    """A block that counts two operations for each multiplication in matrix products, convolutions and attention.

    The backward pass counts too, and so does the meta device, where nothing is computed. With `display`, the end of
    the block prints the table, down to `depth` levels of modules.

    >>> from rushlight.utils.flop_counter import FlopCounterMode
    >>> with FlopCounterMode(display=False) as counter:
    ...     y = torch.ones(10, 20) @ torch.ones(20, 30)
    >>> counter.get_total_flops()
    12000
    """

    def __init__(
        self, mods: Module | list[Module] | None = None, depth: int = 2, display: bool = True,
        custom_mapping: Mapping[Hashable, object] | None = None,
    ) -> None:  # fmt: skip
        if custom_mapping:
            raise NotImplementedError(
                f"FlopCounterMode: rushlight counts primitives, not the operators {list(custom_mapping)}; "
                "leave custom_mapping out, and add their cost to the total"
            )
        if mods is not None:
            warn("FlopCounterMode: every module that runs is counted, so mods can be left out")
        self.depth, self.display = depth, display
        self.flop_counts: defaultdict[str, Counter[Hashable]] = defaultdict(Counter)
        self._exits: list[contextlib.ExitStack] = []

    def __enter__(self) -> Self:
        self.flop_counts.clear()
        self._exits.append(stack := contextlib.ExitStack())
        if len(self._exits) == 1:  # or a block inside itself would count twice
            counter = stack.enter_context(_Counter(self.flop_counts))
            stack.enter_context(register_module_forward_pre_hook(counter.enter_module))
            stack.enter_context(register_module_forward_hook(counter.leave_module, always_call=True))
        return self

    def __exit__(self, *exception: object) -> None:
        self._exits.pop().close()
        if self.display:
            print(self.get_table())

    def _total(self, name: str) -> int:
        return sum(self.flop_counts.get(name, {}).values())

    def get_total_flops(self) -> int:
        """The count of the whole block."""
        return self._total(_GLOBAL)

    def get_flop_counts(self) -> dict[str, dict[Hashable, int]]:
        """The counts by operator: of the whole block, as "Global", and of each module, under a name like "Net.head"."""
        return {name: dict(counts) for name, counts in self.flop_counts.items()}

    def get_table(self, depth: int | None = None) -> str:
        """The counts as text."""
        depth, total = self.depth if depth is None else depth, self.get_total_flops()
        deepest = math.inf if depth is None else depth
        names = sorted(name for name in self.flop_counts if name != _GLOBAL and name.count(".") < deepest)
        indents = {name: name.count(".") for name in names}
        if total not in map(self._total, names):
            indents = {_GLOBAL: 0} | {name: indent + 1 for name, indent in indents.items()}
        unit = min(max((len(str(total)) - 2) // 3, 0), 4)
        rows = [("Module", "FLOP", "% Total")]
        for name, indent in indents.items():
            by_operator = [(f" - {operator}", count) for operator, count in self.flop_counts.get(name, {}).items()]
            rows += [
                (
                    " " * indent + label,
                    f"{count / 1000**unit:.3f}{' KMBT'[unit]}".strip(),
                    f"{count / (total or 1):.2%}",
                )
                for label, count in [(name, self._total(name)), *by_operator]
            ]
        left, middle, right = (max(map(len, column)) for column in zip(*rows))
        rows.insert(1, ("-" * left, "-" * middle, "-" * right))
        return "\n".join(f"{label:<{left}}  {count:>{middle}}  {share:>{right}}" for label, count, share in rows)
