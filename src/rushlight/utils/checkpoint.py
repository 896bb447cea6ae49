"""Activation checkpointing: forget what a function saved for the backward pass, and compute it again when needed.

The graph itself stays, so hooks, `autograd.grad` and higher derivatives work as they do without a checkpoint.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from ..amp import _as_now
from ..autograd.modes import enable_grad
from ..autograd.saving import packing
from ..core.dispatch import is_recording
from ..core.interception import as_user
from ..core.tensor import Storage, Tensor, storage_of
from ..func.trees import leaves
from ..levels.graph import Edges, Node, Recorder, Step, modified_error, released_error
from ..levels.reverse import TAPE
from ..ops.generator import get_rng_state, set_rng_state
from ..random import fork_rng

__all__ = [
    "CheckpointError", "checkpoint", "checkpoint_sequential", "detach_variable", "get_device_states", "noop_context_fn",
    "set_device_states",
]  # fmt: skip

_Result = TypeVar("_Result")
_Context = contextlib.AbstractContextManager[object]


class CheckpointError(RuntimeError):
    """A checkpointed function did something else the second time."""


def noop_context_fn() -> tuple[_Context, _Context]:
    """Two contexts that do nothing."""
    return contextlib.nullcontext(), contextlib.nullcontext()


def detach_variable(inputs: tuple[object, ...]) -> tuple[object, ...]:
    """The same values, with each tensor as a new leaf that requires grad if it did."""
    return tuple(x.detach().requires_grad_(x.requires_grad) if isinstance(x, Tensor) else x for x in inputs)


def get_device_states(*args: object) -> tuple[list[int], list[Tensor]]:
    """The accelerators that the tensors lie on, and the states of their generators: two empty lists."""
    return [], []


def set_device_states(devices: Sequence[int], states: Sequence[Tensor], *, device_type: str | None = None) -> None:
    """Take back what `get_device_states` gave."""
    if devices:
        raise RuntimeError(f"set_device_states: rushlight has no accelerators {list(devices)}; pass an empty list")


def _traced(run: Callable[[], _Result]) -> tuple[_Result, list[Step]]:
    """The result of `run`, and the steps on the way to it that saved tensors, oldest first."""
    start = Node((), np.empty(0)).number
    hooks, packing.hooks = packing.hooks, ()  # what is forgotten needs no packing
    try:
        result = run()
    finally:
        packing.hooks = hooks
    outputs = [y for y in leaves(result) if isinstance(y, Tensor)]
    if any((trace := y._family.trace) and trace[0] is not TAPE and not trace[0].is_variant for y in outputs):
        raise RuntimeError("checkpoint: does not work under a func transform; call the function directly there")
    waiting, found = TAPE.peel_all(outputs)[1], set()
    while waiting:
        if (node := waiting.pop()) is not None and node.number > start and node not in found:
            found.add(node)
            waiting.extend(node.edges)
    return result, sorted([n for n in found if type(n) is Step and n.versions], key=lambda step: step.number)


def _outline(steps: list[Step]) -> list[str]:
    return [f"{step.operator} -> {step.dtype}{list(step.shape)}" for step in steps]


class _Replay:
    """Runs the function again, and hands each step what its twin saved."""

    def __init__(self, run: Callable[[], object], inputs: object, preserve_rng_state: bool, debug: bool) -> None:
        self.run, self.debug, self.rng = run, debug, get_rng_state() if preserve_rng_state else None
        self.inputs = [(storage_of(x), x._version) for x in leaves(inputs) if isinstance(x, Tensor)]
        self.autocast = _as_now()
        self.outline: list[str] = []
        self.saved: dict[int, tuple[list[object] | None, list[tuple[Storage, int]]]] = {}

    def take(self, position: int) -> tuple[list[object] | None, list[tuple[Storage, int]]]:
        if position not in self.saved:
            self.saved = {place: (step.saved, step.versions) for place, step in enumerate(self._run_again())}
        return self.saved.pop(position)

    def _run_again(self) -> list[Step]:
        for storage, version in self.inputs:
            if storage.version != version:
                raise modified_error("checkpoint", storage, version)
        with fork_rng(enabled=self.rng is not None), enable_grad(), self.autocast:
            if self.rng is not None:
                set_rng_state(self.rng)
            steps = as_user(_traced, self.run)[1]
        if (outline := _outline(steps)) != self.outline:
            detail = f"they were {self.outline} and are {outline}" if self.debug else "debug=True lists them"
            raise CheckpointError(
                f"checkpoint: the function ran other operators the second time ({detail}); make it repeatable"
            )
        return steps


class _Forgetful(Step):
    """A step that holds its values only while its rules run."""

    replay: _Replay | None
    position: int
    expected: list[int]  # the versions of the tensors that it first saved: a parameter may have changed since

    def backward(self, grad: Tensor, wanted: Edges, recorder: Recorder) -> Sequence[Tensor | None]:
        if self.replay is None:
            raise released_error(self.operator)
        self.saved, versions = self.replay.take(self.position)
        self.versions = [(storage, version) for (storage, _), version in zip(versions, self.expected)]
        try:
            return super().backward(grad, wanted, recorder)
        finally:
            super().release()

    def release(self) -> None:
        self.replay = None


def checkpoint(
    function: Callable[..., _Result], *args: object, use_reentrant: bool | None = None,
    context_fn: Callable[[], tuple[_Context, _Context]] = noop_context_fn, determinism_check: str = "default",
    debug: bool = False, early_stop: bool = True, preserve_rng_state: bool = True, **kwargs: object,
) -> _Result:  # fmt: skip
    """`function(*args, **kwargs)`, keeping only the arguments for the backward pass, which calls it again.

    The second call sees the same random numbers, and `context_fn` gives a context for each call. `use_reentrant`,
    `early_stop` and `determinism_check` choose between PyTorch's implementations. Here there is one: it runs the whole
    function, always checks that it did the same, and reaches parameters even if no argument requires grad.
    """
    if determinism_check not in ("default", "none"):
        raise ValueError(f'checkpoint: determinism_check is {determinism_check!r}; pass "default" or "none"')
    first, second = context_fn()

    def run(context: _Context) -> _Result:
        with context:
            return function(*args, **kwargs)

    if not is_recording():
        return run(first)
    replay = _Replay(functools.partial(run, second), (args, kwargs), preserve_rng_state, debug)
    result, steps = _traced(functools.partial(run, first))
    replay.outline = _outline(steps)
    for position, step in enumerate(steps):
        vars(step).update(replay=replay, position=position, expected=[version for _, version in step.versions])
        step.release()
        step.__class__ = _Forgetful  # other nodes point to this very object
    return result


def checkpoint_sequential(
    functions: Iterable[Callable[[Any], Any]], segments: int, input: object, use_reentrant: bool | None = None, *,
    preserve_rng_state: bool = True,
) -> Any:  # fmt: skip
    """Run layers in order, as `segments` stretches of which all but the last are checkpointed."""
    layers = list(functions)
    if not 1 <= segments <= len(layers):
        raise ValueError(
            f"checkpoint_sequential: segments is {segments}; pass 1 to {len(layers)}, the number of layers"
        )

    def run(start: int, stop: int | None, x: object) -> object:
        return functools.reduce(lambda value, layer: layer(value), layers[start:stop], x)

    size = len(layers) // segments
    last = size * (segments - 1)
    for start in range(0, last, size):
        input = checkpoint(run, start, start + size, input, preserve_rng_state=preserve_rng_state)
    return run(last, None, input)
