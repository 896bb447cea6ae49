"""Private functions of PyTorch that optimizers and model zoos call all the same."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence

from ..core import dtypes
from ..core.attributes import DeviceLike
from ..core.forms import named
from ..core.tensor import Tensor
from ..ops.convert import tensor
from ..ops.copy import parse_to
from ..ops.generator import Generator
from ..ops.sampling import standard_gamma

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


def _checker(name: str, error: type[Exception]) -> Callable[..., None]:
    def check(cond: object, message: Callable[[], object] | str | None = None) -> None:
        if not cond:
            raise error((message() if callable(message) else message) or f"{name}: the condition is false")

    return named(check, name, f"Raise {error.__name__} unless the condition holds. The message may be a function.")


_check, _check_index = _checker("_check", RuntimeError), _checker("_check_index", IndexError)
_check_type, _check_value = _checker("_check_type", TypeError), _checker("_check_value", ValueError)


def _check_with(error_type: type[Exception], cond: object, message: Callable[[], object] | None = None) -> None:
    """`_check`, with any exception."""
    _checker("_check_with", error_type)(cond, message)


def _check_tensor_all(cond: Tensor, message: Callable[[], object] | None = None) -> None:
    """`_check`, of all the elements."""
    _check(cond.all(), message)


def _check_tensor_all_with(error_type: type[Exception], cond: Tensor, message: Callable[[], object] | None) -> None:
    """`_check_with`, of all the elements."""
    _check_with(error_type, cond.all(), message)


def _assert_async(input: Tensor, assert_msg: str | None = None) -> None:
    """`_check`, of a tensor with one element."""
    _check(input.is_meta or input, assert_msg)


def _parse_to(
    *target: object, device: DeviceLike = None, dtype: dtypes.dtype | None = None, non_blocking: bool = False,
    copy: bool = False, memory_format: object = None,
) -> tuple[DeviceLike, dtypes.dtype | None, bool, object]:  # fmt: skip
    """The device, dtype, `non_blocking` and memory format that the arguments of `Module.to` name."""
    where, kind, flags = parse_to(target, device, dtype)
    if copy or len(flags) > 1:
        raise RuntimeError("to: a module takes no copy argument; use copy.deepcopy")
    return where, kind, flags[0] if flags else non_blocking, memory_format


def functional_call(
    module: object, parameters_and_buffers: dict[str, Tensor], args: object = None,
    kwargs: dict[str, object] | None = None, *, tie_weights: bool = True, strict: bool = False,
) -> object:  # fmt: skip
    """`func.functional_call`, for one dict."""
    call = importlib.import_module("rushlight.func").functional_call
    return call(module, parameters_and_buffers, args, kwargs, tie_weights=tie_weights, strict=strict)


def _sample_dirichlet(input: Tensor) -> Tensor:
    """A draw from the Dirichlet distribution with these concentrations."""
    return importlib.import_module("rushlight.distributions").Dirichlet(input).sample()


def _standard_gamma(input: Tensor, generator: Generator | None = None) -> Tensor:
    """A draw from the gamma distribution with these concentrations and a rate of 1."""
    return standard_gamma(input, generator)


def _shape_as_tensor(input: Tensor) -> Tensor:
    """The shape, as int64."""
    return tensor(input.shape, dtype=dtypes.int64)


def _softmax_backward_data(grad_output: Tensor, output: Tensor, dim: int, input_dtype: dtypes.dtype) -> Tensor:
    """The gradient of `softmax`, from its result."""
    return (output * (grad_output - (grad_output * output).sum(dim, True))).to(input_dtype)


def _foreach(name: str, method: str) -> Callable[..., tuple[Tensor, ...] | None]:
    def apply(tensors: Sequence[Tensor], *args: object, **kwargs: object) -> tuple[Tensor, ...] | None:
        def spread(arg: object) -> Sequence[object]:
            if not isinstance(arg, (list, tuple)):
                return [arg] * len(tensors)
            if len(arg) != len(tensors):
                raise RuntimeError(f"{name}: got lists of {len(tensors)} and {len(arg)} items; give them one length")
            return arg

        if "ord" in kwargs:
            kwargs["p"] = kwargs.pop("ord")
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
