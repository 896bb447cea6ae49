# ruff: noqa: F822
"""Another path to the operators that PyTorch keeps in a module of this name. The layers are in `nn.functional`."""

from __future__ import annotations

import sys

__all__ = [
    "Tensor", "atleast_1d", "atleast_2d", "atleast_3d", "block_diag", "broadcast_shapes", "broadcast_tensors",
    "cartesian_prod", "cdist", "einsum", "istft", "meshgrid", "norm", "split", "stft", "tensordot", "unique",
    "unique_consecutive", "unravel_index",
]  # fmt: skip


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}; look in nn.functional")
    return getattr(sys.modules["rushlight"], name)
