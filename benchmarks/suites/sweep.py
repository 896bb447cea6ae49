"""The common operators in seven forms: four dtypes, and float32 transposed, with its backward pass, and tiny.

The timing is brief, so one case can be off by half: trust the totals, and run a case again before acting on it.
"""

import functools
import re
import warnings
from types import ModuleType
from typing import Any

import numpy as np

from .case import Call, Case, Refused, for_libraries
from .expressions import FAMILIES

FORMS = ("float32", "float64", "bfloat16", "int64", "transposed", "backward", "tiny")
COARSE = re.compile("histc|grid_sample|matrix_exp")  # PyTorch rounds every step of these in bfloat16
WARM_UP_CALLS = 70  # tiny operators matter in hot loops, which get their kernels after some dozens of calls


@functools.lru_cache(maxsize=1)  # the cases come form by form
def operands(torch: ModuleType, form: str, seed: int) -> dict[str, Any]:
    """What an expression may name.

    x, y and w have the shape (a, b, c). x and y lie between 0 and 1, and w has both signs; as integers, all are 80
    times as large. m is a mask, and i holds indices into the last dimension. `square` and `smalls` are positive
    definite.
    """
    rng = np.random.default_rng(seed)
    bounds = [(2, 2), (4, 6), (11, 16), (4, 4)] if form == "tiny" else [(6, 10), (250, 400), (300, 500), (40, 60)]
    a, b, c, side = (int(rng.integers(low, high, endpoint=True)) for low, high in bounds)
    many = 5 if form == "tiny" else 9000
    shapes = {
        "w": (a, b, c),
        "image": (a, 32, side, side),
        "filters": (32, 32, 3, 3),
        "heads": (2, a, b, 64),
        "wide": (many, c),
    }
    arrays = {name: rng.standard_normal(shape) for name, shape in shapes.items()}
    arrays |= {name: rng.uniform(0.02, 0.98, (a, b, c)) for name in "xy"}
    factor, factors = rng.standard_normal((c, 2 * c)), rng.standard_normal((many, 4, 9))
    arrays |= {"square": factor @ factor.T / c, "smalls": factors @ factors.swapaxes(1, 2) / 9 + np.eye(4)}

    names: dict[str, Any] = {"torch": torch, "F": torch.nn.functional, "a": a, "b": b, "c": c}
    for name, array in arrays.items():
        x = torch.from_numpy(array * 80 if form == "int64" else array).to(getattr(torch, form, torch.float32))
        names[name] = x.mT.contiguous().mT if form == "transposed" else x.requires_grad_(form == "backward")
    names["m"] = torch.from_numpy(rng.random((a, b, c)) < 0.3)
    names["i"] = torch.from_numpy(rng.integers(0, c, (a, b, c)))
    return names


def as_call(expression: str, form: str, names: dict[str, Any]) -> Call:
    torch, forward = names["torch"], eval(f"lambda: {expression}", names)
    if isinstance(output := forward(), tuple):
        output, forward = output[0], eval(f"lambda: ({expression})[0]", names)
    if form != "backward":
        return forward
    leaves = [names[name] for name in forward.__code__.co_names if getattr(names.get(name), "requires_grad", False)]
    cotangent = torch.from_numpy(np.cos(np.arange(output.numel(), dtype=np.float32)).reshape(output.shape))
    torch.autograd.grad(output, leaves, cotangent)  # the backward pass may be what is refused
    return lambda: torch.autograd.grad(forward(), leaves, cotangent)[0]


def case(family: str, expression: str, form: str, seed: int) -> Case:
    def build(torch: ModuleType) -> Call:
        names = operands(torch, form, seed)
        try:
            with warnings.catch_warnings(action="ignore"):
                call = as_call(expression, form, names)
        except (RuntimeError, TypeError, ValueError) as error:
            if torch.__name__ == "torch":
                raise Refused from error
            raise
        for _ in range(WARM_UP_CALLS if form == "tiny" else 0):
            call()
        return call

    return Case(
        f"{form} {expression}",
        for_libraries(build),
        brief=True,
        tolerance=3e-2 if form == "bfloat16" else 1e-3,
        groups=(("form", form),) if form == "tiny" else (("form", form), ("family", family), ("all", "large")),
    )


def cases(seed: int) -> list[Case]:
    return [
        case(family, expression, form, seed)
        for form in FORMS
        for family, expressions in FAMILIES.items()
        if family != "calls" or form == "tiny"
        for expression in expressions
        if not (form == "bfloat16" and COARSE.search(expression))
    ]
