"""Helpers for the tests of programs that use tensors."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from .core import attributes, dtypes
from .core.arguments import Dims, spread_ints, warn
from .core.promotion import promote_types
from .core.tensor import Tensor
from .ops.convert import as_tensor, tensor
from .ops.create import empty
from .ops.random import randint

__all__ = ["assert_allclose", "assert_close", "make_tensor"]

# (rtol, atol) by the dtype of the real part. Integers and bools must be equal.
_CLOSE = {
    dtypes.float16: (1e-3, 1e-5),
    dtypes.bfloat16: (1.6e-2, 1e-5),
    dtypes.float32: (1.3e-6, 1e-5),
    dtypes.float64: (1e-7, 1e-7),
}
_ALLCLOSE = {dtypes.float16: (1e-3, 1e-3), dtypes.float32: (1e-4, 1e-5), dtypes.float64: (1e-5, 1e-8)}
_NUMBERS = (int, float, complex, np.number)


def assert_close(
    actual: object, expected: object, *, allow_subclasses: bool = True, rtol: float | None = None,
    atol: float | None = None, equal_nan: bool = False, check_device: bool = True, check_dtype: bool = True,
    check_layout: bool = True, check_stride: bool = False, msg: str | Callable[[str], str] | None = None,
) -> None:  # fmt: skip
    """Raise AssertionError unless `abs(actual - expected) <= atol + rtol * abs(expected)` everywhere.

    The two may be tensors, arrays, numbers, or sequences and mappings of those. The tolerances default to ones that
    suit the dtype. `msg` replaces the report, or is a function that rewrites it. Meta tensors have no values to differ.
    """
    __tracebackhide__ = True
    if (rtol is None) != (atol is None):
        raise ValueError(f"assert_close: got rtol={rtol} and atol={atol}; pass both or neither")
    checked = {"device": check_device, "layout": check_layout, "dtype": check_dtype}
    for path, pair in _pairs(actual, expected, ""):
        if isinstance(pair, str):
            fault: str | None = pair
        else:
            a, b = _as_tensors(*pair, allow_subclasses)
            tolerances = _tolerances(_CLOSE, a, b) if rtol is None or atol is None else (rtol, atol)
            fault = _attribute_fault(a, b, checked, check_stride) or _value_fault(
                _plain(a), _plain(b), *tolerances, equal_nan
            )
        if fault:
            report = f"{fault}\nThis is in item {path}." if path else fault
            raise AssertionError(report if msg is None else msg(report) if callable(msg) else msg)


def assert_allclose(
    actual: object, expected: object, rtol: float | None = None, atol: float | None = None, equal_nan: bool = True,
    msg: str = "",
) -> None:  # fmt: skip
    """The older, looser `assert_close`: it converts `expected` to a tensor, and lets dtypes differ and NaNs match."""
    __tracebackhide__ = True
    warn("assert_allclose is deprecated in PyTorch; use testing.assert_close", FutureWarning)
    a = actual if isinstance(actual, Tensor) else tensor(actual)
    b = expected if isinstance(expected, Tensor) else tensor(expected, dtype=a.dtype)
    if rtol is None and atol is None:
        rtol, atol = _tolerances(_ALLCLOSE, a, b)
    assert_close(a, b, rtol=rtol, atol=atol, equal_nan=equal_nan, check_dtype=False, msg=msg or None)


def _pairs(actual: object, expected: object, path: str) -> Iterator[tuple[str, tuple[object, object] | str]]:
    """Each pair of leaves with its path; or, where two containers do not match, what is wrong with them."""
    if isinstance(actual, Mapping) and isinstance(expected, Mapping):
        if actual.keys() != expected.keys():
            missing, extra = [key for key in expected if key not in actual], [k for k in actual if k not in expected]
            yield path, f"The keys differ: {missing} are missing, and {extra} were not expected."
        else:
            for key in actual:
                yield from _pairs(actual[key], expected[key], f"{path}[{key!r}]")
    elif isinstance(actual, Sequence) and isinstance(expected, Sequence) and not isinstance(actual, str):
        if len(actual) != len(expected):
            yield path, f"The lengths differ: got {len(actual)}, expected {len(expected)}."
        else:
            for index, pair in enumerate(zip(actual, expected)):
                yield from _pairs(*pair, f"{path}[{index}]")
    elif (actual is None) != (expected is None):
        yield path, f"Only one is None: got {actual!r}, expected {expected!r}."
    elif actual is not None:
        yield path, (actual, expected)


def _as_tensors(actual: object, expected: object, allow_subclasses: bool) -> tuple[Tensor, Tensor]:
    pair = actual, expected
    if all(isinstance(x, (bool, np.bool_)) for x in pair) or all(
        isinstance(x, _NUMBERS) and not isinstance(x, bool) for x in pair
    ):
        a, b = (as_tensor(np.array(x.item() if isinstance(x, np.generic) else x)) for x in pair)
        return a, b
    related = isinstance(actual, type(expected)) or isinstance(expected, type(actual))
    if isinstance(actual, (Tensor, np.ndarray)) and (related if allow_subclasses else type(actual) is type(expected)):
        a, b = (x if isinstance(x, Tensor) else tensor(x) for x in pair)
        return a, b
    raise TypeError(
        f"assert_close: cannot compare {type(actual).__name__} with {type(expected).__name__}; "
        "pass two tensors, two arrays or two numbers"
    )


def _tolerances(table: dict[dtypes.dtype, tuple[float, float]], a: Tensor, b: Tensor) -> tuple[float, float]:
    rtols, atols = zip(*[table.get(dtypes.float32 if x.is_quantized else x.dtype.to_real(), (0, 0)) for x in (a, b)])
    return max(rtols), max(atols)


def _attribute_fault(a: Tensor, b: Tensor, checked: dict[str, bool], check_stride: bool) -> str | None:
    for name in ("shape", *filter(checked.__getitem__, checked)):
        if getattr(a, name) != getattr(b, name):
            return f"The {name}s differ: got {getattr(a, name)}, expected {getattr(b, name)}."
    if check_stride and a.layout is b.layout is attributes.strided and a.stride() != b.stride():
        return f"The strides differ: got {a.stride()}, expected {b.stride()}."
    return None


def _plain(x: Tensor) -> Tensor:
    return (x.dequantize() if x.is_quantized else x if x.layout is attributes.strided else x.to_dense()).detach()


def _value_fault(a: Tensor, b: Tensor, rtol: float, atol: float, equal_nan: bool) -> str | None:
    if a.is_meta or b.is_meta:
        return None
    dtype = promote_types(a.dtype, b.dtype)
    wrong = ~a.to(dtype).isclose(b.to(dtype), rtol, atol, equal_nan)
    if not wrong.any():
        return None
    places, got, wanted = wrong.nonzero().tolist(), a[wrong], b[wrong]
    wide = dtypes.complex128 if dtype.is_complex else dtypes.float64
    distance = (got.to(wide) - wanted.to(wide)).abs()
    lines = [f"{len(places)} of {a.numel()} elements are not close (rtol={rtol:g}, atol={atol:g})."]
    for kind, errors in ("absolute", distance), ("relative", distance / wanted.to(wide).abs()):
        worst = int(errors.argmax())
        lines.append(
            f"The largest {kind} difference is {errors[worst].item():g}, at {tuple(places[worst])}: "
            f"got {got[worst].item()}, expected {wanted[worst].item()}."
        )
    return "\n".join(lines)


def make_tensor(
    *shape: Dims, dtype: dtypes.dtype, device: attributes.DeviceLike, low: float | None = None,
    high: float | None = None, requires_grad: bool = False, noncontiguous: bool = False, exclude_zero: bool = False,
    memory_format: attributes.memory_format | None = None,
) -> Tensor:  # fmt: skip
    """A tensor of uniform random numbers in `[low, high)`: by default from -9 up to 9, as far as the dtype goes.

    `noncontiguous` leaves a gap after each element. `exclude_zero` replaces 0 with the smallest normal number.
    """
    name, inexact = "make_tensor", dtype.is_floating_point or dtype.is_complex
    sizes = spread_ints(name, "shape", shape or ((),))
    if requires_grad and not inexact:
        raise ValueError(f"{name}: {dtype} cannot require a gradient; use a floating or complex dtype")
    if noncontiguous and memory_format is not None:
        raise ValueError(f"{name}: noncontiguous and memory_format both choose the strides; pass one")
    spaced = noncontiguous and math.prod(sizes) > 1
    drawn = (*sizes[:-1], 2 * sizes[-1]) if spaced else sizes
    low, high = _interval(dtype, low, high)
    if inexact:
        result = empty(drawn, dtype=dtype, device=device).uniform_(low, high)
    else:
        result = randint(math.ceil(low), math.ceil(high), drawn, dtype=dtype, device=device)
    if exclude_zero:
        result.masked_fill_(result == 0, dtypes.finfo(dtype).tiny if inexact else 1)
    if spaced:
        result = result[..., 1::2].detach()
    elif memory_format is not None:
        result = result.clone(memory_format=memory_format)
    return result.requires_grad_(requires_grad)


def _interval(dtype: dtypes.dtype, low: float | None, high: float | None) -> tuple[float, float]:
    """The bounds to draw from, with their defaults, cut to what the dtype holds."""
    inexact = dtype.is_floating_point or dtype.is_complex
    lowest, highest = 0.0, 2.0
    if dtype is not dtypes.bool_:
        limits = dtypes.finfo(dtype) if inexact else dtypes.iinfo(dtype)
        lowest, highest = limits.min, limits.max if inexact or dtype.itemsize == 8 else limits.max + 1
    low, high = -9 if low is None else low, (9 if inexact else 10) if high is None else high
    if not (low < high or (inexact and low == high)) or high < lowest or low > highest:
        raise ValueError(f"make_tensor: [{low}, {high}) holds no {dtype}; pass a low below high, in the dtype's range")
    return max(low, lowest), min(high, highest)
