"""Atomic access to int64 arrays, which numba lacks."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from llvmlite import ir

from .jit import instruction

if TYPE_CHECKING:
    from .llvm import Emitter, Operand


@instruction(np.int64)
def load(emit: Emitter, array: Operand, index: Operand) -> ir.Value:
    return emit.builder.load_atomic(emit.address(array, emit.integer(index)), "acquire", 8)


@instruction()
def store(emit: Emitter, array: Operand, index: Operand, value: Operand) -> None:
    emit.builder.store_atomic(emit.integer(value), emit.address(array, emit.integer(index)), "release", 8)


@instruction()
def add(emit: Emitter, array: Operand, index: Operand, value: Operand) -> None:
    emit.builder.atomic_rmw("add", emit.address(array, emit.integer(index)), emit.integer(value), "acq_rel")


@instruction()
def fence(emit: Emitter) -> None:
    """Finish all earlier stores, even those that bypass the cache."""
    emit.builder.fence("seq_cst")
