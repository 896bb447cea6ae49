"""A case is written once, against any module with PyTorch's API."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import ModuleType

import numpy as np

Call = Callable[[], object]
Inputs = Callable[[], np.ndarray | tuple[np.ndarray, ...]]
LIBRARIES = ("rushlight", "torch")


@dataclass(frozen=True)
class Case:
    name: str
    builders: dict[str, Callable[[], Call]]  # for each contender, what makes the inputs and returns the call to time
    brief: bool = False  # one of very many: it gets one short round, and a sample of its result is checked
    tolerance: float = 1e-3
    groups: tuple[tuple[str, str], ...] = ()  # the totals that it counts in, such as ("form", "float32")


class Refused(Exception):
    """PyTorch does not take a case's operands, so there is nothing to compare."""


def for_libraries(build: Callable[[ModuleType], Call]) -> dict[str, Callable[[], Call]]:
    return {name: lambda name=name: build(importlib.import_module(name)) for name in LIBRARIES}


def operator(
    name: str,
    inputs: Inputs,
    run: Callable[..., object],
    numpy: Callable[..., object] | None = None,
    copy: bool = False,
    jax: Callable[..., object] | None = None,
) -> Case:
    """Time `run(torch, *tensors)`; beside it, if asked, `numpy(*arrays)`, `jax(jnp, *arrays)` and a copy."""

    def arrays() -> tuple[np.ndarray, ...]:
        made = inputs()
        return made if isinstance(made, tuple) else (made,)

    def build_copy() -> Call:
        source = np.concatenate([array.ravel("K").view(np.uint8) for array in arrays()])
        return partial(np.copyto, np.empty_like(source), source)

    def build_jax() -> Call:
        library = importlib.import_module("jax")
        library.config.update("jax_enable_x64", True)
        compiled, operands = library.jit(partial(jax, library.numpy)), list(map(library.numpy.asarray, arrays()))
        return lambda: compiled(*operands).block_until_ready()

    builders = for_libraries(lambda torch: partial(run, torch, *map(torch.from_numpy, arrays())))
    if numpy:
        builders["numpy"] = lambda: partial(numpy, *arrays())
    if jax:
        builders["jax"] = build_jax
    if copy:
        builders["copy"] = build_copy
    return Case(name, builders)
