"""What a tensor knows of its gradient: `requires_grad`, `grad`, `grad_fn`, `data` and hooks."""

from __future__ import annotations

import copy
import weakref
from collections.abc import Callable
from typing import cast

from ..core.arguments import require_tensor
from ..core.borrowing import take_over
from ..core.dispatch import detach
from ..core.geometry import address, bytes_of, extent, restride
from ..core.hooks import RemovableHandle, add_hook
from ..core.instances import instance_of
from ..core.tensor import Array, Storage, Tensor, new_root, repoint, storage_of
from ..core.variant import unwrap_like, unwrapped, variant_of, wrap_like
from ..levels.graph import Hook, Leaf, Node
from ..levels.reverse import TAPE, history_of, make_leaf


def requires_grad(input: Tensor) -> bool:
    """Whether operators on this tensor are recorded, so that gradients can flow to it."""
    return input._family.trace is not None and history_of(input) is not None


def requires_grad_(input: Tensor, requires_grad: bool = True) -> Tensor:
    """Make a tensor that has no history require grad, or stop it from doing so."""
    name = "requires_grad_"
    if not isinstance(requires_grad, bool):
        raise TypeError(f"{name}: got {requires_grad!r}; pass True or False")
    if requires_grad and input._family.trace is None:
        _require_differentiable(name, input)
        make_leaf(input, input)
        return input
    if requires_grad == input.requires_grad:
        return input
    if (variant := variant_of(input)) is not None:
        requires_grad_(variant.parts(input)[0], requires_grad)
        return input
    _require_eager(name, input)
    if not requires_grad:
        if not is_leaf(input):
            raise RuntimeError(
                f"{name}: only a leaf can stop requiring grad, and this tensor has a history; detach() it"
            )
        return repoint(input, detach(input))
    _require_differentiable(name, input)
    make_leaf(input, input)
    return input


def set_requires_grad(input: Tensor, value: bool) -> None:
    if not isinstance(value, bool):
        raise RuntimeError(f"requires_grad: got {value!r}; assign True or False")
    requires_grad_(input, value)


def _require_eager(name: str, x: Tensor) -> None:
    while (trace := x._family.trace) is not None:
        if trace[0] is not TAPE and trace[0].running and not trace[0].is_variant:
            raise RuntimeError(f"{name}: not possible on a tensor inside a transform; do it outside, or use func.grad")
        x = trace[1]


def _require_differentiable(name: str, x: Tensor) -> None:
    if x._data.dtype.kind in "biu":
        raise RuntimeError(
            f"{name}: only floating point and complex tensors can require grad, not {x.dtype}; convert it"
        )


def grad_fn(input: Tensor) -> Node | None:
    """The last recorded step in the tensor's history; None for a leaf."""
    history = history_of(input)
    return None if history is None or isinstance(history[1], Leaf) else history[1]


def is_leaf(input: Tensor) -> bool:
    """Whether the tensor has no history. `backward` fills the `grad` of the leaves that require it."""
    return grad_fn(input) is None


def get_grad(input: Tensor) -> Tensor | None:
    """The sum of the gradients that `backward` has brought, or None."""
    if (trace := input._family.trace) is None or not trace[0].is_variant:
        return getattr(input, "_gradient", None)
    grad = get_grad(unwrapped(input))
    return None if grad is None else wrap_like(input, grad)


def set_grad(input: Tensor, grad: Tensor | None = None) -> None:
    if grad is not None:
        if require_tensor("grad", grad, "the gradient").shape != input.shape or grad.dtype is not input.dtype:
            raise RuntimeError(
                f"grad: a tensor of {input.dtype} {list(input.shape)} cannot have a gradient of {grad.dtype} "
                f"{list(grad.shape)}; assign one of the same shape and dtype"
            )
        if grad.device is not input.device:
            raise RuntimeError(f'grad: the tensor is on "{input.device}" but the gradient is not; move it there')
        if grad is input:
            raise RuntimeError("grad: a tensor cannot be its own gradient; assign a clone() of it")
    unwrapped(input)._gradient = None if grad is None else unwrap_like(input, grad)


def get_data(input: Tensor) -> Tensor:
    """The same memory with no history. Unlike with `detach`, a write through it goes unnoticed by `backward`."""
    if not input._data.flags.writeable:
        take_over(input)  # now, since the result gets a storage of its own
    plain = detach(input)
    return plain if plain._family.trace else new_root(plain._data, Storage(storage_of(plain).array))


def set_data(input: Tensor, values: Tensor) -> None:
    _require_eager("data", input)
    _require_eager("data", require_tensor("data", values, "the new value"))
    if values.device is not input.device:
        raise RuntimeError(f'data: a tensor on "{input.device}" cannot take those on "{values.device}"; use .to()')
    if variant_of(input) or variant_of(values):
        trainable = input.requires_grad
        repoint(input, detach(values)).requires_grad_(trainable)
        return
    history, plain = history_of(input), get_data(values)
    storage_of(plain).version = input._version
    if history is None:
        repoint(input, plain)
        return
    _require_differentiable("data", values)
    if isinstance(history[1], Leaf):
        make_leaf(input, plain)
    elif values.shape == input.shape:
        repoint(input, TAPE.box(plain, history[1]))
    else:
        raise RuntimeError(
            f"data: a tensor with a history must keep its shape {list(input.shape)}, not take {list(values.shape)}; "
            "detach() it first"
        )


def detach_(input: Tensor) -> Tensor:
    """Cut the tensor off from its history, in place."""
    if input._base is not None:
        raise RuntimeError("detach_: a view cannot be detached in place; use detach()")
    return repoint(input, detach(input))


def _node(name: str, x: Tensor) -> Node:
    if (history := history_of(x)) is None:
        raise RuntimeError(f"{name}: the tensor does not require grad, so it gets none; call requires_grad_() first")
    return history[1]


def retain_grad(input: Tensor) -> None:
    """Have `backward` fill `grad` although the tensor is no leaf."""
    if not isinstance(node := _node("retain_grad", input), Leaf):
        node.retained = weakref.ref(unwrapped(input))


def retains_grad(input: Tensor) -> bool:
    """Whether `retain_grad` was called."""
    return (node := grad_fn(input)) is not None and node.retained is not None


def register_hook(input: Tensor, hook: Hook) -> RemovableHandle:
    """Call `hook` with each gradient of this tensor. If it returns a tensor, that takes the gradient's place."""
    node = _node("register_hook", input)
    if node.hooks is None:
        node.hooks = {}
    return add_hook(node.hooks, hook if variant_of(input) is None else _dressing(detach(input), hook))


def _dressing(like: Tensor, hook: Hook) -> Hook:
    """A hook sees the gradient with the names or the structure of its tensor."""

    def run(grad: Tensor) -> Tensor | None:
        new = hook(wrap_like(like, grad))
        return unwrap_like(like, new) if isinstance(new, Tensor) and new.shape == like.shape else new

    return run


def register_post_accumulate_grad_hook(input: Tensor, hook: Callable[[Tensor], None]) -> RemovableHandle:
    """Call `hook` with this leaf each time that `backward` has updated its `grad`."""
    name = "register_post_accumulate_grad_hook"
    if not isinstance(node := _node(name, input), Leaf):
        raise RuntimeError(f"{name}: only a leaf accumulates a gradient; use register_hook")
    return add_hook(node.after_accumulate, hook)


def _in_copied_memory(x: Tensor, memo: dict[int, object]) -> Tensor:
    """Each block of memory is copied once and whole, so tensors that shared it share the copy."""
    if x._family.trace is not None or not x._data.size or x.is_meta:
        return x.clone()
    data, block = x._data, storage_of(x).array
    copies = cast(dict[tuple[int, int], tuple[Array, Storage]], memo.setdefault(id(Storage), {}))
    if (key := (address(block), extent(block))) not in copies:
        copies[key] = block, Storage(bytes_of(block).copy())  # holding the block keeps its address from being reused
    storage = copies[key][1]
    twin = restride(storage.array, data.shape, data.strides, address(data) - address(block), data.dtype)
    return new_root(twin, storage)


def deep_copy(input: Tensor, memo: dict[int, object]) -> Tensor:
    if not is_leaf(input):
        raise RuntimeError("deepcopy: only a leaf can be copied, and this tensor has a history; detach() or clone() it")
    result = memo[id(input)] = instance_of(type(input), _in_copied_memory(detach(input), memo))
    vars(result).update(copy.deepcopy(vars(input), memo))
    result._gradient = copy.deepcopy(getattr(input, "_gradient", None), memo)
    return requires_grad_(result, input.requires_grad)
