"""The members of `cuda` that look at their arguments."""

from __future__ import annotations

import contextlib

from ...core.attributes import DeviceLike
from ..legacy import tensor_type
from .table import NO_GPU


def _require_no_gpu(name: str, device: DeviceLike) -> None:
    if not isinstance(device, int) or device >= 0:
        raise RuntimeError(f"cuda.{name}: {NO_GPU}")


def set_device(device: DeviceLike) -> None:
    """Raises, unless the index is negative, which selects no GPU."""
    _require_no_gpu("set_device", device)


class device(contextlib.nullcontext[None]):
    """A block on a GPU. Raises, unless the index is negative or None, which selects none."""

    def __init__(self, device: DeviceLike) -> None:
        _require_no_gpu("device", -1 if device is None else device)
        super().__init__()


def stream(stream: object) -> contextlib.nullcontext[None]:
    """A block on a GPU's stream. Raises, unless that is None."""
    _require_no_gpu("stream", -1 if stream is None else 0)
    return contextlib.nullcontext()


HalfTensor, FloatTensor, DoubleTensor, ByteTensor, IntTensor, LongTensor, BoolTensor = (
    tensor_type(name, is_cuda=True) for name in ("Half", "Float", "Double", "Byte", "Int", "Long", "Bool")
)
