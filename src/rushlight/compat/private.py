"""Private functions of PyTorch that optimizers and model zoos call all the same."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..core.forms import named
from ..core.tensor import Tensor

_OPERATORS = """
    abs acos add addcdiv addcmul asin atan ceil clamp_max clamp_min copy cos cosh div erf erfc exp expm1 floor frac
    lerp lgamma log log10 log1p log2 max maximum minimum mul neg norm pow reciprocal round rsqrt sigmoid sign sin sinh
    sqrt sub tan tanh trunc zero
"""
_METHODS = {"maximum": "clamp_min", "minimum": "clamp_max"}  # these take a number too, and have in-place forms


def _assert(condition: object, message: str) -> None:
    """`assert`, as a function."""
    if not condition:
        raise AssertionError(message)


def _foreach(name: str, method: str) -> Callable[..., tuple[Tensor, ...] | None]:
    def apply(tensors: Sequence[Tensor], *args: object, **kwargs: object) -> tuple[Tensor, ...] | None:
        def spread(arg: object) -> Sequence[object]:
            if not isinstance(arg, (list, tuple)):
                return [arg] * len(tensors)
            if len(arg) != len(tensors):
                raise RuntimeError(f"{name}: got lists of {len(tensors)} and {len(arg)} items; give them one length")
            return arg

        if method.startswith("addc") and len(args) == 3:  # the method takes its factor by keyword alone
            *others, factor = args
            kwargs["value"], args = factor.tolist() if isinstance(factor, Tensor) else factor, tuple(others)
        columns, options = list(map(spread, args)), {key: spread(value) for key, value in kwargs.items()}
        results = tuple(
            getattr(x, method)(*[each[i] for each in columns], **{key: each[i] for key, each in options.items()})
            for i, x in enumerate(tensors)
        )
        return None if name.endswith("_") else results

    return named(apply, name, f"`Tensor.{method}` on each tensor of a list. Any other list is read in step with it.")


for _operator in _OPERATORS.split():
    for _suffix in "", "_":
        if hasattr(Tensor, _method := _METHODS.get(_operator, _operator) + _suffix):
            globals()[_name] = _foreach(_name := f"_foreach_{_operator}{_suffix}", _method)
