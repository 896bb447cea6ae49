"""The graph that reverse mode records, and the walk back through it.

Edges point from a result to its operands and never the other way, so a graph has no cycles and goes when its last
tensor does. Nodes are numbered as they are made, so counting down visits each one after all its consumers.
"""

from __future__ import annotations

import functools
import itertools
import operator
import os
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from ..core.attributes import strided
from ..core.dispatch import Level, unobserved
from ..core.dtypes import FROM_NUMPY
from ..core.hooks import RemovableHandle, add_hook
from ..core.interception import as_user, calls
from ..core.precision import widened_all
from ..core.primitive import POINTWISE, BoundRule, Primitive, quiet
from ..core.replay import fused, replayed
from ..core.tensor import SOLITARY, Array, Shape, Storage, Tensor, beside, family_of, storage_of
from ..core.variant import variant_of
from ..kernels.strides import is_dense
from ..ops.reduce import summed_to
from ..ops.slicing import slice_p

if TYPE_CHECKING:
    from traceback import StackSummary

    from ..ops.window import Window

Hook: TypeAlias = Callable[[Tensor], Tensor | None]
Grads: TypeAlias = tuple[Tensor | None, ...]
NodeHook: TypeAlias = Callable[..., Grads | None]
Edges: TypeAlias = "Sequence[Node | None]"
Recorder: TypeAlias = "Level[Node] | None"  # the level that is to record the backward pass itself, if any

_numbers = itertools.count()
_by_age = operator.attrgetter("number")
_dying: deque[dict[str, object]] = deque()


class _Pass(threading.local):
    """Hooks may gather gradients during a backward pass, under a function that gets them when it ends."""

    def __init__(self) -> None:
        self.notes: dict[Callable[[dict[int, Tensor]], None], dict[int, Tensor]] = {}


this_pass = _Pass()


class Anomalies:
    """The switches of `detect_anomaly`. They hold for all threads."""

    traced = False
    check_nan = False


class Watcher:
    """The hooks on a node."""

    def __init__(self) -> None:
        self.before: dict[int, NodeHook] = {}
        self.after: dict[int, NodeHook] = {}

    def through(self, hooks: dict[int, NodeHook], grads: Grads, *more: Grads) -> Grads:
        for hook in list(hooks.values()):
            if (new := as_user(hook, grads, *more)) is not None:
                outlines = [[x if x is None else (x.shape, x.dtype) for x in each] for each in (grads, new)]
                if len(new) != len(grads) or any(b not in (None, a) for a, b in zip(*outlines)):
                    raise RuntimeError(f"backward: a hook turned {outlines[0]} into {outlines[1]}; keep each as it is")
                grads = tuple([x if x is None else shared(x) for x in new])
        return grads


class Node:
    """The history of one tensor: how its gradient becomes gradients for the tensors that it was made from."""

    operator = ""
    hooks: dict[int, Hook] | None = None
    retained: weakref.ref[Tensor] | None = None  # the tensor that asked to keep this gradient
    origin: StackSummary | None = None
    watcher: Watcher | None = None

    def __init__(self, edges: Edges, output: Array) -> None:
        self.edges, self.number = edges, next(_numbers)
        self.shape, self.strides, self.dtype = output.shape, output.strides, output.dtype
        if Anomalies.traced:
            self.origin = _user_frames()

    if sys.platform == "emscripten":

        def __del__(self) -> None:
            """Free a chain in a loop. Python would recurse, which overruns JavaScript's stack within 2,000 nodes."""
            _dying.append(vars(self).copy())
            vars(self).clear()
            if len(_dying) == 1:  # or else the loop is running already
                while _dying:
                    _dying[0].clear()
                    _dying.popleft()

    def backward(self, grad: Tensor, wanted: Edges, recorder: Recorder) -> Sequence[Tensor | None]:
        """A gradient for each edge that is not None in `wanted`. It may still be broadcast, or in another dtype."""
        return ()

    def add_into(self, so_far: Tensor, grad: Tensor) -> bool:
        """A slice adds its gradient straight to its operand's, or a loop over `x[t]` would take quadratic time."""
        return False

    def release(self) -> None:
        """Let go of the values that were saved for `backward`."""

    def receive(self, so_far: Tensor | None, grad: Tensor) -> Tensor:
        """Add one consumer's gradient to those of the others."""
        if grad._data.shape != self.shape or grad._data.dtype != self.dtype:
            grad = conform(grad, self.shape, self.dtype)
        if so_far is None:
            return grad
        if is_spare(so_far) and unobserved(grad, so_far):
            quiet().run(np.add, so_far._data, grad._data, so_far._data)
            return so_far
        return so_far + grad

    def name(self) -> str:
        """The operator that made the tensor, in the form `MulBackward0`."""
        return f"{self.operator.title().replace('_', '')}Backward0"

    @property
    def next_functions(self) -> tuple[tuple[Node | None, int], ...]:
        """The nodes of the operands, each paired with the number of its result."""
        return tuple((self.edges[position], 0) for position in self.shown)

    @property
    def shown(self) -> Sequence[int]:
        """The positions of the edges that users see."""
        return range(len(self.edges))

    def by_output(self, grad: Tensor) -> Grads:
        """What `backward` takes, as hooks see it."""
        return (for_user(grad, self),)

    def from_outputs(self, grads: Grads, old: Tensor) -> Tensor:
        return old.new_zeros(old.shape) if grads[0] is None else grads[0]

    def register_prehook(self, fn: NodeHook) -> RemovableHandle:
        """Call `fn(grad_outputs)` before the node runs. It may return other gradients."""
        return add_hook(self._watcher.before, fn)

    def register_hook(self, fn: NodeHook) -> RemovableHandle:
        """Call `fn(grad_inputs, grad_outputs)` after the node has run. It may return other `grad_inputs`."""
        return add_hook(self._watcher.after, fn)

    @property
    def _watcher(self) -> Watcher:
        return vars(self).setdefault("watcher", Watcher())

    def __repr__(self) -> str:
        return f"<{self.name()} object at {id(self):#x}>"


class Leaf(Node):
    """Where gradients end: a tensor that requires grad and has no history."""

    def __init__(self, tensor: Tensor) -> None:
        super().__init__((), tensor._data)
        self.number = -1  # leaves come last, so a backward pass that fails has changed no `.grad`
        self.tensor = weakref.ref(tensor)
        self.after_accumulate: dict[int, Callable[[Tensor], object]] = {}

    @property
    def variable(self) -> Tensor | None:
        """The tensor, if it still exists."""
        return self.tensor()

    def name(self) -> str:
        return "AccumulateGrad"


class Step(Node):
    """One primitive, with the values that its rules read."""

    def __init__(self, primitive: Primitive, edges: list[Node | None], values: list[object], result: Tensor) -> None:
        Node.__init__(self, edges, result._data)
        values.append(result)
        saved: list[object] = [None] * len(values)
        rules = primitive.rules_for(len(edges))
        self.primitive, self.rules = primitive, rules
        self.saved: list[object] | None = saved
        self.versions: list[tuple[Storage, int]] = []
        for position, edge in enumerate(edges):
            if edge is None:
                continue
            if (rule := rules[position]) is None:
                edges[position] = None
                continue
            for place in rule.places if rule.starred is None else (*rule.places, *range(len(values))[rule.starred]):
                if saved[place] is not (value := values[place]):
                    saved[place] = value
                    if isinstance(value, Tensor):
                        self.versions.append((storage := storage_of(value), storage.version))

    @property
    def operator(self) -> str:  # type: ignore[override]
        return self.primitive.name

    @property
    def shown(self) -> Sequence[int]:
        is_map = self.primitive.kind is POINTWISE  # the number in `x * 2` counts, and a dim or a shape does not
        return [position for position in range(len(self.edges)) if is_map or self.rules[position] is not None]

    def add_into(self, so_far: Tensor, grad: Tensor) -> bool:
        if self.primitive is not slice_p or self.saved is None or not is_spare(so_far) or not unobserved(grad, so_far):
            return False
        cells = slice_p.body(so_far._data, self.saved[1])
        quiet().run(np.add, cells, grad._data, cells)
        return True

    def backward(self, grad: Tensor, wanted: Edges, recorder: Recorder) -> Sequence[Tensor | None]:
        if (values := self.saved) is None:
            raise released_error(self.operator)
        for storage, version in self.versions:
            if storage.version != version:
                raise modified_error(self.operator, storage, version)
        if recorder is not None:
            values = [
                recorder.box(value, node) if node is not None and isinstance(value, Tensor) else value
                for value, node in zip(values, (*self.edges, self))
            ]
        run = _fused_rule if self.primitive.is_traced else _replayed_rule
        grads: list[Tensor | None] = [None] * len(wanted)
        for position, edge in enumerate(wanted):
            if edge is not None and (rule := self.rules[position]) is not None:
                grads[position] = run(self.primitive, rule, grad, values, position, edge.shape, edge.dtype)
        return grads

    def release(self) -> None:
        if self.versions:
            self.saved, self.versions = None, []


def _run_rule(
    primitive: Primitive, rule: BoundRule, grad: Tensor, values: Sequence[object], position: int, shape: Shape,
    dtype: np.dtype,
) -> Tensor:  # fmt: skip
    """The gradient of the operand at a position, which has that shape and dtype."""
    data = grad._data
    if primitive.widens_rules and data.itemsize == 2:
        grad, values = grad.float(), widened_all(values)
    if data.dtype.kind == "c" and primitive.kind is POINTWISE:  # it multiplies by the derivative, not by its conjugate
        found = rule.run(grad.conj(), values, shape, position).conj()
    else:
        found = rule.run(grad, values, shape, position)
    return found if found._data.shape == shape and found._data.dtype is dtype else conform(found, shape, dtype)


_fused_rule, _replayed_rule = fused(_run_rule), replayed(_run_rule)


class Write(Node):
    """A root after a write to all its cells, or to those of a window. Its edges are the old root and the source."""

    operator = "copy"

    def __init__(self, old: Node | None, source: Node | None, root: Array, window: Window | None) -> None:
        super().__init__((old, source), root)
        self.window = window
        if old is not None and old.retained is not None:
            self.retained, old.retained = old.retained, None

    def backward(self, grad: Tensor, wanted: Edges, recorder: Recorder) -> Sequence[Tensor | None]:
        (old, source), window = wanted, self.window
        if window is None:
            return beside(grad, np.zeros((), self.dtype)).expand(self.shape) if old else None, grad
        zero = beside(grad, np.zeros((), window.dtype))
        return window.write(grad, zero) if old else None, window.read(grad) if source else None

    def name(self) -> str:
        return "CopyBackwards" if self.window is None else "CopySlices"


def conform(grad: Tensor, shape: Shape, dtype: np.dtype) -> Tensor:
    """Undo broadcasting and promotion."""
    if grad._data.shape != shape:
        grad = summed_to(grad, shape)
    if grad._data.dtype != dtype:
        grad = (grad if dtype.kind == "c" else grad.real).to(FROM_NUMPY[dtype])
    return grad


def arriving(grad: Tensor, node: Node) -> Tensor:
    """A gradient from the user, in any layout. It stays sparse only for a leaf, since rules take plain ones."""
    if grad._family.trace is None or grad.layout is strided or (grad.is_sparse and isinstance(node, Leaf)):
        return grad
    return grad.to_dense()


def is_spare(grad: Tensor) -> bool:
    """Whether the backward pass alone holds a gradient, and so may add to it or give it away without a copy.

    A rule's fresh result is solitary. Whatever is viewed or saved has a family, and `shared` gives one to the rest.
    """
    return grad._family is SOLITARY


def shared(grad: Tensor) -> Tensor:
    """Mark a gradient that comes from the user, goes to the user, or goes two ways."""
    family_of(grad)
    return grad


def for_user(grad: Tensor, node: Node) -> Tensor:
    """A gradient that may be viewed and edited like its tensor. Inside the pass, it may be expanded or go two ways."""
    data = grad._data
    is_laid_out = data.flags.c_contiguous or (data.strides == node.strides and is_dense(data))
    if is_laid_out and (is_spare(grad) or grad._family.trace is not None):
        return shared(grad)
    return shared(grad.clone() if is_laid_out else grad.contiguous())


def backpropagate(
    seeds: Iterable[tuple[Node, Tensor]], targets: Collection[Node] | None, *, retain: bool, recorder: Recorder = None
) -> dict[Node, Tensor]:
    """The gradients that reach `targets`; by default, those of the leaves and of the tensors that retain theirs."""
    outer, this_pass.notes = this_pass.notes, {}
    try:
        found = _walk(seeds, targets, retain, recorder)
        for finish, notes in this_pass.notes.items():
            as_user(finish, notes)
    finally:
        this_pass.notes = outer
    return found


def _walk(
    seeds: Iterable[tuple[Node, Tensor]], targets: Collection[Node] | None, retain: bool, recorder: Recorder
) -> dict[Node, Tensor]:
    pending: dict[Node, Tensor] = {}
    for node, seed in seeds:
        pending[node] = node.receive(pending.get(node), shared(seed))
    nodes = _history(pending)
    useful = None if targets is None else _leading_to(targets, nodes)
    found, recording = {}, calls.recording
    while nodes:
        node = nodes.pop()
        if (grad := pending.pop(node, None)) is None:
            continue
        if node.hooks:
            grad = _run_hooks(node, grad)
        if (not node.edges or node.retained is not None) if targets is None else node in targets:
            found[node] = shared(grad) if node.edges else grad
        wanted = node.edges
        if useful is not None and not useful.issuperset(wanted):
            wanted = [edge if edge in useful else None for edge in wanted]
        if not any(wanted) or (wanted[0] in pending and not node.watcher and node.add_into(pending[wanted[0]], grad)):
            continue
        backward = functools.partial(_backward_with_care, node) if node.origin else node.backward
        if node.watcher is not None:
            backward = functools.partial(_between_hooks, backward, node, node.watcher)
        if recording is None:
            grads = backward(grad, wanted, recorder)
        else:
            with recording.event(node.name(), [grad]):
                grads = backward(grad, wanted, recorder)
        if not retain:
            node.release()
        if len(grads) > 1 and operator.countOf(map(id, grads), id(grad)) > 1:
            shared(grad)
        for edge, each in zip(wanted, grads):
            if edge is not None and each is not None:
                pending[edge] = edge.receive(pending.get(edge), each)
    return found


def _history(roots: Iterable[Node]) -> list[Node]:
    """Every node that the roots depend on, oldest first."""
    nodes = list(roots)
    seen = set(nodes)
    for node in nodes:
        for edge in node.edges:
            if edge is not None and edge not in seen:
                seen.add(edge)
                nodes.append(edge)
    nodes.sort(key=_by_age)
    return nodes


def _leading_to(targets: Collection[Node], nodes: list[Node]) -> set[Node | None]:
    """The nodes from which a target can be reached, and None, so that a missing edge needs no cutting."""
    useful = set(targets)
    for node in nodes:
        if not useful.isdisjoint(node.edges):
            useful.add(node)
    return {None, *useful}


def _run_hooks(node: Node, grad: Tensor) -> Tensor:
    grad = for_user(grad, node)
    for hook in list((node.hooks or {}).values()):
        if (new := as_user(hook, grad)) is None:
            continue
        if not isinstance(new, Tensor):
            raise TypeError(f"backward: a hook returned {type(new).__name__}; return a tensor or None")
        if (variant := variant_of(new := arriving(new, node))) is not None and not new.is_sparse:
            new = variant.unwrap_gradient(grad, new)
        if new.shape != grad.shape or new.dtype is not grad.dtype or new.device is not grad.device:
            raise RuntimeError(
                f"backward: a hook turned a gradient of {grad.dtype} {list(grad.shape)} into {new.dtype} "
                f"{list(new.shape)}; keep its shape, dtype and device"
            )
        grad = shared(new)
    return grad


def _between_hooks(
    backward: Callable[..., Sequence[Tensor | None]],
    node: Node,
    watcher: Watcher,
    grad: Tensor,
    wanted: Edges,
    recorder: Recorder,
) -> Sequence[Tensor | None]:
    outputs = watcher.through(watcher.before, node.by_output(grad))
    found = zip(wanted, backward(node.from_outputs(outputs, grad), wanted, recorder))
    grads = [None if edge is None or x is None else for_user(edge.receive(None, x), edge) for edge, x in found]
    shown = node.shown
    for position, new in zip(shown, watcher.through(watcher.after, tuple([grads[i] for i in shown]), outputs)):
        grads[position] = new
    return grads


def _backward_with_care(node: Node, grad: Tensor, wanted: Edges, recorder: Recorder) -> Sequence[Tensor | None]:
    """`node.backward`, with the line of the forward pass in every error."""
    assert node.origin is not None
    where = f"The forward call was here:\n{''.join(node.origin.format())}"
    try:
        grads = node.backward(grad, wanted, recorder)
    except Exception as error:
        error.add_note(where)
        raise
    for position, each in enumerate(grads if Anomalies.check_nan else ()):
        if type(each) is Tensor and each.hasnan():
            raise RuntimeError(f"{node.name()} returned nan values in the gradient of operand {position}. {where}")
    return grads


def _user_frames() -> StackSummary:
    import traceback

    package = os.path.dirname(os.path.dirname(__file__)) + os.sep
    frames = [frame for frame in traceback.extract_stack() if not frame.filename.startswith(package)]
    return traceback.StackSummary.from_list(frames[-5:])


def released_error(operator: str) -> RuntimeError:
    return RuntimeError(
        f"backward: cannot go through the graph a second time, as the values that {operator} saved have been freed; "
        "pass retain_graph=True the first time, or detach() what one iteration hands to the next"
    )


def modified_error(operator: str, storage: Storage, version: int) -> RuntimeError:
    return RuntimeError(
        f"backward: a tensor that {operator} saved for its gradient has been modified by an inplace operation (it is "
        f"at version {storage.version}, not {version}); change a clone() of it, or use the out-of-place operator"
    )
