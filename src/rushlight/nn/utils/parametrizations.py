"""Ready-made parametrizations of a weight."""

from __future__ import annotations

from typing import TypeVar

from ...core.tensor import Tensor
from ...ops.create import eye
from ...ops.join import cat
from ...ops.like import zeros_like
from ...ops.random import randn
from ..modules.module import Module
from . import _norms
from .parametrize import register_parametrization

__all__ = ["orthogonal", "spectral_norm", "weight_norm"]

_Module = TypeVar("_Module", bound=Module)


def _weight_of(caller: str, module: Module, name: str) -> Tensor:
    if not isinstance(weight := getattr(module, name, None), Tensor):
        raise ValueError(f"{caller}: {type(module).__name__} has no tensor {name!r}; see named_parameters()")
    return weight.detach()


class _WeightNorm(Module):
    def __init__(self, dim: int | None) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, g: Tensor, v: Tensor) -> Tensor:
        return _norms.with_lengths(g, v, self.dim)

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return _norms.lengths(weight, self.dim), weight


def weight_norm(module: _Module, name: str = "weight", dim: int | None = 0) -> _Module:
    """Train a weight as the lengths and the directions of its slices along `dim`."""

    def rename_old_keys(module: Module, state_dict: dict[str, Tensor], prefix: str, *rest: object) -> None:
        for number, old in enumerate((f"{prefix}{name}_g", f"{prefix}{name}_v")):
            if old in state_dict:
                state_dict[f"{prefix}parametrizations.{name}.original{number}"] = state_dict.pop(old)

    register_parametrization(module, name, _WeightNorm(dim), unsafe=True)
    module.register_load_state_dict_pre_hook(rename_old_keys)
    return module


class _SpectralNorm(Module):
    def __init__(self, weight: Tensor, n_power_iterations: int, dim: int, eps: float) -> None:
        super().__init__()
        self.n_power_iterations, self.dim, self.eps = n_power_iterations, dim, eps
        if weight.ndim > 1:
            u, v = _norms.random_directions(matrix := _norms.as_matrix(weight, dim), n_power_iterations, eps)
            _norms.power_iteration(matrix, u, v, 15, eps)
            self.register_buffer("_u", u)
            self.register_buffer("_v", v)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim == 1:
            return _norms.unit(weight, self.eps)
        matrix = _norms.as_matrix(weight, self.dim)
        _norms.power_iteration(matrix, self._u, self._v, self.n_power_iterations if self.training else 0, self.eps)
        return weight / _norms.largest_singular_value(matrix, self._u, self._v)

    def right_inverse(self, weight: Tensor) -> Tensor:
        return weight


def spectral_norm(
    module: _Module, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> _Module:
    """Divide a weight by its largest singular value, whose estimate improves each time it is read in training."""
    weight, dim = _weight_of("spectral_norm", module, name), _norms.output_dim(module, dim)
    return register_parametrization(module, name, _SpectralNorm(weight, n_power_iterations, dim, eps))


def _signs(matrix: Tensor) -> Tensor:
    """Those of the diagonal, as a row."""
    return matrix.detach().diagonal(0, -2, -1).sgn().unsqueeze(-2)


class _Orthogonal(Module):
    """It works on tall matrices, and reads their lower triangle. With a `base`, it gives a rotation of that."""

    base: Tensor | None

    def __init__(self, shape: tuple[int, ...], orthogonal_map: str, use_trivialization: bool) -> None:
        super().__init__()
        self.shape, self.orthogonal_map, self.use_trivialization = shape, orthogonal_map, use_trivialization
        self.register_buffer("base", None)

    def _tall(self, matrix: Tensor) -> Tensor:
        """Transposes if the weight is wide, and so is its own inverse."""
        return matrix.mT if self.shape[-2] < self.shape[-1] else matrix

    def forward(self, original: Tensor) -> Tensor:
        from ... import linalg

        x = self._tall(original)
        rows, columns = x.shape[-2:]
        if self.orthogonal_map == "householder":
            mirrors = x.tril(-1)
            q = linalg.householder_product(mirrors, 2 / (1 + (mirrors * mirrors).sum(-2))) * _signs(x)
        else:
            square = cat([x.tril(), x.new_zeros(*x.shape[:-1], rows - columns)], -1)
            skew, one = square - square.mH, eye(rows, dtype=x.dtype, device=x.device)
            is_cayley = self.orthogonal_map == "cayley"
            q = (linalg.solve(one - skew / 2, one + skew / 2) if is_cayley else linalg.matrix_exp(skew))[..., :columns]
        return self._tall(q if self.base is None else self.base @ q)

    def right_inverse(self, weight: Tensor) -> Tensor:
        from ...linalg.orthogonal import geqrf, qr

        if weight.shape != self.shape:
            raise ValueError(f"orthogonal: got the shape {list(weight.shape)}; assign one of {list(self.shape)}")
        x = self._tall(weight)
        if self.use_trivialization:  # complete the columns to a basis, and start from no rotation
            q, r = qr(cat([x, randn(*x.shape[:-1], x.shape[-2] - x.shape[-1], dtype=x.dtype, device=x.device)], -1))
            self.base = q * _signs(r).where(_signs(r) != 0, 1)
            original = zeros_like(weight)
            original.diagonal(0, -2, -1).fill_(-1)
            return original
        if self.orthogonal_map != "householder":
            raise NotImplementedError(f"orthogonal: {self.orthogonal_map} has no inverse; pass use_trivialization=True")
        mirrors, scales = geqrf(x)
        diagonal = mirrors.diagonal(0, -2, -1).sign_()
        diagonal.copy_(diagonal.where(scales != 0, -diagonal))  # where geqrf skips a reflection, forward makes one
        return self._tall(mirrors)


def orthogonal(
    module: _Module, name: str = "weight", orthogonal_map: str | None = None, *, use_trivialization: bool = True
) -> _Module:
    """Keep a weight's rows or columns, whichever are fewer, orthonormal: by "matrix_exp", "cayley" or "householder"."""
    if (weight := _weight_of("orthogonal", module, name)).ndim < 2:
        raise ValueError(
            f"orthogonal: {name!r} has shape {list(weight.shape)}; it must be a matrix, or a batch of them"
        )
    maps = ["matrix_exp", "cayley"] + ([] if weight.is_complex() else ["householder"])
    orthogonal_map = orthogonal_map or maps[0 if weight.is_complex() or weight.shape[-1] == weight.shape[-2] else -1]
    if orthogonal_map not in maps:
        raise ValueError(f"orthogonal: orthogonal_map is {orthogonal_map!r}; for {weight.dtype}, pass one of {maps}")
    parametrization = _Orthogonal(weight.shape, orthogonal_map, use_trivialization)
    return register_parametrization(module, name, parametrization, unsafe=True)
