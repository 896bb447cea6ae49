"""Pruning: a parameter `name` moves to `name_orig`, and before each call a hook multiplies it by `name_mask`.

An `amount` is a count if it is an int, and a share if it is a float. Pruning again takes it from what is left.

>>> from rushlight.nn.utils import prune
>>> layer = prune.l1_unstructured(torch.nn.Linear(4, 2), "weight", amount=0.25)
>>> int(layer.weight.count_nonzero())
6
"""

from __future__ import annotations

import abc
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ClassVar, TypeVar

from ...core.arguments import require_tensor, wrap_dim
from ...core.tensor import Tensor
from ...ops.join import cat
from ...ops.like import ones_like
from ...ops.random import rand
from ..modules.module import Module

__all__ = [
    "BasePruningMethod", "CustomFromMask", "Identity", "L1Unstructured", "LnStructured", "PruningContainer",
    "RandomStructured", "RandomUnstructured", "custom_from_mask", "global_unstructured", "identity", "is_pruned",
    "l1_unstructured", "ln_structured", "random_structured", "random_unstructured", "remove",
]  # fmt: skip

_Module = TypeVar("_Module", bound=Module)


def _shaped_like(t: Tensor, role: str, given: Tensor | None, default: Tensor) -> Tensor:
    if given is not None and require_tensor("prune", given, role).shape != t.shape:
        raise AssertionError(f"prune: {role} has the shape {list(given.shape)}; pass one of {list(t.shape)}")
    return default if given is None else given


def _hook_of(module: Module, name: str) -> tuple[int, BasePruningMethod] | None:
    for key, hook in module._forward_pre_hooks.items():
        if isinstance(hook, BasePruningMethod) and hook._tensor_name == name:
            return key, hook
    return None


def _prunable(module: Module, name: str) -> Tensor:
    weight: Tensor = getattr(module, name)
    if module._parameters.get(name) is None and _hook_of(module, name) is None:
        raise TypeError(f"prune: {name!r} is no parameter of this {type(module).__name__}; see named_parameters()")
    return weight


class BasePruningMethod(abc.ABC):
    """A subclass defines `compute_mask`, and says in `PRUNING_TYPE` what it sees of a tensor that is pruned already.

    That is the elements that are left ("unstructured"), the slices along its `dim` that are left ("structured"), or
    all of it ("global").
    """

    PRUNING_TYPE: ClassVar[str]
    dim: int
    _tensor_name: str

    @abc.abstractmethod
    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        """A copy of `default_mask` with more zeros, chosen by the scores `t`."""

    def __call__(self, module: Module, inputs: object) -> None:
        setattr(module, self._tensor_name, self.apply_mask(module))

    def apply_mask(self, module: Module) -> Tensor:
        """The module's pruned tensor."""
        original: Tensor = getattr(module, f"{self._tensor_name}_orig")
        return original * getattr(module, f"{self._tensor_name}_mask").to(original.dtype)

    @classmethod
    def apply(cls, module: Module, name: str, *args: Any, **kwargs: Any) -> BasePruningMethod:
        """Prune a parameter with `cls(*args, **kwargs)`: by its own values, or by the keyword `importance_scores`."""
        weight, found = _prunable(module, name), _hook_of(module, name)
        scores = _shaped_like(weight, "importance_scores", kwargs.pop("importance_scores", None), weight).detach()
        method = cls(*args, **kwargs)
        method._tensor_name = name
        if found is not None:
            key, earlier = found
            method = PruningContainer(*(earlier if isinstance(earlier, PruningContainer) else [earlier]), method)
            setattr(module, f"{name}_mask", method.compute_mask(scores, getattr(module, f"{name}_mask")))
            module._forward_pre_hooks[key] = method
        else:
            module.register_buffer(f"{name}_mask", method.compute_mask(scores, ones_like(weight)))
            module.register_parameter(f"{name}_orig", module._parameters[name])
            delattr(module, name)
            module.register_forward_pre_hook(method)
        method(module, ())
        return method

    def prune(self, t: Tensor, default_mask: Tensor | None = None, importance_scores: Tensor | None = None) -> Tensor:
        """A pruned copy of a tensor."""
        scores = _shaped_like(t, "importance_scores", importance_scores, t).detach()
        return t * self.compute_mask(scores, _shaped_like(t, "default_mask", default_mask, ones_like(t)))

    def remove(self, module: Module) -> None:
        """Put the parameter back under its name, with its zeros. The function `remove` also drops the hook."""
        name = self._tensor_name
        original = getattr(module, f"{name}_orig")
        original.data = self.apply_mask(module).detach()  # the same object, so that an optimizer goes on training it
        delattr(module, f"{name}_orig")
        delattr(module, f"{name}_mask")
        setattr(module, name, original)


class PruningContainer(BasePruningMethod):
    """The methods that have pruned one tensor, in order."""

    def __init__(self, *args: BasePruningMethod) -> None:
        self._pruning_methods: tuple[BasePruningMethod, ...] = ()
        for method in args:
            self.add_pruning_method(method)

    def add_pruning_method(self, method: BasePruningMethod) -> None:
        """Add the method that `compute_mask` uses next."""
        if not isinstance(method, BasePruningMethod):
            raise TypeError(f"PruningContainer: got a {type(method).__name__}; pass a BasePruningMethod")
        name = getattr(method, "_tensor_name", None)
        if name is not None and vars(self).setdefault("_tensor_name", name) != name:
            raise ValueError(f"PruningContainer: the method prunes {name!r}; pass one for {self._tensor_name!r}")
        self._pruning_methods += (method,)

    def __len__(self) -> int:
        return len(self._pruning_methods)

    def __iter__(self) -> Iterator[BasePruningMethod]:
        return iter(self._pruning_methods)

    def __getitem__(self, idx: int) -> BasePruningMethod:
        return self._pruning_methods[idx]

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        """Let the last method prune what `default_mask` has left."""
        method, mask = self[-1], default_mask.to(t.dtype, copy=True)
        left: tuple[Tensor | slice, ...]
        if method.PRUNING_TYPE == "unstructured":
            left = (mask == 1,)
        elif method.PRUNING_TYPE == "structured":
            left = (*[slice(None)] * wrap_dim("prune", method.dim, t.ndim), _slices(mask, method.dim).any(1))
        elif method.PRUNING_TYPE == "global":
            left = ()
        else:
            raise ValueError(
                f"prune: PRUNING_TYPE is {method.PRUNING_TYPE!r}; set it to 'unstructured', 'structured' or 'global'"
            )
        mask[left] = method.compute_mask(t[left], default_mask=mask[left]).to(mask.dtype)
        return mask


def _slices(t: Tensor, dim: int) -> Tensor:
    """A row for each slice along a dim."""
    if t.ndim < 2:
        raise ValueError(f"prune: a tensor of shape {list(t.shape)} has no slices; use an unstructured method")
    return t.movedim(wrap_dim("prune", dim, t.ndim), 0).flatten(1)


class _ByAmount(BasePruningMethod):
    def __init__(self, amount: float) -> None:
        if not isinstance(amount, numbers.Real):
            raise TypeError(f"{type(self).__name__}: amount is {amount!r}; pass an int or a float")
        if not (amount >= 0 and (isinstance(amount, numbers.Integral) or amount <= 1)):
            raise ValueError(f"{type(self).__name__}: amount is {amount}; pass a count, or a share from 0.0 to 1.0")
        self.amount: float = amount

    def _without_lowest(self, scores: Callable[[], Tensor], mask: Tensor, dim: int | None = None) -> Tensor:
        """The mask without the elements, or the slices along `dim`, that have the lowest scores."""
        size = mask.numel() if dim is None else len(_slices(mask, dim))
        count = int(self.amount) if isinstance(self.amount, numbers.Integral) else round(self.amount * size)
        if count > size:
            raise ValueError(f"{type(self).__name__}: amount is {count}; pass at most the {size} that are left")
        if not count:  # then no random numbers are drawn
            return mask.clone()
        lowest = scores().flatten().topk(count, largest=False)[1]
        if dim is None:
            return mask.flatten().index_fill(0, lowest, 0).view(mask.shape)
        return mask.index_fill(dim, lowest, 0)


class Identity(BasePruningMethod):
    """Prunes nothing."""

    PRUNING_TYPE = "unstructured"

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask


class RandomUnstructured(_ByAmount):
    """Prunes elements at random."""

    PRUNING_TYPE = "unstructured"

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return self._without_lowest(
            lambda: -rand(t.shape, dtype=t.dtype, device=t.device), default_mask
        )  # negated for PyTorch's picks


class L1Unstructured(_ByAmount):
    """Prunes the elements that are nearest to zero."""

    PRUNING_TYPE = "unstructured"

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return self._without_lowest(t.abs, default_mask)

    @classmethod
    def apply(
        cls, module: Module, name: str, amount: float, importance_scores: Tensor | None = None
    ) -> BasePruningMethod:
        return super().apply(module, name, amount, importance_scores=importance_scores)


class RandomStructured(_ByAmount):
    """Prunes slices along `dim` at random."""

    PRUNING_TYPE = "structured"

    def __init__(self, amount: float, dim: int = -1) -> None:
        super().__init__(amount)
        self.dim = dim

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return self._without_lowest(lambda: rand(t.shape[self.dim], device=t.device), default_mask, self.dim)


class LnStructured(_ByAmount):
    """Prunes the slices along `dim` that have the smallest `n`-norm."""

    PRUNING_TYPE = "structured"

    def __init__(self, amount: float, n: float | str, dim: int = -1) -> None:
        super().__init__(amount)
        self.n, self.dim = n, dim

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        others = [dim for dim in range(t.ndim) if dim != self.dim % t.ndim]
        return self._without_lowest(lambda: t.norm(self.n, others), default_mask, self.dim)

    @classmethod
    def apply(
        cls, module: Module, name: str, amount: float, n: float | str, dim: int, importance_scores: Tensor | None = None
    ) -> BasePruningMethod:
        return super().apply(module, name, amount, n, dim, importance_scores=importance_scores)


class CustomFromMask(BasePruningMethod):
    """Prunes where `mask` is zero."""

    PRUNING_TYPE = "global"

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask * _shaped_like(default_mask, "mask", self.mask, default_mask).to(default_mask.dtype)


def identity(module: _Module, name: str) -> _Module:
    """Give a parameter a mask of ones, so that the state dict of a pruned module fits."""
    Identity.apply(module, name)
    return module


def random_unstructured(module: _Module, name: str, amount: float) -> _Module:
    """Prune elements of a parameter at random."""
    RandomUnstructured.apply(module, name, amount)
    return module


def l1_unstructured(module: _Module, name: str, amount: float, importance_scores: Tensor | None = None) -> _Module:
    """Prune the elements of a parameter whose values, or whose `importance_scores`, are nearest to zero."""
    L1Unstructured.apply(module, name, amount, importance_scores)
    return module


def random_structured(module: _Module, name: str, amount: float, dim: int) -> _Module:
    """Prune slices of a parameter along `dim` at random."""
    RandomStructured.apply(module, name, amount, dim)
    return module


def ln_structured(
    module: _Module, name: str, amount: float, n: float | str, dim: int, importance_scores: Tensor | None = None
) -> _Module:
    """Prune the slices along `dim` whose values, or whose `importance_scores`, have the smallest `n`-norm."""
    LnStructured.apply(module, name, amount, n, dim, importance_scores)
    return module


def custom_from_mask(module: _Module, name: str, mask: Tensor) -> _Module:
    """Prune a parameter where `mask` is zero."""
    CustomFromMask.apply(module, name, mask)
    return module


def global_unstructured(
    parameters: Iterable[tuple[Module, str]], pruning_method: Callable[..., BasePruningMethod],
    importance_scores: Mapping[tuple[Module, str], Tensor] | None = None, **kwargs: object,
) -> None:  # fmt: skip
    """Prune the (module, name) pairs as one vector, with `pruning_method(**kwargs)`."""
    method, pairs, scores, masks = pruning_method(**kwargs), list(parameters), [], []
    if method.PRUNING_TYPE != "unstructured":
        raise TypeError(f"global_unstructured: got a {method.PRUNING_TYPE} method; pass an unstructured one")
    if not isinstance(importance_scores, Mapping | None):
        raise TypeError("global_unstructured: importance_scores is no dict; pass one from (module, name) to a tensor")
    for module, name in pairs:
        weight = _prunable(module, name)
        scores.append(_shaped_like(weight, "importance_scores", (importance_scores or {}).get((module, name)), weight))
        masks.append(getattr(module, f"{name}_mask") if _hook_of(module, name) else ones_like(weight))
    joined = PruningContainer(method).compute_mask(*[cat([x.detach().flatten() for x in xs]) for xs in (scores, masks)])
    for (module, name), old, new in zip(pairs, masks, joined.split([mask.numel() for mask in masks])):
        custom_from_mask(module, name, new.view(old.shape))


def remove(module: _Module, name: str) -> _Module:
    """Make a pruned parameter plain again. Its zeros stay, though training may now change them."""
    if (found := _hook_of(module, name)) is None:
        raise ValueError(f"prune.remove: {name!r} of this {type(module).__name__} is not pruned; check the name")
    key, method = found
    method.remove(module)
    del module._forward_pre_hooks[key]
    return module


def is_pruned(module: Module) -> bool:
    """Whether the module or a descendant has a pruned parameter."""
    return any(isinstance(hook, BasePruningMethod) for m in module.modules() for hook in m._forward_pre_hooks.values())
