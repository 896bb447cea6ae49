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
    _suffixes: tuple[str, ...]  # of the tensors that stand in for the weight

    def _parts(self, module: Module) -> list[Tensor]:
        return [getattr(module, self.name + suffix) for suffix in self._suffixes]

    def _replace_weight(self, module: Module, *parts: Tensor) -> None:
        delattr(module, self.name)
        for suffix, part in zip(self._suffixes, parts):
            if isinstance(part, Parameter):
                module.register_parameter(self.name + suffix, part)
            else:
                module.register_buffer(self.name + suffix, part)

    def compute_weight(self, module: Module) -> Tensor:
        """The weight, from the tensors that stand in for it."""
        raise NotImplementedError

    def remove(self, module: Module) -> None:
        """Make the weight a parameter again, with its present value. The hook stays registered."""
        weight = Parameter(self.compute_weight(module), self._parts(module)[0].requires_grad)
        for suffix in self._suffixes:
            delattr(module, self.name + suffix)
        setattr(module, self.name, weight)


def _plain_weight(caller: str, module: Module, name: str) -> Parameter:
    if not isinstance(weight := getattr(module, name), Parameter):
        raise RuntimeError(f"{caller}: {name!r} is no Parameter; if it has a norm already, remove that first")
    return weight


class WeightNorm(_WeightHook):
    """The hook that `weight_norm` registers."""

    __module__ = "rushlight.nn.utils.weight_norm"  # where PyTorch looks for it in a pickle
    _suffixes = ("_g", "_v")

    def __init__(self, name: str, dim: int | None) -> None:
        self.name, self.dim = name, dim

    def compute_weight(self, module: Module) -> Tensor:
        g, v = self._parts(module)
        return _norms.with_lengths(g, v, self.dim)

    def __call__(self, module: Module, inputs: object) -> None:
        setattr(module, self.name, self.compute_weight(module))

    @staticmethod
    def apply(module: Module, name: str, dim: int | None) -> WeightNorm:
        """`weight_norm`, but it returns the hook."""
        weight, hook = _plain_weight("weight_norm", module, name), WeightNorm(name, dim)
        parts = _norms.lengths(weight, dim), weight
        hook._replace_weight(module, *[Parameter(part, weight.requires_grad) for part in parts])
        module.register_forward_pre_hook(hook)
        hook(module, ())
        return hook


class SpectralNorm(_WeightHook):
    """The hook that `spectral_norm` registers."""

    __module__ = "rushlight.nn.utils.spectral_norm"  # where PyTorch looks for it in a pickle
    _suffixes = ("_orig", "_u", "_v")

    def __init__(self, name: str = "weight", n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12) -> None:
        self.name, self.n_power_iterations, self.dim, self.eps = name, n_power_iterations, dim, eps

    def compute_weight(self, module: Module, do_power_iteration: bool = False) -> Tensor:
        weight, u, v = self._parts(module)
        matrix = _norms.as_matrix(weight, self.dim)
        _norms.power_iteration(matrix.mH, v, u, self.n_power_iterations if do_power_iteration else 0, self.eps)
        return weight / _norms.largest_singular_value(matrix, u, v)

    def __call__(self, module: Module, inputs: object) -> None:
        setattr(module, self.name, self.compute_weight(module, module.training))

    @staticmethod
    def apply(module: Module, name: str, n_power_iterations: int, dim: int, eps: float) -> SpectralNorm:
        """`spectral_norm`, but it returns the hook."""
        weight, hook = _plain_weight("spectral_norm", module, name), SpectralNorm(name, n_power_iterations, dim, eps)
        directions = _norms.random_directions(_norms.as_matrix(weight, dim), n_power_iterations, eps)
        hook._replace_weight(module, weight, *directions)
        module.register_forward_pre_hook(hook)
        setattr(module, name, weight.detach())  # so that initializing it reaches the original
        return hook


def weight_norm(module: _Module, name: str = "weight", dim: int | None = 0) -> _Module:
    """Train a weight as the lengths `weight_g` and the directions `weight_v` of its slices along `dim`."""
    WeightNorm.apply(module, name, dim)
    return module


def spectral_norm(
    module: _Module, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> _Module:
    """Divide a weight by its largest singular value, whose estimate improves with each forward pass in training."""
    SpectralNorm.apply(module, name, n_power_iterations, _norms.output_dim(module, dim), eps)
    return module


def _remove(caller: str, kind: type[_WeightHook], module: _Module, name: str) -> _Module:
    for key, hook in module._forward_pre_hooks.items():
        if isinstance(hook, kind) and hook.name == name:
            hook.remove(module)
            del module._forward_pre_hooks[key]
            return module
    raise ValueError(f"{caller}: {name!r} of this {type(module).__name__} has no such norm; check the name")


def remove_weight_norm(module: _Module, name: str = "weight") -> _Module:
    """Undo `weight_norm`. The weight keeps its value."""
    return _remove("remove_weight_norm", WeightNorm, module, name)


def remove_spectral_norm(module: _Module, name: str = "weight") -> _Module:
    """Undo `spectral_norm`. The weight keeps its normalized value."""
    return _remove("remove_spectral_norm", SpectralNorm, module, name)
