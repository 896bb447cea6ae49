"""Exchanging two tensors under those who hold them."""

from ..core.arguments import require_tensor
from ..core.tensor import Tensor
from ..levels.reverse import hand_over

__all__ = ["swap_tensors"]


def swap_tensors(t1: Tensor, t2: Tensor) -> None:
    """Make each object stand for what the other did: its values, history, gradient, attributes and class."""
    require_tensor("swap_tensors", t1), require_tensor("swap_tensors", t2)
    t1.__class__, t2.__class__ = type(t2), type(t1)
    t1.__dict__, t2.__dict__ = vars(t2), vars(t1)
    spare = hand_over(t1, object.__new__(Tensor))
    hand_over(t2, t1)
    hand_over(spare, t2)
