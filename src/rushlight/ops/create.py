"""New tensors that are filled by rule, and the options that every factory takes."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable, Sequence
from typing import TypedDict, Unpack, cast

import numpy as np

from ..core import attributes, dtypes
from ..core.arguments import Dims, as_int, as_ints, as_number, check_shape, require_tensor, spread_ints
from ..core.attributes import DeviceLike, preserve_format, require_cpu, strided
from ..core.dispatch import out_of_memory, outermost
from ..core.dtypes import FROM_NUMPY, as_dtype, get_default_dtype
from ..core.forms import deliver
from ..core.geometry import dim_order, empty_in_order
from ..core.primitive import quiet
from ..core.promotion import common_dtype, dtype_of_number, fit_number
from ..core.tensor import Array, Number, Shape, Tensor, wrap
from ..kernels.strides import reach

__all__ = [
    "arange", "empty", "empty_permuted", "empty_strided", "eye", "full", "linspace", "logspace", "ones",
    "range", "scalar_tensor", "zeros",
]  # fmt: skip


class Options(TypedDict, total=False):
    """The keywords that every factory takes."""

    dtype: dtypes.dtype | type | None
    layout: attributes.layout | None
    device: DeviceLike
    requires_grad: bool
    pin_memory: bool  # it only speeds up copies to a GPU, so ordinary memory serves
    names: Sequence[str | None] | None


class OutOptions(Options, total=False):
    out: Tensor | None


def chosen_dtype(name: str, default: dtypes.dtype, options: OutOptions | Options) -> dtypes.dtype:
    """The dtype that a factory was asked for, once its other options are known to be harmless."""
    if unknown := options.keys() - OutOptions.__annotations__.keys():
        raise TypeError(f"{name}() got an unexpected keyword argument {unknown.pop()!r}")
    require_cpu(name, options.get("device"))
    if options.get("layout") not in (None, strided):
        raise RuntimeError(f"{name}: layout is {options['layout']!r}; use rushlight.strided")
    dtype, out = options.get("dtype"), options.get("out")
    if dtype is None:
        return default if out is None else require_tensor(name, out, "out").dtype
    return as_dtype(name, dtype)


def finish(name: str, result: Tensor, options: OutOptions | Options) -> Tensor:
    """Apply a factory's `out` and `requires_grad`. A factory resizes its `out` without a warning."""
    if (out := cast(Tensor | None, options.get("out"))) is not None:
        result = deliver(name, result, out.resize_(result.shape) if out.dtype is result.dtype else out)
    if (names := options.get("names")) is not None:
        result = result.refine_names(*names)
    return result.requires_grad_() if options.get("requires_grad") else result


def make(
    name: str, build: Callable[[np.dtype], Array], default: dtypes.dtype, /, **options: Unpack[OutOptions]
) -> Tensor:
    """What factories share: `build` makes the array for a NumPy dtype."""
    dtype = chosen_dtype(name, default, options) if options else default
    try:
        result = wrap(quiet().run(build, dtype._numpy))
    except (MemoryError, ValueError) as error:  # NumPy's ValueError here is a size past 2**63
        raise out_of_memory(name, error) from None
    return finish(name, result, options) if options else result


def shape_argument(name: str, sizes: tuple[Dims, ...], size: Dims | None) -> Shape:
    return check_shape(name, spread_ints(name, "size", sizes, size))


def empty(
    *sizes: Dims, size: Dims | None = None, memory_format: attributes.memory_format | None = None,
    **options: Unpack[OutOptions],
) -> Tensor:  # fmt: skip
    """A tensor of uninitialised memory."""
    shape = shape_argument("empty", sizes, size)
    if memory_format is None:
        return make("empty", lambda dtype: np.empty(shape, dtype), get_default_dtype(), **options)
    if memory_format is preserve_format:
        raise RuntimeError("empty: a new tensor has no memory format to preserve; use contiguous_format")
    order = dim_order("empty", np.empty((0,) * len(shape)), memory_format)
    return make("empty", lambda dtype: empty_in_order(shape, dtype, order), get_default_dtype(), **options)


def zeros(*sizes: Dims, size: Dims | None = None, **options: Unpack[OutOptions]) -> Tensor:
    """A tensor of zeros."""
    if size is None and not options and sizes:
        try:  # NumPy agrees whenever it does not raise
            return wrap(np.zeros(sizes, get_default_dtype()._numpy))  # type: ignore[type-var]
        except (TypeError, ValueError, MemoryError):
            pass
    shape = shape_argument("zeros", sizes, size)
    return make("zeros", lambda dtype: np.zeros(shape, dtype), get_default_dtype(), **options)


def ones(*sizes: Dims, size: Dims | None = None, **options: Unpack[OutOptions]) -> Tensor:
    """A tensor of ones."""
    shape = shape_argument("ones", sizes, size)
    return make("ones", lambda dtype: np.ones(shape, dtype), get_default_dtype(), **options)


def full(size: Sequence[int], fill_value: Number | Tensor, **options: Unpack[OutOptions]) -> Tensor:
    """A tensor filled with one number, whose type gives the default dtype."""
    shape, number = check_shape("full", as_ints("full", "size", size)), as_number("full", "fill_value", fill_value)

    def build(dtype: np.dtype) -> Array:
        return np.full(shape, fit_number("full", number, FROM_NUMPY[dtype]), dtype)

    return make("full", build, dtype_of_number(number), **options)


def eye(n: int, m: int | None = None, **options: Unpack[OutOptions]) -> Tensor:
    """A matrix with ones on the main diagonal and zeros elsewhere."""
    rows, columns = check_shape("eye", as_ints("eye", "size", (n, n if m is None else m)))
    return make("eye", lambda dtype: np.eye(rows, columns, dtype=dtype), get_default_dtype(), **options)


def arange(
    start: float | Tensor | None = None, end: float | Tensor | None = None, step: float | Tensor = 1,
    **options: Unpack[OutOptions],
) -> Tensor:  # fmt: skip
    """The numbers from `start` up to but not including `end`, `step` apart. `arange(n)` starts at 0."""
    bounds = (0, start) if end is None else (0 if start is None else start, end)
    first, last, stride = (_real("arange", value) for value in (*bounds, step))
    _require_progress("arange", first, last, stride)
    exact = all(isinstance(value, int) for value in (first, last, stride))
    default = dtypes.int64 if exact else get_default_dtype()
    if (asked := chosen_dtype("arange", default, options))._category == dtypes.INTEGER and not int(stride):
        raise ValueError(f"arange: {asked} cannot count in steps of {stride}; use a floating dtype")

    def build(dtype: np.dtype) -> Array:
        if dtype.kind in "bc":
            raise NotImplementedError(f"arange: cannot count in {FROM_NUMPY[dtype]}; use a real dtype and convert")
        whole = exact or dtype.kind in "iu"  # an integer dtype drops the fractions of the bounds, not of each number
        start, end, step = (int(first), int(last), int(stride)) if whole else (first, last, stride)
        count = -((start - end) // step) if exact or dtype == np.int64 else math.ceil((last - first) / stride)
        numbers: Array = np.arange(count, dtype=np.int64 if whole else np.float64)
        return (numbers if (start, step) == (0, 1) else numbers * step + start).astype(dtype, copy=False)

    return make("arange", build, default, **options)


def range(
    start: float | Tensor, end: float | Tensor, step: float | Tensor = 1, **options: Unpack[OutOptions]
) -> Tensor:
    """The older `arange`, which includes `end`, and gives the default floating dtype for integers too."""
    dtype = chosen_dtype("range", get_default_dtype(), options)
    given, whole = [_real("range", value) for value in (start, end, step)], dtype._category == dtypes.INTEGER
    first, last, stride = [int(value) for value in given] if whole else given
    _require_progress("range", first, last, stride)
    numbers = arange(int((last - first) / stride) + 1, dtype=dtypes.int64 if whole else dtypes.float64)
    return finish("range", (numbers * stride + first).to(dtype), options)


def _require_progress(name: str, first: float, last: float, step: float) -> None:
    if step == 0 or not math.isfinite(last - first) or step != step or (last - first) * step < 0:
        raise RuntimeError(f"{name}: a step of {step} does not lead from {first} to {last}; check the step's sign")


def _real(name: str, value: object) -> float:
    number = as_number(name, "each bound", value)
    if isinstance(number, complex):
        raise RuntimeError(f"{name}: got the complex number {number}; pass real ones")
    return number


def linspace(start: Number | Tensor, end: Number | Tensor, steps: int, **options: Unpack[OutOptions]) -> Tensor:
    """`steps` evenly spaced numbers from `start` to `end`, both included."""
    if outermost((start, end)) is not None:  # under a transform, the ends cannot be read as numbers
        fraction = linspace(0, 1, steps, dtype=dtypes.float64)
        line = (1 - fraction) * start + fraction * end
        default = get_default_dtype().to_complex() if line.is_complex() else get_default_dtype()
        return finish("linspace", line.to(chosen_dtype("linspace", default, options)), options)
    first, last = as_number("linspace", "start", start), as_number("linspace", "end", end)
    (count,), default = check_shape("linspace", (as_int("linspace", "steps", steps),)), common_dtype(first, last, 0.0)

    def build(dtype: np.dtype) -> Array:
        if dtype.kind == "b" or (default.is_complex and dtype.kind != "c"):
            raise RuntimeError(f"linspace: {FROM_NUMPY[dtype]} cannot hold the range {first} to {last}; drop dtype=")
        ends = (math.trunc(first.real), math.trunc(last.real)) if dtype.kind in "iu" else (first, last)
        return np.linspace(*ends, count).astype(dtype)

    return make("linspace", build, default, **options)


def logspace(
    start: Number | Tensor, end: Number | Tensor, steps: int, base: float = 10.0, **options: Unpack[OutOptions]
) -> Tensor:
    """`base` to the powers of `linspace(start, end, steps)`."""
    is_complex = common_dtype(start, end).is_complex
    dtype = chosen_dtype("logspace", common_dtype(1j if is_complex else 0.0), options)
    if dtype is dtypes.bool_ or (is_complex and not dtype.is_complex):
        raise RuntimeError(f"logspace: {dtype} cannot hold the powers from {start} to {end}; drop dtype=")
    if dtype._category == dtypes.INTEGER:  # an integer dtype drops the fractions of the bounds too
        start, end = (bound.long() if isinstance(bound, Tensor) else int(bound.real) for bound in (start, end))
    powers = linspace(start, end, steps, dtype=dtypes.complex128 if is_complex else dtypes.float64)
    return finish("logspace", (base**powers).to(dtype), options)


def scalar_tensor(s: Number, **options: Unpack[Options]) -> Tensor:
    """A 0-d tensor, in the default floating dtype whatever the type of the number."""
    options["dtype"] = options.get("dtype") or get_default_dtype()
    return full((), s, **options)


def empty_strided(size: Sequence[int], stride: Sequence[int], **options: Unpack[Options]) -> Tensor:
    """Uninitialised memory with the given strides."""
    shape, steps = shape_argument("empty_strided", (), size), as_ints("empty_strided", "stride", stride)
    memory = empty(
        0 if 0 in shape else max(reach(shape, steps), 0) + 1,
        dtype=chosen_dtype("empty_strided", get_default_dtype(), options),
    )
    return finish("empty_strided", memory.as_strided(shape, steps).detach(), options)


def empty_permuted(size: Sequence[int], physical_layout: Sequence[int], **options: Unpack[Options]) -> Tensor:
    """Uninitialised memory in which the dims lie in the given order, outermost first."""
    name = "empty_permuted"
    shape, order = shape_argument(name, (), size), as_ints(name, "physical_layout", physical_layout)
    if sorted(order) != list(builtins.range(len(shape))):
        raise RuntimeError(f"{name}: got the order {list(order)} for {len(shape)} dims; list each dim once")
    return make(name, lambda dtype: empty_in_order(shape, dtype, order), get_default_dtype(), **options)
