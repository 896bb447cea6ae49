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


def for_libraries(build: Callable[[ModuleType], Call]) -> dict[str, Callable[[], Call]]:
    return {name: lambda name=name: build(importlib.import_module(name)) for name in LIBRARIES}


def operator(
    name: str,
    inputs: Inputs,
    run: Callable[..., object],
    numpy: Callable[..., object] | None = None,
    copy: bool = False,
) -> Case:
    """Time `run(torch, *tensors)`; beside it `numpy(*arrays)` if given, and a copy of the inputs if asked."""

    def arrays() -> tuple[np.ndarray, ...]:
        made = inputs()
        return made if isinstance(made, tuple) else (made,)

    def build_copy() -> Call:
        source = np.concatenate([array.ravel("K").view(np.uint8) for array in arrays()])
        return partial(np.copyto, np.empty_like(source), source)

    builders = for_libraries(lambda torch: partial(run, torch, *map(torch.from_numpy, arrays())))
    if numpy:
        builders["numpy"] = lambda: partial(numpy, *arrays())
    if copy:
        builders["copy"] = build_copy
    return Case(name, builders)
