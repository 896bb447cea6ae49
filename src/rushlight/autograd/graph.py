"""Looking into the graph: what it saves, and when gradients arrive."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ..core.dispatch import Ambient, bind
from ..core.hooks import RemovableHandle
from ..core.primitive import Primitive
from ..core.tensor import Tensor, storage_of
from ..levels.graph import Edges, Node, Recorder, Step, released_error, this_pass
from ..levels.reverse import history_of
from .saving import Packed, pack, packing

__all__ = [
    "Node", "allow_mutation_on_saved_tensors", "disable_saved_tensors_hooks", "increment_version",
    "register_multi_grad_hook", "save_on_cpu", "saved_tensors_hooks",
]  # fmt: skip


class _PackedStep(Step):
    """A step whose saved tensors are in the user's keeping."""

    packed: list[object] | None

    def backward(self, grad: Tensor, wanted: Edges, recorder: Recorder) -> Sequence[Tensor | None]:
        if self.packed is None:
            raise released_error(self.operator)
        self.saved = [value.unpack() if isinstance(value, Packed) else value for value in self.packed]
        try:
            return super().backward(grad, wanted, recorder)
        finally:
            self.saved = None

    def release(self) -> None:
        self.packed = None


class saved_tensors_hooks(Ambient):
    """A block in which the graph keeps `pack_hook(tensor)` for each tensor that it saves. `unpack_hook` undoes that.

    >>> x = torch.ones(2, requires_grad=True)
    >>> with torch.autograd.graph.saved_tensors_hooks(torch.Tensor.half, torch.Tensor.float):
    ...     y = (x * x).sum()
    >>> torch.autograd.grad(y, x)
    (tensor([2., 2.]),)
    """

    rank = math.inf

    def __init__(self, pack_hook: Callable[[Tensor], object], unpack_hook: Callable[[Any], Tensor]) -> None:
        self.pack_hook, self.unpack_hook = pack_hook, unpack_hook

    def __enter__(self) -> None:  # type: ignore[override]
        if packing.refusal is not None:
            raise RuntimeError(packing.refusal)
        packing.hooks += ((self.pack_hook, self.unpack_hook),)
        super().__enter__()

    def __exit__(self, *exception: object) -> None:
        super().__exit__()
        packing.hooks = packing.hooks[:-1]

    def apply(self, primitive: Primitive, args: Sequence[object]) -> Tensor:
        result = bind(primitive, *args)
        step = history[1] if (history := history_of(result)) else None
        if type(step) is Step and step.saved and step.versions and packing.hooks:
            vars(step)["packed"] = [pack(value) if isinstance(value, Tensor) else value for value in step.saved]
            step.release()
            step.__class__ = _PackedStep  # the result points to this very object
        return result


class save_on_cpu(saved_tensors_hooks):
    """A block in which saved tensors are kept on the CPU, where they are already."""

    def __init__(self, pin_memory: bool = False, device_type: str = "cuda") -> None:
        super().__init__(lambda x: x, lambda x: x)


def allow_mutation_on_saved_tensors() -> saved_tensors_hooks:
    """A block in which the graph saves copies, so that writing to a tensor does no harm to the backward pass."""
    return saved_tensors_hooks(Tensor.clone, lambda x: x)


@contextlib.contextmanager
def disable_saved_tensors_hooks(error_message: str) -> Iterator[None]:
    """A block in which `saved_tensors_hooks` raises RuntimeError with this message."""
    if packing.hooks:
        raise RuntimeError(error_message)
    before, packing.refusal = packing.refusal, error_message
    try:
        yield
    finally:
        packing.refusal = before


def increment_version(tensor: Tensor | Iterable[Tensor]) -> None:
    """Tell autograd of a write that it could not see, such as one through NumPy."""
    for x in [tensor] if isinstance(tensor, Tensor) else tensor:
        storage_of(x).version += 1


class _Handles:
    def __init__(self, handles: Sequence[RemovableHandle]) -> None:
        self.handles = handles

    def remove(self) -> None:
        """Remove the hook from all its tensors."""
        for handle in self.handles:
            handle.remove()


def register_multi_grad_hook(tensors: Sequence[Tensor], fn: Callable[[Any], None], *, mode: str = "all") -> _Handles:
    """Call `fn` once in a backward pass: with the gradients of all the tensors, or for "any" with the first of them.

    A tensor that the pass does not reach has None, and then the call comes when the pass ends.
    """
    if mode not in ("all", "any"):
        raise ValueError(f'register_multi_grad_hook: mode is {mode!r}; pass "all" or "any"')
    positions = range(len(tensors))

    def finish(arrived: dict[int, Tensor]) -> None:
        if mode == "all" and len(arrived) < len(positions):
            fn([*map(arrived.get, positions)])

    def hook(position: int, grad: Tensor) -> None:
        (arrived := this_pass.notes.setdefault(finish, {}))[position] = grad
        if len(arrived) == (1 if mode == "any" else len(positions)):
            fn(grad if mode == "any" else [*map(arrived.get, positions)])

    return _Handles([x.register_hook(functools.partial(hook, position)) for position, x in enumerate(tensors)])
