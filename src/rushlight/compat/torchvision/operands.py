"""What the operators share: checks on their operands, and a bound on their scratch memory."""

from __future__ import annotations

from ...core.arguments import require_tensor
from ...core.tensor import Array, Tensor

SCRATCH = 1 << 23  # elements; a backward pass pays for the whole input once for each part, so parts cannot be small


def require_shape(name: str, role: str, x: Tensor, *sizes: int | str) -> None:
    """A size that is given by a name may be anything."""
    shape = require_tensor(name, x, role).shape
    if len(shape) != len(sizes) or any(isinstance(size, int) and size != n for size, n in zip(sizes, shape)):
        raise RuntimeError(f"{name}: expected {role} of shape ({', '.join(map(str, sizes))}), but got {list(shape)}")


def require_one_floating_dtype(name: str, **tensors: Tensor) -> None:
    found = ", ".join(f"{role} of {x.dtype}" for role, x in tensors.items())
    if len({x.dtype for x in tensors.values()}) > 1:
        raise RuntimeError(f"{name}: got {found}; convert them to one dtype")
    if not all(x.is_floating_point() for x in tensors.values()):
        raise NotImplementedError(f"{name}: got {found}; convert them with .float()")


def widened(x: Tensor) -> Tensor:
    """Half types are computed in float32."""
    return x.float() if x.itemsize < 4 else x


def coordinates(boxes: Tensor) -> Array:
    """Boxes get no gradient, so their geometry is worked out in NumPy."""
    return widened(boxes.detach()).numpy()
