"""The little of PyTorch's dispatcher that Python kernels of `library` name."""

from __future__ import annotations

import contextlib
import enum

from ...amp import autocast
from ...autograd.modes import no_grad


class DispatchKey(enum.Flag):
    """The autocasts."""

    AutocastCPU = enum.auto()
    AutocastCUDA = enum.auto()
    AutocastXPU = enum.auto()


def DispatchKeySet(key: DispatchKey) -> DispatchKey:
    """A set of one key. `|` joins them."""
    return key


def _ExcludeDispatchKeyGuard(keys: DispatchKey) -> contextlib.AbstractContextManager[object]:
    """A block without these autocasts."""
    return autocast("cpu", enabled=False) if DispatchKey.AutocastCPU in keys else contextlib.nullcontext()


class _AutoDispatchBelowAutograd(no_grad):
    """A block in which an operator's "Autograd" kernel is passed over."""


class TransformGetItemToIndex(contextlib.nullcontext[None]):
    """A block in which vmap can index by a mapped scalar, as it always can here."""
