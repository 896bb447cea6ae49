"""Forward-mode derivatives on dual tensors, which carry a tangent beside their value."""

from __future__ import annotations

from typing import NamedTuple

from ..core.arguments import require_tensor
from ..core.tensor import Tensor
from ..levels.forward import Forward

__all__ = ["UnpackedDualTensor", "dual_level", "make_dual", "unpack_dual"]

_running: list[Forward] = []  # at most one, which all threads share


class UnpackedDualTensor(NamedTuple):
    """A dual tensor's two halves."""

    primal: Tensor
    tangent: Tensor | None


class dual_level:
    """The block in which dual tensors can be made. At its end they lose their tangents.

    >>> from rushlight.autograd.forward_ad import dual_level, make_dual, unpack_dual
    >>> with dual_level():
    ...     unpack_dual(make_dual(torch.tensor(3.0), torch.tensor(1.0)) ** 2).tangent
    tensor(6.)
    """

    def __enter__(self) -> int:
        if _running:
            raise RuntimeError("dual_level: these blocks do not nest; nest func.jvp instead")
        _running.append(Forward())
        return 0

    def __exit__(self, *exception: object) -> None:
        _running.pop().__exit__()


def is_dual_level(level: object) -> bool:
    return level in _running


def make_dual(tensor: Tensor, tangent: Tensor, *, level: int | None = None) -> Tensor:
    """A tensor over the memory of `tensor` that carries `tangent` through every operator."""
    if not _running or level not in (None, 0):
        raise RuntimeError("make_dual: no such dual level is open; call it inside `with dual_level():`")
    if _running[0].peel(require_tensor("make_dual", tensor))[1] is not None:
        raise RuntimeError("make_dual: the tensor has a tangent already; take its primal with unpack_dual")
    return _running[0].box(_running[0].peel(tensor)[0], checked_tangent("make_dual", tensor, tangent))


def checked_tangent(name: str, primal: Tensor, tangent: Tensor) -> Tensor:
    for x in (require_tensor(name, primal, "each primal"), require_tensor(name, tangent, "each tangent")):
        if x._data.dtype.kind in "biu":
            raise ValueError(f"{name}: {x.dtype} has no derivative; pass floating point or complex tensors")
    if tangent.shape != primal.shape:
        raise RuntimeError(
            f"{name}: a tensor of shape {list(primal.shape)} cannot have a tangent of shape {list(tangent.shape)}; "
            "pass one of the same shape"
        )
    return tangent.to(primal.dtype)


def unpack_dual(tensor: Tensor, *, level: int | None = None) -> UnpackedDualTensor:
    """A tensor's value without its tangent, and the tangent or None."""
    if level not in (None, 0):
        raise RuntimeError(f"unpack_dual: there is no dual level {level}; leave level out")
    require_tensor("unpack_dual", tensor)
    return UnpackedDualTensor(*_running[0].peel(tensor)) if _running else UnpackedDualTensor(tensor, None)
