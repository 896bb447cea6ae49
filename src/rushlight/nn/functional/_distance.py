"""Lengths of vectors, and distances between them."""

from __future__ import annotations

from ...core.arguments import Dims, broadcast, require_tensor
from ...core.forms import deliver
from ...core.promotion import result_type
from ...core.replay import fused
from ...core.tensor import Tensor
from ...ops.distance import pdist

__all__ = ["cosine_similarity", "normalize", "pairwise_distance", "pdist"]


@fused
def normalize(input: Tensor, p: float = 2.0, dim: Dims = 1, eps: float = 1e-12, out: Tensor | None = None) -> Tensor:
    """Divide the vectors along a dim by their `p`-norm, or by `eps` if that is larger."""
    return deliver("normalize", input / require_tensor("normalize", input).norm(p, dim, True).clamp(min=eps), out)


@fused
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between vectors along a dim. A length counts as at least `eps`."""
    name = "cosine_similarity"
    shape = broadcast(name, require_tensor(name, x1, "x1").shape, require_tensor(name, x2, "x2").shape)
    if not (dtype := result_type(x1, x2)).is_floating_point or eps < 0:
        raise RuntimeError(f"{name}: expected floating inputs and an eps of 0 or more, but got {dtype} and {eps}")
    first, second = (normalize(x.to(dtype).expand(shape), 2, dim, eps) for x in (x1, x2))
    return (first * second).sum(dim)


@fused
def pairwise_distance(x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False) -> Tensor:
    """The `p`-norm of `x1 - x2 + eps` along the last dim."""
    name = "pairwise_distance"
    return (require_tensor(name, x1, "x1") - require_tensor(name, x2, "x2") + eps).norm(p, -1, keepdim)
