"""Operators that PyTorch keeps apart for sparse tensors. Here the ordinary ones take them."""

from .ops.products import addmm, mm

__all__ = ["addmm", "mm"]
