"""The libraries that PyTorch can be built on. rushlight uses none of them, so their flags change nothing."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from types import ModuleType, SimpleNamespace

from ..compat.eager import never, nothing
from ..compat.stand_ins import stand_in


@contextlib.contextmanager
def _flags(*args: object, **flags: object) -> Iterator[None]:
    """A block that computes as any other does."""
    yield


def _absent(name: str, **members: object) -> ModuleType:
    doc = f"Flags for {name}, which rushlight does not use."
    return stand_in(f"{__name__}.{name}", doc, **members, is_available=never, is_built=never)


cudnn = _absent(
    "cudnn", enabled=True, benchmark=False, deterministic=False, allow_tf32=True, fp32_precision="none",
    conv=SimpleNamespace(fp32_precision="tf32"), rnn=SimpleNamespace(fp32_precision="tf32"), version=nothing,
    flags=_flags,
)  # fmt: skip
cuda = _absent(
    "cuda", sdp_kernel=_flags, enable_flash_sdp=nothing, enable_mem_efficient_sdp=nothing, enable_math_sdp=nothing,
    enable_cudnn_sdp=nothing,
    matmul=SimpleNamespace(
        allow_tf32=False, fp32_precision="none", allow_fp16_reduced_precision_reduction=True,
        allow_bf16_reduced_precision_reduction=True,
    ),
)  # fmt: skip
mkldnn = _absent("mkldnn", enabled=True, deterministic=False, flags=_flags)
mps, mkl, openmp = map(_absent, ["mps", "mkl", "openmp"])
