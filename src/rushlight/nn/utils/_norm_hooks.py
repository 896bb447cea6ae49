"""The older weight norm and spectral norm: hooks that compute a weight before each forward pass."""

from __future__ import annotations

from typing import TypeVar

from ...core.tensor import Tensor
from ..modules.module import Module
from ..parameter import Parameter
from . import _norms

__all__ = ["remove_spectral_norm", "remove_weight_norm", "spectral_norm", "weight_norm"]

_Module = TypeVar("_Module", bound=Module)


class _WeightHook:
    name: str
    suffixes: tuple[str, ...]  # of the tensors that stand in for the weight

    def compute_weight(self, module: Module, learn: bool = False) -> Tensor:
        raise NotImplementedError

    def __call__(self, module: Module, inputs: object) -> None:
        setattr(module, self.name, self.compute_weight(module, module.training))

    def parts(self, module: Module) -> list[Tensor]:
        return [getattr(module, self.name + suffix) for suffix in self.suffixes]

    def install(self, module: _Module, *parts: Tensor) -> _Module:
        delattr(module, self.name)
        for suffix, part in zip(self.suffixes, parts):
            if isinstance(part, Parameter):
                module.register_parameter(self.name + suffix, part)
            else:
                module.register_buffer(self.name + suffix, part)
        module.register_forward_pre_hook(self)
        return module

    @classmethod
    def remove(cls, caller: str, module: _Module, name: str) -> _Module:
        for key, hook in module._forward_pre_hooks.items():
            if isinstance(hook, cls) and hook.name == name:
                weight = Parameter(hook.compute_weight(module), hook.parts(module)[0].requires_grad)
                for suffix in hook.suffixes:
                    delattr(module, name + suffix)
                setattr(module, name, weight)
                del module._forward_pre_hooks[key]
                return module
        raise ValueError(f"{caller}: {name!r} of this {type(module).__name__} has no such norm; check the name")


class WeightNorm(_WeightHook):
    """The hook that `weight_norm` registers."""

    suffixes = ("_g", "_v")

    def __init__(self, name: str, dim: int | None) -> None:
        self.name, self.dim = name, dim

    def compute_weight(self, module: Module, learn: bool = False) -> Tensor:
        g, v = self.parts(module)
        return _norms.with_lengths(g, v, self.dim)


class SpectralNorm(_WeightHook):
    """The hook that `spectral_norm` registers."""

    suffixes = ("_orig", "_u", "_v")

    def __init__(self, name: str, n_power_iterations: int, dim: int, eps: float) -> None:
        self.name, self.n_power_iterations, self.dim, self.eps = name, n_power_iterations, dim, eps

    def compute_weight(self, module: Module, learn: bool = False) -> Tensor:
        weight, u, v = self.parts(module)
        matrix = _norms.as_matrix(weight, self.dim)
        _norms.power_iteration(matrix.mH, v, u, self.n_power_iterations if learn else 0, self.eps)
        return weight / _norms.largest_singular_value(matrix, u, v)


def _plain_weight(caller: str, module: Module, name: str) -> Parameter:
    if not isinstance(weight := getattr(module, name), Parameter):
        raise RuntimeError(f"{caller}: {name!r} is no Parameter; if it has a norm already, remove that first")
    return weight


def weight_norm(module: _Module, name: str = "weight", dim: int | None = 0) -> _Module:
    """Train a weight as the lengths `weight_g` and the directions `weight_v` of its slices along `dim`."""
    weight, hook = _plain_weight("weight_norm", module, name), WeightNorm(name, dim)
    hook.install(module, *[Parameter(part, weight.requires_grad) for part in (_norms.lengths(weight, dim), weight)])
    hook(module, ())
    return module


def spectral_norm(
    module: _Module, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> _Module:
    """Divide a weight by its largest singular value, whose estimate improves with each forward pass in training."""
    weight, dim = _plain_weight("spectral_norm", module, name), _norms.output_dim(module, dim)
    directions = _norms.random_directions(_norms.as_matrix(weight, dim), n_power_iterations, eps)
    SpectralNorm(name, n_power_iterations, dim, eps).install(module, weight, *directions)
    setattr(module, name, weight.detach())  # so that initializing it reaches the original
    return module


def remove_weight_norm(module: _Module, name: str = "weight") -> _Module:
    """Undo `weight_norm`. The weight keeps its value."""
    return WeightNorm.remove("remove_weight_norm", module, name)


def remove_spectral_norm(module: _Module, name: str = "weight") -> _Module:
    """Undo `spectral_norm`. The weight keeps its normalized value."""
    return SpectralNorm.remove("remove_spectral_norm", module, name)
