"""`backward` and `grad`: checking their arguments, and delivering what the walk through the graph finds."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from ..core.arguments import require_tensor
from ..core.attributes import strided
from ..core.dispatch import bind, recording_from
from ..core.interception import as_user
from ..core.tensor import Tensor, beside
from ..core.variant import unwrap_like, unwrapped, variant_of, wrap_like
from ..levels.batch import Batch
from ..levels.forward import zeros_as
from ..levels.graph import Leaf, Node, backpropagate, for_user, is_spare, shared
from ..levels.reverse import TAPE, Reverse, history_of
from ..ops.copy import clone_p

Tensors = Tensor | Iterable[Tensor]
Seeds = Tensor | Sequence[Tensor | None] | None

_accumulating = threading.RLock()  # two threads may bring gradients for one leaf


class _Pass(threading.local):
    callbacks: list[Callable[[], None]] | None = None  # None while this thread runs no `backward`


_pass = _Pass()


def after_backward(callback: Callable[[], None]) -> None:
    """From a hook: have the running `backward` call this once, when every `grad` is in place. `grad` never does."""
    if _pass.callbacks is not None and callback not in _pass.callbacks:
        _pass.callbacks.append(callback)


def as_tensors(name: str, role: str, given: Tensors) -> tuple[Tensor, ...]:
    """An argument that is one tensor or several."""
    if isinstance(given, Tensor):
        return (given,)
    several = given if isinstance(given, Iterable) else (given,)
    return tuple([require_tensor(name, x, f"each of {role}") for x in several])


def _history(name: str, role: str, position: int, x: Tensor) -> tuple[Reverse, Node]:
    history = history_of(x)
    if history is None:
        raise RuntimeError(
            f"{name}: element {position} of {role} does not require grad and has no grad_fn; compute it with "
            "gradients enabled from tensors that have requires_grad=True"
        )
    while (trace := x._family.trace) is not None and trace[0] is not history[0]:
        if isinstance(trace[0], Batch):
            raise RuntimeError(f"{name}: cannot differentiate the examples of a vmap from inside it; use func.grad")
        x = trace[1]
    return history


def _seed(name: str, position: int, output: Tensor, given: Tensor | None) -> Tensor:
    if given is None:
        if output._data.size != 1 or output._data.dtype.kind == "c":
            raise RuntimeError(
                f"{name}: a gradient can be implicitly created only for real scalar outputs, but output {position} is "
                f"{output.dtype} {list(output.shape)}; reduce it, as with sum(), or pass its gradient"
            )
        return beside(output, np.array(1, output._data.dtype, ndmin=unwrapped(output)._data.ndim))
    if require_tensor(name, given, "each gradient").shape != output.shape or given.is_complex() != output.is_complex():
        raise RuntimeError(
            f"{name}: output {position} is {output.dtype} {list(output.shape)} but its gradient is {given.dtype} "
            f"{list(given.shape)}; pass a gradient like the output"
        )
    if given.device is not output.device:
        raise RuntimeError(f'{name}: output {position} is on "{output.device}" but its gradient is not; move it there')
    if (variant := variant_of(output)) is not None and variant.kind == "sparse":
        return variant.gradient_at(given, variant.parts(output)[1])
    return unwrap_like(output, given if given.layout is strided else given.to_dense())


def _run(
    name: str, outputs: Sequence[Tensor], seeds: Seeds, inputs: Sequence[Tensor] | None, retain: bool | None,
    create_graph: bool,
) -> tuple[dict[Node, Tensor], list[Node]]:  # fmt: skip
    """The gradients by node, and the nodes of the inputs."""
    given = [None] * len(outputs) if seeds is None else [seeds] if isinstance(seeds, Tensor) else list(seeds)
    if len(given) != len(outputs):
        raise RuntimeError(f"{name}: got {len(given)} gradients for {len(outputs)} outputs; pass one for each")
    if inputs is not None and not inputs:
        raise (ValueError if name == "grad" else RuntimeError)(f"{name}: inputs is empty; pass at least one tensor")
    level, starts, targets = TAPE, [], []
    for position, (x, given_seed) in enumerate(zip(outputs, given)):
        own_level, node = _history(name, "the outputs", position, x)
        if (position and own_level is not level) or (own_level is not TAPE and name == "backward"):
            raise RuntimeError(f"{name}: cannot run across or inside a func transform; use func.grad or func.vjp")
        level, seed = own_level, _seed(name, position, x, given_seed)
        starts.append((node, seed if create_graph else level.peel(seed)[0]))
    for position, x in enumerate(inputs or ()):
        targets.append(_history(name, "the inputs", position, x)[1])
    wanted, keep = None if inputs is None else set(targets), create_graph if retain is None else retain
    with recording_from(0 if create_graph else math.inf):
        found = backpropagate(starts, wanted, retain=keep, recorder=level if create_graph else None)
    return found, targets


def backward(
    tensors: Tensors, grad_tensors: Seeds = None, retain_graph: bool | None = None, create_graph: bool = False,
    inputs: Tensors | None = None,
) -> None:  # fmt: skip
    """Add the gradient of `tensors` to the `grad` of every leaf that they depend on, or of `inputs` alone.

    `grad_tensors` weights the elements of each tensor; a scalar needs none. The values that the graph saved are freed
    unless `retain_graph` is set. `create_graph` records this pass too, for derivatives of higher order.
    """
    if _pass.callbacks is not None:  # a pass inside another, as from a Function, leaves its callbacks to the outer one
        _backward(tensors, grad_tensors, retain_graph, create_graph, inputs)
        return
    callbacks = _pass.callbacks = []
    try:
        _backward(tensors, grad_tensors, retain_graph, create_graph, inputs)
    finally:
        _pass.callbacks = None
    for callback in callbacks:
        as_user(callback)


def _backward(
    tensors: Tensors, grad_tensors: Seeds, retain_graph: bool | None, create_graph: bool, inputs: Tensors | None
) -> None:
    name = "backward"
    chosen = None if inputs is None else as_tensors(name, "inputs", inputs)
    found, targets = _run(name, as_tensors(name, "tensors", tensors), grad_tensors, chosen, retain_graph, create_graph)
    owners = dict(zip(targets, map(unwrapped, chosen or ())))
    with recording_from(0 if create_graph else math.inf):
        while found:
            node, gradient = found.popitem()
            reference = node.tensor if isinstance(node, Leaf) else node.retained
            owner = owners.get(node) if reference is None else reference()
            if owner is None or owner._family.trace is None:
                continue
            if isinstance(node, Leaf) and (node.watcher or node.after_accumulate):
                _accumulate_between_hooks(node, owner, gradient, create_graph)
            else:
                with _accumulating:
                    _accumulate(owner, gradient, create_graph)


def _accumulate_between_hooks(node: Leaf, x: Tensor, gradient: Tensor, create_graph: bool) -> None:
    watcher = node.watcher
    arrived = watcher.through(watcher.before, node.by_output(gradient)) if watcher else (gradient,)
    if arrived[0] is not None:
        with _accumulating:
            _accumulate(x, arrived[0], create_graph)
        for hook in list(node.after_accumulate.values()):
            as_user(hook, x)
    if watcher:
        watcher.through(watcher.after, (), arrived)


def _accumulate(x: Tensor, gradient: Tensor, create_graph: bool) -> None:
    if type(gradient._data) is not type(x._data) and gradient.device is not x.device:
        raise RuntimeError(f'backward: a tensor on "{x.device}" got a gradient on "{gradient.device}"; use one device')
    if gradient._data.shape != x._data.shape and gradient._data.squeeze().shape == x._data.squeeze().shape:
        gradient = gradient.reshape(x.shape)  # from a graph that was made before a `squeeze_` or an `unsqueeze_`
    if (so_far := getattr(x, "_gradient", None)) is not None:
        is_new = create_graph or (so_far._family.trace is not None and so_far.is_sparse)
        x._gradient = so_far + gradient if is_new else so_far.add_(gradient)
    elif is_spare(gradient) and gradient._data.strides == x._data.strides:
        x._gradient = shared(gradient)
    elif gradient._family.trace is None and gradient.shape == x.shape:
        x._gradient = bind(clone_p, gradient, gradient.dtype, x.dim_order())
    else:
        x._gradient = gradient.clone()


def tensor_backward(
    input: Tensor, gradient: Tensor | None = None, retain_graph: bool | None = None, create_graph: bool = False,
    inputs: Tensors | None = None,
) -> None:  # fmt: skip
    """Add the gradient of this tensor to the `grad` of every leaf that it depends on: see `autograd.backward`.

    >>> x = torch.tensor([1.0, 2.0], requires_grad=True)
    >>> (x * x).sum().backward()
    >>> x.grad
    tensor([2., 4.])
    """
    backward(input, gradient, retain_graph, create_graph, inputs)


def grad(
    outputs: Tensors, inputs: Tensors, grad_outputs: Seeds = None, retain_graph: bool | None = None,
    create_graph: bool = False, only_inputs: bool = True, allow_unused: bool | None = None,
    is_grads_batched: bool = False, materialize_grads: bool = False,
) -> tuple[Tensor | None, ...]:  # fmt: skip
    """The gradient of `outputs` for each of `inputs`. Unlike `backward` it changes no `grad`.

    An input that the outputs do not depend on is an error, None with `allow_unused`, or zeros with
    `materialize_grads`. With `is_grads_batched`, `grad_outputs` have a leading dim, and so have the results.
    """
    if not only_inputs:
        raise NotImplementedError("grad: only_inputs=False is not supported; use backward to fill the other leaves")
    if materialize_grads and allow_unused is False:
        raise ValueError("grad: materialize_grads implies allow_unused; drop allow_unused=False")
    ends, starts = as_tensors("grad", "outputs", outputs), as_tensors("grad", "inputs", inputs)

    def gradients(seeds: Seeds) -> tuple[Tensor | None, ...]:
        found, targets = _run("grad", ends, seeds, starts, retain_graph, create_graph)
        for position, (x, node) in enumerate(zip(starts, targets)):
            if node not in found and materialize_grads:
                found[node] = zeros_as(unwrapped(x)).requires_grad_(create_graph)
            elif node not in found and not allow_unused:
                raise RuntimeError(f"grad: input {position} was not used in the graph; pass allow_unused=True for None")
        with recording_from(0 if create_graph else math.inf):
            found = {node: for_user(gradient, node) for node, gradient in found.items()}
        return tuple([wrap_like(x, found[node]) if node in found else None for x, node in zip(starts, targets)])

    if not is_grads_batched:
        return gradients(grad_outputs)
    batches = as_tensors("grad", "grad_outputs", grad_outputs)  # type: ignore[arg-type]
    if len({batch.shape[:1] for batch in batches}) != 1 or not batches[0].ndim:
        raise RuntimeError("grad: with is_grads_batched, give all of grad_outputs a first dim of one size")
    with Batch(len(batches[0])) as level:
        results = gradients([level.batch(batch) for batch in batches])
        return tuple([None if result is None else level.unbatch(result) for result in results])
